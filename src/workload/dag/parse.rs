//! Reads the lines of a DAG file, and says which one is wrong.

use super::graph::{Edge, Graph};
use super::{NameIndex, Task, task};
use crate::problem::Problem;
use crate::text::Span;

/// Half of what Linux usually allows a program's arguments and environment together.
const MAX_LINE_BYTES: usize = 1_000_000;
/// Linux passes no argument or variable of more than 128 KiB.
const MAX_WORD_BYTES: usize = 120_000;
const MAX_TASKS: usize = 50_000_000;
const EDGES_PER_BATCH: usize = 128;
/// The most tasks of a cycle that an error names. A longer cycle is shown by its two ends.
const MOST_SHOWN: usize = 20;

struct Parser<'a> {
    text: &'a str,
    tasks: Vec<Task>,
    names: NameIndex,
    /// The id from a `#@` line, which belongs to the next task.
    pegasus_id: Option<Span>,
}

pub fn parse(text: &str, file: &str) -> Result<(Vec<Task>, NameIndex, Graph), Problem> {
    let at = |part: &str, Problem { message, help }| {
        Problem::new(format!("{file}:{}: {message}", Span::of(part, text).line_in(text)), help)
    };
    let mut parser =
        Parser { text, tasks: Vec::new(), names: NameIndex::default(), pegasus_id: None };
    for line in text.lines() {
        parser.line(line).map_err(|problem| at(line, problem))?;
    }
    // Edges are read in a second pass, so that an edge may come before its tasks.
    let edge_lines = || text.lines().map(first_word).filter(|(kind, _)| *kind == "EDGE");
    let (mut lines, mut edges) = (edge_lines(), Vec::new());
    while let batch @ [_, ..] = &Vec::from_iter(lines.by_ref().take(EDGES_PER_BATCH))[..] {
        let names = batch.iter().map(|(kind, rest)| edge_names(rest).map_err(|p| at(kind, p)));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let tasks =
            parser.find_all(names.as_flattened()).map_err(|name| at(name, unknown_task(name)))?;
        edges.extend(tasks.chunks(2).map(|pair| (pair[0], pair[1])));
    }
    let graph = Graph::new(parser.tasks.len(), edges).map_err(|cycle| {
        let nexts = cycle.iter().cycle().skip(1);
        let mut cycle_edges: Vec<Edge> =
            cycle.iter().zip(nexts).map(|(a, b)| (*a as u32, *b as u32)).collect();
        // The error points at the last line that holds an edge of the cycle.
        cycle_edges.sort_unstable();
        let edge =
            |rest| parser.find_all(&edge_names(rest).ok()?).ok().map(|pair| (pair[0], pair[1]));
        let is_in_cycle =
            |rest| edge(rest).is_some_and(|edge| cycle_edges.binary_search(&edge).is_ok());
        let closing = edge_lines().rfind(|(_, rest)| is_in_cycle(rest));
        at(closing.map_or(text, |(kind, _)| kind), parser.cycle_problem(cycle))
    })?;
    Ok((parser.tasks, parser.names, graph))
}

/// Splits a line after its first word. Skips a byte-order mark, which joining files with `cat`
/// leaves at the start of a line.
fn first_word(line: &str) -> (&str, &str) {
    split_at_space(line.trim_start_matches('\u{feff}').trim_ascii())
}

fn split_at_space(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len()))
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str) -> Result<(), Problem> {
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
            (kind, _) if kind.starts_with('#') => crate::request::refuse_alone(line.trim())?,
            (kind, _) => {
                let start = String::from_iter(kind.chars().take(40));
                let help = "a line starts with TASK, EDGE or #";
                return Err(Problem::new(format!("unknown record {start:?}"), help));
            }
        }
        Ok(())
    }

    fn task(&mut self, line: &'a str) -> Result<(), Problem> {
        let (name, rest) = split_at_space(line);
        let options = task::options(rest)?;
        if name.len() > MAX_WORD_BYTES {
            return Err(too_long("this id", name, MAX_WORD_BYTES));
        }
        if rest.len() > MAX_WORD_BYTES
            && let Some(word) = task::command(rest)?.words.iter().find(|w| w.len() > MAX_WORD_BYTES)
        {
            return Err(too_long("an argument", word, MAX_WORD_BYTES));
        }
        if let Some(other) = self.find(name) {
            let first = self.tasks[other].name.line_in(self.text);
            let message = format!("duplicate task id {name}, already used on line {first}");
            return Err(Problem::new(message, "give each task an id of its own"));
        }
        if self.tasks.len() == MAX_TASKS {
            let message = format!("there are more than {MAX_TASKS} tasks, which is the limit");
            return Err(Problem::new(message, "split the workflow, or do more in each task"));
        }
        self.names.add(name, self.tasks.len());
        let (name, line) = (Span::of(name, self.text), Span::of(line, self.text));
        self.tasks.push(Task { name, line, options, pegasus_id: self.pegasus_id.take() });
        Ok(())
    }

    /// Returns the task of each name, or fails with an unknown name. In a large DAG each stage of a
    /// look-up misses the CPU's cache, so each stage is done for all names at once, which lets the
    /// misses overlap.
    fn find_all(&self, names: &[&'a str]) -> Result<Vec<u32>, &'a str> {
        let guesses = self.names.guess_all(names);
        let spans =
            Vec::from_iter(guesses.iter().map(|guess| guess.map(|task| self.tasks[task].name)));
        let guessed =
            Vec::from_iter(spans.iter().map(|span| span.map(|span| span.within(self.text))));
        let task = |at: usize| {
            guesses[at].filter(|_| guessed[at] == Some(names[at])).or_else(|| self.find(names[at]))
        };
        (0..names.len()).map(|at| task(at).map(|task| task as u32).ok_or(names[at])).collect()
    }

    fn name(&self, task: usize) -> &'a str {
        self.tasks[task].name.within(self.text)
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.names.find(name, |task| self.name(task))
    }

    fn cycle_problem(&self, mut cycle: Vec<usize>) -> Problem {
        let earliest = (0..cycle.len()).min_by_key(|at| cycle[*at]).unwrap_or_default();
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

fn edge_names(rest: &str) -> Result<[&str; 2], Problem> {
    let mut names = rest.split_ascii_whitespace();
    match (names.next(), names.next(), names.next()) {
        (Some(parent), Some(child), None) => Ok([parent, child]),
        _ => Err(Problem::new(
            "an edge must name exactly two tasks",
            "write EDGE parent child; a comment needs a line of its own",
        )),
    }
}

fn unknown_task(name: &str) -> Problem {
    let help = format!("check its spelling, or add a line TASK {name} ...");
    Problem::new(format!("this edge names the unknown task {name}"), help)
}

fn too_long(what: &str, text: &str, limit: usize) -> Problem {
    let message = format!("{what} has {} bytes, and the limit is {limit}", text.len());
    Problem::new(message, "move the long part into a script or an input file")
}
