//! Finds what a table has brought from another task runner, and would not mean here.
//!
//! Such a line seldom fails: a directive passes for a comment, and a variable expands to nothing.
//! So what is sure to run the wrong thing is refused, and what merely may gets a warning.

mod directives;
mod directory;
mod lines;
mod placeholders;
mod quoting;
mod runners;
mod scripts;
mod setters;
#[cfg(test)]
mod tests;
mod variables;
mod venue;

use std::path::Path;

use self::directory::Directory;
pub use self::placeholders::placeholder_in;
use self::scripts::Scripts;
use self::setters::Setters;
use self::variables::Variables;
pub use self::venue::Venue;
use super::{Place, more_like_it};
use crate::config::Config;
use crate::problem::Problem;
use crate::workload::table::Table;

/// Of refusals, and again of warnings.
const MOST_FINDINGS: usize = 8;
/// What takes a look at the file system is checked in a sample of a longer table's lines.
const LINES_FOLLOWED: usize = 200;

/// Fails with all that is sure to go wrong, or else returns the warnings.
pub fn check_meaning(
    farm_dir: &Path,
    table: &Table,
    config: &Config,
    venue: Venue,
) -> Result<Vec<Problem>, Problem> {
    let (text, _) = table.spans();
    let mut findings = Findings::default();
    let case_lines = table.line(0).number..table.line(table.len() - 1).number;
    // One case at a time does keep their order, unless one has to run again.
    let barrier = if venue.has_one_slot(config) { Verdict::Warn } else { Verdict::Refuse };
    directives::check(&text, case_lines, barrier, &mut findings);

    let setters = Setters::new(farm_dir, config, venue);
    let mut variables = Variables::new(&setters);
    let mut scripts = Scripts::new(farm_dir, config.case_dirs);
    match &config.command {
        // The lines are then arguments, and need not be shell at all.
        None if config.layout.has_single_case => {}
        Some(command) => {
            variables.check_command(command, table.len(), &mut findings);
            placeholders::check(Place::Command, command, &mut findings);
            scripts.check(Place::Command, command, &mut findings);
        }
        None => {
            let mut directory = config.case_dirs.then(|| Directory::new(farm_dir));
            let step = table.len().div_ceil(LINES_FOLLOWED);
            for (index, line) in table.lines().enumerate() {
                let place = Place::Line(line.number);
                lines::check(place, line.command, index + 1 == table.len(), &mut findings);
                variables.check_line(place, line.command, &mut findings);
                placeholders::check(place, line.command, &mut findings);
                if index % step == 0 {
                    scripts.check(place, line.command, &mut findings);
                    if let Some(directory) = &mut directory {
                        directory.check(place, line.command, &mut findings);
                    }
                }
            }
        }
    }
    findings.conclude()
}

/// The directives that explain why `text` is no table, such as one that stands for all its cases.
pub fn refusal_of_directives(text: &str) -> Option<Problem> {
    let mut findings = Findings::default();
    directives::check(text, 0..0, Verdict::Refuse, &mut findings);
    findings.conclude().err()
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Warn,
    Refuse,
}

/// One for each construct, however many lines have it.
#[derive(Default)]
struct Findings(Vec<Finding>);

struct Finding {
    construct: String,
    verdict: Verdict,
    problem: Problem,
    first_line: Place,
    last_line: Place,
    more_lines: usize,
}

impl Findings {
    /// `describe` is called only for the first line with the construct.
    fn add(
        &mut self,
        line: Place,
        construct: &str,
        verdict: Verdict,
        describe: impl FnOnce() -> Problem,
    ) {
        let mut alike = 0;
        for finding in self.0.iter_mut().filter(|finding| finding.verdict == verdict) {
            if finding.construct == construct {
                finding.more_lines += usize::from(finding.last_line != line);
                finding.last_line = line;
                return;
            }
            alike += 1;
        }
        if alike < MOST_FINDINGS {
            self.0.push(Finding {
                construct: construct.into(),
                verdict,
                problem: describe(),
                first_line: line,
                last_line: line,
                more_lines: 0,
            });
        }
    }

    fn conclude(self) -> Result<Vec<Problem>, Problem> {
        let problems = |verdict| {
            self.0.iter().filter(move |finding| finding.verdict == verdict).map(|finding| {
                let Finding { problem, first_line, more_lines, .. } = finding;
                let more = more_like_it(*more_lines);
                Problem::new(format!("{first_line}: {}{more}", problem.message), &problem.help)
            })
        };
        let join = |earlier: Problem, next: Problem| {
            Problem::new(format!("{}\n{}", earlier.with_help(), next.message), next.help)
        };
        match problems(Verdict::Refuse).reduce(join) {
            Some(refusal) => Err(refusal),
            None => Ok(problems(Verdict::Warn).collect()),
        }
    }
}
