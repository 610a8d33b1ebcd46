//! Finds the placeholders of GNU parallel and HyperQueue, which nothing here would fill.

use super::{Location, Severity, Tally};
use crate::problem::Problem;
use crate::shell::{Piece, Scanner, Within, names};

/// These programs fill such placeholders themselves.
const FILLERS: [&str; 13] = [
    "parallel",
    "env_parallel",
    "parset",
    "sem",
    "xargs",
    "gxargs",
    "rargs",
    "find",
    "fd",
    "fdfind",
    "rush",
    "hq",
    "fzf",
];
const OF_HYPERQUEUE: [(&str, &str); 3] =
    [("%{TASK_ID}", "$ID"), ("%{JOB_ID}", "$SLURM_JOB_ID"), ("%{SUBMIT_DIR}", "$FARM_DIR")];
/// No placeholder is longer, and so a line of many braces takes no long search.
const LONGEST: usize = 200;

#[derive(Debug, PartialEq)]
pub struct Placeholder<'a> {
    pub written: &'a str,
    /// Whether it is outside quotes.
    pub is_bare: bool,
    /// Whether it could hardly be anything else, as `{}` could be JSON.
    pub is_unmistakable: bool,
    meaning: Meaning<'a>,
}

#[derive(Debug, PartialEq)]
enum Meaning<'a> {
    /// The argument at this position, from 1, and the marks that choose a part of its path.
    Argument(usize, &'a str),
    Variable(&'static str),
    Perl,
}

impl Placeholder<'_> {
    /// `names` are the variables of a sweep, or none for a line of the table.
    pub fn problem(&self, names: &[&str]) -> Problem {
        let tool = if self.written.starts_with('%') { "HyperQueue" } else { "GNU parallel" };
        let help = match self.meaning {
            Meaning::Argument(position, part) => match names.get(position - 1) {
                Some(name) => format!("name the variable: {{{name}{part}}}"),
                None => format!(
                    "make a line for each value: farm sweep 'COMMAND {{file{part}}}' file='data/*'"
                ),
            },
            Meaning::Variable(variable) => format!("write {variable}"),
            Meaning::Perl => "work the value out in the shell, with $(...)".into(),
        };
        let message =
            format!("{} is a placeholder of {tool}, and would stay as it is", self.written);
        Problem::new(message, help)
    }
}

pub(super) fn check(at: Location, line: &str, tally: &mut Tally) {
    if let Some(placeholder) = placeholder_in(line) {
        tally.add(at, placeholder.written, Severity::Warn, || placeholder.problem(&[]));
    }
}

/// The first placeholder in a command, unless the command has a program that fills them.
pub fn placeholder_in(command: &str) -> Option<Placeholder<'_>> {
    // Most lines have no braces, or only those of `${name}`.
    if command.match_indices('{').all(|(at, _)| command[..at].ends_with('$')) {
        return None;
    }
    let mut braces =
        Scanner::new(command).filter(|it| it.text == "{" && it.within != Within::Comment);
    let found = braces.find_map(|brace| placeholder_at(command, brace))?;
    // `:::` gives GNU parallel away under any name.
    let is_filled = command.contains(" :::") || names(command).any(|word| FILLERS.contains(&word));
    (!is_filled).then_some(found)
}

fn placeholder_at<'a>(command: &'a str, brace: Piece) -> Option<Placeholder<'a>> {
    let (before, rest) = command.split_at(brace.at);
    if before.ends_with(['$', '{']) {
        return None;
    }
    let is_bare = !brace.within.is_quotes();
    if before.ends_with('%') {
        let (written, variable) =
            OF_HYPERQUEUE.into_iter().find(|(written, _)| rest.starts_with(&written[1..]))?;
        let meaning = Meaning::Variable(variable);
        return Some(Placeholder { written, is_bare, is_unmistakable: is_bare, meaning });
    }
    let written = &rest[..=rest.bytes().take(LONGEST).position(|byte| byte == b'}')?];
    let inner = &written[1..written.len() - 1];
    let part = inner.trim_start_matches(|c: char| c.is_ascii_digit());
    let position = match &inner[..inner.len() - part.len()] {
        "" => 1,
        digits => digits.parse().ok().filter(|position| *position > 0)?,
    };
    let meaning = match part {
        // In quotes, these are far more often JSON, a format or a regular expression.
        "" if !is_bare => return None,
        // As in `[ACGT]{20}`, and git's `HEAD@{1}` and `v1^{}`.
        "" if before.ends_with([']', '@', '^']) => return None,
        "" | "." | "/" | "//" | "/." => Meaning::Argument(position, part),
        _ if inner == "#" => Meaning::Variable("$ID"),
        _ if inner == "%" => Meaning::Variable("$((FARM_SLOT + 1))"),
        _ if inner.len() > 2 && inner.starts_with('=') && inner.ends_with('=') => Meaning::Perl,
        _ => return None,
    };
    Some(Placeholder { written, is_bare, is_unmistakable: is_bare && !part.is_empty(), meaning })
}
