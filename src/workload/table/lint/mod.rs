//! Finds what is wrong with a table's lines: here, paths that will not resolve where the cases run.

mod files;
mod foreign;
mod mentions;
mod programs;
mod shell;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail};

use self::files::Files;
pub use self::foreign::{Venue, check_meaning, placeholder_in, refusal_of_directives};
use self::mentions::{Mention, Role, mentions};
pub use self::programs::{may_provide_programs, missing_programs};
use super::Table;
use crate::config::Config;
use crate::config::workload::TABLE_FILE;
use crate::problem::Problem;
use crate::text;
use crate::words::count;

const MAX_WARNINGS: usize = 5;
/// A warning is not worth listing more case directories than this. An error is worth them all.
const CASE_DIRS_FOR_A_WARNING: usize = 100;

/// Fails on a program that cannot start, and returns warnings about what is merely doubtful.
pub fn check_paths(farm_dir: &Path, table: &Table, config: &Config) -> Result<Vec<Problem>> {
    match &config.command {
        // The lines are then arguments, and need not be shell at all.
        None if config.layout.has_single_case => Ok(Vec::new()),
        None => check(
            farm_dir,
            table.lines().map(|line| (Place::Line(line.number), line.command)),
            config,
        ),
        Some(command) => check(farm_dir, [(Place::Command, command.as_str())].into_iter(), config),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Line(usize),
    Command,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "{TABLE_FILE}:{number}"),
            Self::Command => f.write_str("command in farm.toml"),
        }
    }
}

fn check<'a>(
    farm_dir: &'a Path,
    lines: impl Iterator<Item = (Place, &'a str)>,
    config: &Config,
) -> Result<Vec<Problem>> {
    let mut files = Files::new(farm_dir);
    let mut warnings = Warnings::default();
    // Only the script's own checks have anything to say if it cannot be read.
    let script = text::read(&farm_dir.join("job_script.sh"), text::SMALL_FILE).unwrap_or_default();
    for (line, command) in lines {
        for mention in mentions(command, |script| files.unsettles(script)) {
            if config.case_dirs {
                check_from_case_dir(line, mention, &mut files, &mut warnings)?;
            } else if is_program(mention)
                && !files.exists(mention.path)
                && !could_build(&script, mention)
            {
                bail!(no_such_program(line, mention));
            }
        }
    }
    Ok(warnings.into_problems())
}

fn check_from_case_dir<'a>(
    line: Place,
    mention: Mention<'a>,
    files: &mut Files<'a>,
    warnings: &mut Warnings<'a>,
) -> Result<()> {
    let Mention { written, path, role } = mention;
    let is_here = files.is_file(path);
    let cannot_start =
        is_program(mention) || (role != Role::Other && is_here && files.is_executable(path));
    if cannot_start && !files.case_dirs_hold(mention.top(), usize::MAX) {
        if !is_here {
            bail!(no_such_program(line, mention));
        }
        bail!(Problem::new(
            format!(
                "{line}: {written} is in the farm directory, \
                 but the case will run in RUN<id>/"
            ),
            fix_for(path),
        ));
    }
    if is_here && !files.case_dirs_hold(mention.top(), CASE_DIRS_FOR_A_WARNING) {
        warnings.add(line, mention);
    }
    Ok(())
}

/// A first word such as `1/2` or `data/a` may belong to a line that is not shell at all.
fn is_program(mention: Mention) -> bool {
    mention.role == Role::Program && mention.written.starts_with("./")
}

/// Whether the job script might put the program in the farm directory before any case starts.
fn could_build(script: &str, program: Mention) -> bool {
    let commands = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = commands.flat_map(|line| line.split([' ', '\t', '/', ';', '"', '\'']));
    words.any(|word| word == program.top() || ["make", "cmake", "ninja", "tar"].contains(&word))
}

fn no_such_program(line: Place, program: Mention) -> Problem {
    Problem::new(
        format!("{line}: there is no program {}", program.written),
        "check its name, or build it first; unless case_dirs = false, a case runs in RUN<id>/ \
         and a program in the farm directory is ../NAME",
    )
}

fn fix_for(path: &str) -> String {
    format!("write ../{path}, or set case_dirs = false in farm.toml")
}

fn more_like_it(lines: usize) -> String {
    match lines {
        0 => String::new(),
        _ => format!(" (and {} like it)", count(lines, "more line")),
    }
}

/// One for each name in the farm directory, so `data/1` and `data/2` share theirs.
#[derive(Default)]
struct Warnings<'a>(Vec<Warning<'a>>);

struct Warning<'a> {
    mention: Mention<'a>,
    first_line: Place,
    last_line: Place,
    more_lines: usize,
}

impl<'a> Warnings<'a> {
    fn add(&mut self, line: Place, mention: Mention<'a>) {
        let same = self.0.iter().position(|warning| warning.mention.top() == mention.top());
        // The last warning takes in all that come after it.
        match self.0.get_mut(same.unwrap_or(MAX_WARNINGS - 1)) {
            Some(warning) => {
                warning.more_lines += usize::from(warning.last_line != line);
                warning.last_line = line;
            }
            None => {
                self.0.push(Warning { mention, first_line: line, last_line: line, more_lines: 0 });
            }
        }
    }

    fn into_problems(self) -> Vec<Problem> {
        let describe = |Warning { mention, first_line, more_lines, .. }| {
            let more = more_like_it(more_lines);
            let message = format!(
                "{first_line}: {} is in the farm directory, \
                 but the case will look for it in RUN<id>/{more}",
                mention.written
            );
            Problem::new(message, fix_for(mention.path))
        };
        self.0.into_iter().map(describe).collect()
    }
}
