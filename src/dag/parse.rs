//! Reads the records of a DAG file, and says where one is wrong.

use super::graph::{Edge, Graph};
use super::{Names, Task, task};
use crate::problem::Problem;
use crate::text::Span;

/// Half of what Linux usually allows a program's arguments and environment together.
const MAX_LINE_BYTES: usize = 1_000_000;
/// Linux passes no argument or variable of more than 128 KiB.
const MAX_WORD_BYTES: usize = 120_000;
const MAX_TASKS: usize = 50_000_000;
/// Of a longer cycle, only the ends are shown.
const MOST_SHOWN: usize = 20;

struct Parser<'a> {
    text: &'a str,
    tasks: Vec<Task>,
    names: Names,
    pegasus_id: Option<Span>,
}

pub fn parse(text: &str, file: &str) -> Result<(Vec<Task>, Names, Graph), Problem> {
    let at = |part: &str, Problem { message, help }| {
        Problem::new(format!("{file}:{}: {message}", Span::of(part, text).line_in(text)), help)
    };
    let mut parser = Parser { text, tasks: Vec::new(), names: Names::default(), pegasus_id: None };
    for line in text.lines() {
        parser.record(line).map_err(|problem| at(line, problem))?;
    }
    // In a pass of their own, so that an edge may come before its tasks.
    let edge_lines = || text.lines().map(first_word).filter(|(kind, _)| *kind == "EDGE");
    let edges = edge_lines().map(|(kind, rest)| parser.edge(rest).map_err(|p| at(kind, p)));
    let graph =
        Graph::new(parser.tasks.len(), edges.collect::<Result<_, _>>()?).map_err(|cycle| {
            let next = |place: usize| cycle[(place + 1) % cycle.len()] as u32;
            let mut links: Vec<Edge> =
                (0..cycle.len()).map(|at| (cycle[at] as u32, next(at))).collect();
            links.sort_unstable();
            let is_link =
                |rest| parser.edge(rest).is_ok_and(|edge| links.binary_search(&edge).is_ok());
            let closing = edge_lines().rfind(|(_, rest)| is_link(rest));
            at(closing.map_or(text, |(kind, _)| kind), parser.explain(cycle))
        })?;
    Ok((parser.tasks, parser.names, graph))
}

/// Joining files with `cat` leaves their byte-order marks at the starts of lines.
fn first_word(line: &str) -> (&str, &str) {
    split_at_space(line.trim_start_matches('\u{feff}').trim_ascii())
}

fn split_at_space(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len()))
}

impl<'a> Parser<'a> {
    fn record(&mut self, line: &'a str) -> Result<(), Problem> {
        if line.len() > MAX_LINE_BYTES {
            return Err(too_long("this line", line, MAX_LINE_BYTES));
        }
        match first_word(line) {
            ("TASK", rest) => self.task(rest.trim_ascii_start())?,
            ("#@", rest) => {
                let id = rest.split_ascii_whitespace().next();
                self.pegasus_id = id.map(|id| Span::of(id, self.text));
            }
            ("EDGE" | "", _) => {}
            (kind, _) if kind.starts_with('#') => {}
            (kind, _) => {
                return Err(Problem::new(
                    format!("unknown record {:?}", kind.chars().take(40).collect::<String>()),
                    "a line starts with TASK, EDGE or #",
                ));
            }
        }
        Ok(())
    }

    fn task(&mut self, record: &'a str) -> Result<(), Problem> {
        let (name, rest) = split_at_space(record);
        let request = task::request(rest)?;
        if name.len() > MAX_WORD_BYTES {
            return Err(too_long("this id", name, MAX_WORD_BYTES));
        }
        if rest.len() > MAX_WORD_BYTES
            && let Some(word) = task::command(rest)?.words.iter().find(|w| w.len() > MAX_WORD_BYTES)
        {
            return Err(too_long("an argument", word, MAX_WORD_BYTES));
        }
        if let Some(other) = self.find(name) {
            let line = self.tasks[other].name.line_in(self.text);
            let message = format!("duplicate task id {name}, already used on line {line}");
            return Err(Problem::new(message, "give each task an id of its own"));
        }
        if self.tasks.len() == MAX_TASKS {
            let message = format!("there are more than {MAX_TASKS} tasks, which is the limit");
            return Err(Problem::new(message, "split the workflow, or do more in each task"));
        }
        self.names.add(name, self.tasks.len());
        let (name, record) = (Span::of(name, self.text), Span::of(record, self.text));
        self.tasks.push(Task { name, record, request, pegasus_id: self.pegasus_id.take() });
        Ok(())
    }

    fn edge(&self, rest: &str) -> Result<Edge, Problem> {
        let mut names = rest.split_ascii_whitespace();
        let (Some(parent), Some(child), None) = (names.next(), names.next(), names.next()) else {
            return Err(Problem::new(
                "an edge must name exactly two tasks",
                "write EDGE parent child; a comment needs a line of its own",
            ));
        };
        let find = |name| {
            self.find(name).map(|task| task as u32).ok_or_else(|| {
                let help = format!("check its spelling, or add a line TASK {name} ...");
                Problem::new(format!("this edge names the unknown task {name}"), help)
            })
        };
        Ok((find(parent)?, find(child)?))
    }

    fn name(&self, task: usize) -> &'a str {
        self.tasks[task].name.within(self.text)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.names.find(name, |task| self.name(task))
    }

    fn explain(&self, mut cycle: Vec<usize>) -> Problem {
        let earliest = (0..cycle.len()).min_by_key(|place| cycle[*place]).unwrap_or_default();
        cycle.rotate_left(earliest);
        let mut path: Vec<_> =
            cycle.iter().chain(&cycle[..1]).map(|task| self.name(*task)).collect();
        let gap = format!("({} more)", path.len().saturating_sub(MOST_SHOWN));
        if path.len() > MOST_SHOWN + 1 {
            path.splice(MOST_SHOWN / 2..path.len() - MOST_SHOWN / 2, [gap.as_str()]);
        }
        let message = format!("this edge closes a cycle: {}", path.join(" -> "));
        Problem::new(message, "remove one of its edges")
    }
}

fn too_long(what: &str, text: &str, limit: usize) -> Problem {
    Problem::new(
        format!("{what} has {} bytes, and the limit is {limit}", text.len()),
        "move the long part into a script or an input file",
    )
}
