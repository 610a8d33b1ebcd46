//! Finds the variables in a line that will be empty, or will not hold what its author expects.

use hashbrown::HashMap;

use super::runners::{ARRAY_INDEX, ForeignVariable, foreign};
use super::setters::{Setters, WhyUnset, assigns, may_set_unseen, sources_a_file};
use super::{Location, Severity, Tally};
use crate::problem::Problem;
use crate::shell::{Piece, Scanner, is_name_char, names};

/// Bounds the work on a table in which each line has names of its own.
const MOST_NAMES: usize = 1000;
/// Bounds the expansions that are checked in one line, since each may take another pass over it.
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
    unset: HashMap<&'a str, Option<WhyUnset>>,
    /// The last line that had only the array's index to tell it what to do.
    last_by_index: &'a str,
}

impl<'a> Variables<'a> {
    pub fn new(setters: &'a Setters<'a>) -> Self {
        Self { setters, unset: HashMap::new(), last_by_index: "" }
    }

    /// Notes that several cases run this command, as if it had stood in an earlier line too.
    pub fn note_repeated(&mut self, command: &'a str) {
        self.last_by_index = command;
    }

    pub fn check(&mut self, at: Location, line: &'a str, tally: &mut Tally) {
        // Most lines need no look at their quotes, since all that they might expand is set.
        if line.split('$').skip(1).all(|rest| self.is_known_to_be_set(rest)) {
            return;
        }
        for expansion in expansions(line).take(MOST_IN_A_LINE).filter(|it| it.name != "ID") {
            let name = expansion.name;
            match foreign(name) {
                Some(foreign) => {
                    let Some(severity) = self.severity_of(expansion, foreign, line) else {
                        continue;
                    };
                    tally.add(at, name, severity, || {
                        Problem::new(format!("${name} {}", foreign.fault()), advice(name, foreign))
                    });
                }
                None => {
                    let Some(why) = self.why_unset_in(expansion, line) else { continue };
                    tally.add(at, name, Severity::Warn, || self.describe(name, why, line));
                }
            }
        }
    }

    /// Whether the `$` before `rest` expands nothing, or a variable that has been found to be set.
    fn is_known_to_be_set(&self, rest: &str) -> bool {
        let is_set = |name| name == "ID" || self.unset.get(name) == Some(&None);
        !rest.starts_with("((") && expansion("", rest).is_none_or(|it| is_set(it.name))
    }

    /// How grave this use of another runner's variable is. `None` if it is fine.
    fn severity_of(
        &mut self,
        it: Expansion<'a>,
        foreign: ForeignVariable,
        line: &'a str,
    ) -> Option<Severity> {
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
                || names(line).any(|word| BESIDE_THE_INDEX.contains(&word))
                || line.contains("$(date")
            {
                return Some(Severity::Warn);
            }
            // Only the first use in a line counts, or the line would pass for a repeat of itself.
            let is_first = expansions(it.before).all(|earlier| earlier.name != ARRAY_INDEX);
            let is_repeated = is_first && std::mem::replace(&mut self.last_by_index, line) == line;
            return Some(if is_repeated { Severity::Refuse } else { Severity::Warn });
        }
        if it.name.starts_with("SLURM_") {
            return Some(Severity::Warn);
        }
        let why = self.why_unset(it.name, true)?;
        let uses_id = || expansions(line).any(|other| other.name == "ID");
        let may_be_right = || {
            uses_id()
                || sources_a_file(it.before)
                || (why == WhyUnset::PickedByJob && self.setters.gives_each_case_a_job())
        };
        if is_guarded_in(line, it.name) {
            return (foreign.picks_the_work && !uses_id()).then_some(Severity::Warn);
        }
        // An empty count or slot in a message does no harm.
        let is_harmful = foreign.picks_the_work && !may_be_right();
        Some(if is_harmful { Severity::Refuse } else { Severity::Warn })
    }

    /// Why an ordinary variable will be empty in this line. `None` if it may be set.
    fn why_unset_in(&mut self, it: Expansion<'a>, line: &str) -> Option<WhyUnset> {
        if it.is_guarded {
            return None;
        }
        if is_argument(it.name) {
            let has_arguments =
                line.contains("()") || names(line).any(|word| word == "set" || word == "function");
            return (!has_arguments).then_some(WhyUnset::SetByNothing);
        }
        let why = self.why_unset(it.name, false)?;
        let is_provided_for = assigns(line, it.name)
            || may_set_unseen(it.before, it.name)
            || is_guarded_in(line, it.name);
        (!is_provided_for).then_some(why)
    }

    /// Asks [`Setters`] once for each name.
    fn why_unset(&mut self, name: &'a str, is_foreign: bool) -> Option<WhyUnset> {
        if self.unset.len() >= MOST_NAMES && !is_foreign {
            return *self.unset.get(name)?;
        }
        *self.unset.entry(name).or_insert_with(|| self.setters.why_unset(name, is_foreign))
    }

    fn describe(&self, name: &str, why: WhyUnset, line: &str) -> Problem {
        let is_set = |name| self.setters.why_unset(name, true).is_none() || assigns(line, name);
        let mut splits = name.match_indices('_').map(|(at, _)| name.split_at(at));
        let run_together = splits.find(|(start, _)| start.len() > 1 && is_set(start));
        let (cause, help) = match (why, run_together) {
            _ if is_argument(name) => (
                "a line has no arguments",
                "write the value itself; if it is for awk or the like, use single quotes".into(),
            ),
            (WhyUnset::SetByNothing, Some((start, rest))) => (
                "nothing sets it",
                format!("for ${start} and then {rest}, write ${{{start}}}{rest}"),
            ),
            (WhyUnset::SetByNothing, None) => (
                "nothing sets it",
                format!(
                    "write its value, or export it before you start; \
                     if it may be empty, write ${{{name}-}}"
                ),
            ),
            (WhyUnset::PickedByJob, _) => {
                return Problem::new(
                    format!("${name} will be the same for all the cases of a job"),
                    format!(
                        "job_script.sh picks it by ${ARRAY_INDEX}; pick it in the line, by $ID"
                    ),
                );
            }
            (WhyUnset::NotExported, _) => {
                ("job_script.sh does not export it", format!("write `export {name}=...` there"))
            }
            (WhyUnset::OnlyInJobScript, _) => {
                ("`farm run` does not run job_script.sh", "export it in this shell first".into())
            }
            (WhyUnset::OnlyInJobs, _) => (
                "only a Slurm job has it",
                format!("export it in this shell first, or write ${{{name}:-VALUE}}"),
            ),
        };
        Problem::new(format!("${name} will be empty: {cause}"), help)
    }
}

fn advice(name: &str, foreign: ForeignVariable) -> String {
    match name {
        ARRAY_INDEX => "write $ID, which counts the cases from 1, or $((ID - 1)) for an index \
                        from 0; a name for the job is $METAJOB_ID"
            .into(),
        _ if foreign.picks_the_work => {
            format!("write {}; if it may be empty, write ${{{name}-}}", foreign.instead)
        }
        _ => format!("write {}", foreign.instead),
    }
}

/// Whether the line is anywhere ready for the variable to be unset, as in `[ -n "$n" ] && solve $n`.
fn is_guarded_in(line: &str, name: &str) -> bool {
    expansions(line).any(|it| it.name == name && it.is_guarded)
}

fn is_argument(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit())
}

fn expansions(line: &str) -> impl Iterator<Item = Expansion<'_>> {
    let dollars = Scanner::new(line).filter(|it| it.text.starts_with('$') && !it.within.is_inert());
    dollars.flat_map(|Piece { at, .. }| {
        let (before, rest) = (&line[..at], &line[at + 1..]);
        // Arithmetic needs no `$`. It may also assign, so only the other runners' names count there.
        let sum = rest.strip_prefix("((").and_then(|sum| sum.split(['$', ')']).next());
        let in_sum = names(sum.unwrap_or_default()).filter(|name| foreign(name).is_some());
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
        _ => text.find(|c| !is_name_char(c)).unwrap_or(text.len()),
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
