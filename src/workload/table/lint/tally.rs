//! Collects the problems of a table's lines, so that a fault in a million lines is reported once.

use std::fmt;

use crate::config::workload::TABLE_FILE;
use crate::problem::Problem;
use crate::wording::count;

/// The limit for refusals, and again for warnings.
const MOST_SUBJECTS: usize = 8;

/// Where the user wrote a command.
#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    /// A line of the table, counting from 1.
    Line(usize),
    /// The `command` of farm.toml.
    Command,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "{TABLE_FILE}:{number}"),
            Self::Command => f.write_str("command in farm.toml"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Warn,
    Refuse,
}

/// One problem for each subject, such as a variable or a path, and how many lines have it.
#[derive(Default)]
pub struct Tally(Vec<Entry>);

struct Entry {
    subject: String,
    severity: Severity,
    problem: Problem,
    last: Location,
    more_lines: usize,
}

impl Tally {
    /// `describe` is called only for the first line with the subject.
    pub fn add(
        &mut self,
        at: Location,
        subject: &str,
        severity: Severity,
        describe: impl FnOnce() -> Problem,
    ) {
        let mut others = 0;
        for entry in self.0.iter_mut().filter(|entry| entry.severity == severity) {
            if entry.subject == subject {
                entry.more_lines += usize::from(entry.last != at);
                entry.last = at;
                return;
            }
            others += 1;
        }
        if others < MOST_SUBJECTS {
            let (subject, problem) = (subject.into(), describe().at(at));
            self.0.push(Entry { subject, severity, problem, last: at, more_lines: 0 });
        }
    }

    /// Fails with all the refusals in one problem, or else returns the warnings.
    pub fn finish(self) -> Result<Vec<Problem>, Problem> {
        let (mut refusals, mut warnings) = (Vec::new(), Vec::new());
        for Entry { severity, mut problem, more_lines, .. } in self.0 {
            if more_lines > 0 {
                problem.message += &format!(" (and {} like it)", count(more_lines, "more line"));
            }
            if severity == Severity::Warn { &mut warnings } else { &mut refusals }.push(problem);
        }
        let join = |earlier: Problem, next: Problem| {
            Problem::new(format!("{}\n{}", earlier.with_help(), next.message), next.help)
        };
        refusals.into_iter().reduce(join).map_or(Ok(warnings), Err)
    }
}
