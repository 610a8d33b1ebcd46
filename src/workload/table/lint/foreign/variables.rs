//! Finds the variables in a line that will be empty, or will not hold what its author expects.

use hashbrown::HashMap;

use super::quoting::{Quotes, active_bytes, is_of_name, words};
use super::runners::{ARRAY_INDEX, Foreign, Tells, foreign};
use super::setters::{Lack, Setters, assigns, may_set_unseen, sources_a_file};
use super::{Findings, Place, Verdict};
use crate::problem::Problem;

/// Bounds the work on a table in which each line has names of its own.
const MOST_NAMES: usize = 1000;
/// Each may take another pass over its line.
const MOST_IN_A_LINE: usize = 100;

/// With one of these words, a line has more than the array's index to tell its cases apart, or
/// takes the index for what it is here: the job's, to name a scratch folder or to choose a GPU.
#[rustfmt::skip]
const BESIDE_THE_INDEX: [&str; 18] = [
    "ID", "COMM", "PWD", "RANDOM", "SRANDOM", "BASHPID", "urandom", "uuidgen", "mktemp", "shuf",
    "SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID", "METAJOB_ID", "FARM_SLOT",
    "tmp", "TMPDIR", "SLURM_TMPDIR", "CUDA_VISIBLE_DEVICES",
];

/// A variable that the line's own shell expands.
#[derive(Clone, Copy)]
struct Expansion<'a> {
    name: &'a str,
    /// The line up to its `$`.
    before: &'a str,
    /// Whether the line is ready for it to be unset, as in `${n:-1}`, `${m:-$n}` or `[ -z "$n" ]`.
    is_guarded: bool,
}

pub(super) struct Variables<'a> {
    setters: &'a Setters<'a>,
    lacks: HashMap<&'a str, Option<Lack>>,
    /// The last line that had only the array's index to tell it what to do.
    last_by_index: &'a str,
}

impl<'a> Variables<'a> {
    pub fn new(setters: &'a Setters<'a>) -> Self {
        Self { setters, lacks: HashMap::new(), last_by_index: "" }
    }

    /// For the `command` of farm.toml, which is the same line for all of the `cases`.
    pub fn check_command(&mut self, command: &'a str, cases: usize, findings: &mut Findings) {
        if cases > 1 {
            self.last_by_index = command;
        }
        self.check_line(Place::Command, command, findings);
    }

    pub fn check_line(&mut self, place: Place, line: &'a str, findings: &mut Findings) {
        // Most lines need no look at their quotes, since all that they might expand is set.
        if line.split('$').skip(1).all(|rest| self.is_known_to_be_set(rest)) {
            return;
        }
        for expansion in expansions(line).take(MOST_IN_A_LINE).filter(|it| it.name != "ID") {
            let name = expansion.name;
            match foreign(name) {
                Some(foreign) => {
                    let Some(verdict) = self.verdict_on(expansion, foreign, line) else { continue };
                    findings.add(place, name, verdict, || {
                        Problem::new(format!("${name} {}", foreign.fault()), advice(name, foreign))
                    });
                }
                None => {
                    let Some(lack) = self.lack_in(expansion, line) else { continue };
                    findings.add(place, name, Verdict::Warn, || self.describe(name, lack, line));
                }
            }
        }
    }

    /// `rest` is what follows a `$`.
    fn is_known_to_be_set(&self, rest: &str) -> bool {
        let is_set = |name| name == "ID" || self.lacks.get(name) == Some(&None);
        !rest.starts_with("((") && expansion("", rest).is_none_or(|it| is_set(it.name))
    }

    fn verdict_on(
        &mut self,
        it: Expansion<'a>,
        foreign: Foreign,
        line: &'a str,
    ) -> Option<Verdict> {
        if assigns(line, it.name) {
            return None;
        }
        if it.name == ARRAY_INDEX {
            // As the name of the job, or of a file that its cases append to, it works here too.
            let word_before = it.before.trim_end_matches(|c| c != ' ' && c != '>').trim_end();
            if word_before.ends_with(">>") || word_before.ends_with("tee -a") {
                return None;
            }
            // With a job for each case the indexes do differ, though a later round counts anew.
            if self.setters.gives_each_case_a_job()
                || words(line).any(|word| BESIDE_THE_INDEX.contains(&word))
                || line.contains("$(date")
            {
                return Some(Verdict::Warn);
            }
            // A second use in one line is no second line.
            let is_first = expansions(it.before).all(|earlier| earlier.name != ARRAY_INDEX);
            let is_repeated = is_first && std::mem::replace(&mut self.last_by_index, line) == line;
            return Some(if is_repeated { Verdict::Refuse } else { Verdict::Warn });
        }
        if it.name.starts_with("SLURM_") {
            return Some(Verdict::Warn);
        }
        let lack = self.lack_of(it.name, true)?;
        let uses_id = || expansions(line).any(|other| other.name == "ID");
        let may_be_right = || {
            uses_id()
                || sources_a_file(it.before)
                || (lack == Lack::PickedByJob && self.setters.gives_each_case_a_job())
        };
        match (is_guarded_in(line, it.name), foreign.tells) {
            (true, Tells::Task) if !uses_id() => Some(Verdict::Warn),
            (true, _) => None,
            // An empty count or slot in a message does no harm.
            (false, Tells::Other) => Some(Verdict::Warn),
            (false, Tells::Task) if may_be_right() => Some(Verdict::Warn),
            (false, Tells::Task) => Some(Verdict::Refuse),
        }
    }

    fn lack_in(&mut self, it: Expansion<'a>, line: &str) -> Option<Lack> {
        if it.is_guarded {
            return None;
        }
        if is_argument(it.name) {
            let has_arguments =
                line.contains("()") || words(line).any(|word| word == "set" || word == "function");
            return (!has_arguments).then_some(Lack::SetByNothing);
        }
        let lack = self.lack_of(it.name, false)?;
        let is_provided_for = assigns(line, it.name)
            || may_set_unseen(it.before, it.name)
            || is_guarded_in(line, it.name);
        (!is_provided_for).then_some(lack)
    }

    fn lack_of(&mut self, name: &'a str, is_foreign: bool) -> Option<Lack> {
        if self.lacks.len() >= MOST_NAMES && !is_foreign {
            return *self.lacks.get(name)?;
        }
        *self.lacks.entry(name).or_insert_with(|| self.setters.lack_of(name, is_foreign))
    }

    fn describe(&self, name: &str, lack: Lack, line: &str) -> Problem {
        let is_set = |name| self.setters.lack_of(name, true).is_none() || assigns(line, name);
        let mut splits = name.match_indices('_').map(|(at, _)| name.split_at(at));
        let run_together = splits.find(|(start, _)| start.len() > 1 && is_set(start));
        let (cause, help) = match (lack, run_together) {
            _ if is_argument(name) => (
                "a line has no arguments",
                "write the value itself; if it is for awk or the like, use single quotes".into(),
            ),
            (Lack::SetByNothing, Some((start, rest))) => (
                "nothing sets it",
                format!("for ${start} and then {rest}, write ${{{start}}}{rest}"),
            ),
            (Lack::SetByNothing, None) => (
                "nothing sets it",
                format!(
                    "write its value, or export it before you start; \
                     if it may be empty, write ${{{name}-}}"
                ),
            ),
            (Lack::PickedByJob, _) => {
                return Problem::new(
                    format!("${name} will be the same for all the cases of a job"),
                    format!(
                        "job_script.sh picks it by ${ARRAY_INDEX}; pick it in the line, by $ID"
                    ),
                );
            }
            (Lack::NotExported, _) => {
                ("job_script.sh does not export it", format!("write `export {name}=...` there"))
            }
            (Lack::OnlyInJobScript, _) => {
                ("`farm run` does not run job_script.sh", "export it in this shell first".into())
            }
            (Lack::OnlyInJobs, _) => (
                "only a Slurm job has it",
                format!("export it in this shell first, or write ${{{name}:-VALUE}}"),
            ),
        };
        Problem::new(format!("${name} will be empty: {cause}"), help)
    }
}

fn advice(name: &str, foreign: Foreign) -> String {
    match name {
        ARRAY_INDEX => "write $ID, which counts the cases from 1, or $((ID - 1)) for an index \
                        from 0; a name for the job is $METAJOB_ID"
            .into(),
        _ if foreign.tells == Tells::Task => {
            format!("write {}; if it may be empty, write ${{{name}-}}", foreign.instead)
        }
        _ => format!("write {}", foreign.instead),
    }
}

/// One guard stands for the whole line, as in `[ -n "$n" ] && solve $n`.
fn is_guarded_in(line: &str, name: &str) -> bool {
    expansions(line).any(|it| it.name == name && it.is_guarded)
}

fn is_argument(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit())
}

fn expansions(line: &str) -> impl Iterator<Item = Expansion<'_>> {
    let dollars =
        active_bytes(line).filter(|(_, byte, quotes)| *byte == b'$' && *quotes != Quotes::Single);
    dollars.flat_map(|(at, _, _)| {
        let (before, rest) = (&line[..at], &line[at + 1..]);
        // Arithmetic needs no `$`. It may also assign, so only the other runners' names count there.
        let sum = rest.strip_prefix("((").and_then(|sum| sum.split(['$', ')']).next());
        let in_sum = words(sum.unwrap_or_default()).filter(|name| foreign(name).is_some());
        let in_sum = in_sum.map(move |name| Expansion { name, before, is_guarded: false });
        expansion(before, rest).into_iter().chain(in_sum)
    })
}

/// What the `$` between `before` and `rest` expands.
fn expansion<'a>(before: &'a str, rest: &'a str) -> Option<Expansion<'a>> {
    let braced = rest.strip_prefix('{').map(|inner| inner.trim_start_matches('#'));
    let text = braced.unwrap_or(rest);
    let length = match text.bytes().next()? {
        b'0' => 0,
        b'1'..=b'9' => 1,
        _ => text.find(|c| !is_of_name(c)).unwrap_or(text.len()),
    };
    if length == 0 || before.ends_with('$') {
        return None;
    }
    let (name, after) = text.split_at(length);
    let has_default =
        braced.is_some() && after.trim_start_matches(':').starts_with(['-', '+', '=', '?']);
    let test = before.trim_end_matches('"');
    let is_tested = test.strip_suffix(" -z ").or(test.strip_suffix(" -n "));
    let is_tested = is_tested.is_some_and(|it| it.ends_with(['[', '!']) || it.ends_with("test"));
    Some(Expansion { name, before, is_guarded: has_default || is_tested || test.ends_with(":-") })
}
