//! Reads `table.dat`: a case a line, with or without a column of ids.
//!
//! `id_column` decides whether the first column is ids. Without ids, `matching` finds each line in
//! the last round's table, so that it keeps its id. `listing` prepares a round, `lint` warns of
//! likely mistakes, and `source` offers the cases to a job.

pub mod example;
mod id_column;
pub mod lint;
pub mod listing;
mod matching;
pub mod source;
#[cfg(test)]
mod tests;
mod write;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use self::id_column::FirstColumn;
use self::lint::refusal_of_directives;
pub use self::write::{Existing, write};
use crate::case::CaseId;
use crate::config::Config;
use crate::config::workload::TABLE_FILE;
use crate::problem::Problem;
use crate::request::{self, Capacity, OwnRequest, command_of};
use crate::state::Frozen;
use crate::text::{self, Span};

pub const MAX_CASES: usize = 50_000_000;
/// A command is passed as one argument and one variable, and Linux allows each 128 KiB.
const MAX_COMMAND_BYTES: usize = 120_000;
/// A number with more digits is not taken for an id. This leaves room to count on from the highest.
const MAX_ID_DIGITS: usize = 18;

/// A table that has been read. It holds at least one case.
#[derive(Debug)]
pub struct Table {
    /// The file's text, which is shared with the frozen table that is made from this one.
    text: Arc<String>,
    cases: Vec<Case>,
    /// The id of each case, if the table has its own. No two are the same.
    ids: Option<Vec<CaseId>>,
    largest_asked: Capacity,
}

#[derive(Debug)]
struct Case {
    line: u32,
    command: Span,
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    /// The line's number in the file, counting from 1.
    pub number: usize,
    /// Without its request.
    pub command: &'a str,
}

impl Table {
    /// `previous`, the last round's table, helps to tell ids from arguments.
    pub fn read(
        farm_dir: &Path,
        table_ids: Option<bool>,
        previous: Option<&Frozen>,
    ) -> Result<Self> {
        let path = farm_dir.join(TABLE_FILE);
        if matches!(path.try_exists(), Ok(false)) {
            bail!(Problem::new(
                format!("there is no {TABLE_FILE} in {}", farm_dir.display()),
                "write one with a command on each line, or get an example from `farm init`",
            ));
        }
        Self::parse(text::read(&path, text::LARGE_FILE)?, table_ids, previous)
    }

    /// Whether the farm has no table, or one with no case.
    pub fn is_blank(farm_dir: &Path) -> Result<bool> {
        let path = farm_dir.join(TABLE_FILE);
        Ok(matches!(path.try_exists(), Ok(false))
            || rows(&text::read(&path, text::LARGE_FILE)?).next().is_none())
    }

    pub fn parse(text: String, table_ids: Option<bool>, previous: Option<&Frozen>) -> Result<Self> {
        let row_count = count_within_limits(&text, TABLE_FILE)?;
        let first_column = match table_ids {
            Some(true) => FirstColumn::Id,
            Some(false) => FirstColumn::Command,
            None => id_column::detect(&text, previous)?,
        };
        let mut cases = Vec::with_capacity(row_count);
        let (mut ids, mut largest_asked) = (Vec::new(), Capacity::default());
        for row in rows(&text) {
            let command = match (first_column, row.numbered()) {
                (FirstColumn::Command, _) => row.text,
                (FirstColumn::Id, None) => bail!(id_column::missing_id(row.line)),
                // `cat -n` numbers blank lines and comments too.
                (FirstColumn::Id, Some((_, rest))) if !is_case(rest) => continue,
                (FirstColumn::Id, Some((id, rest))) => {
                    ids.push(CaseId(id));
                    rest
                }
            };
            if let Some(own) = checked_request(command, TABLE_FILE, row.line)? {
                largest_asked = largest_asked.join(own.asked());
            }
            cases.push(Case { line: row.line as u32, command: Span::of(command, &text) });
        }
        if cases.is_empty() {
            bail!(refusal_of_directives(&text).unwrap_or_else(|| no_cases(first_column)));
        }

        let ids = (first_column == FirstColumn::Id).then_some(ids);
        let table = Self { text: Arc::new(text), cases, ids, largest_asked };
        id_column::refuse_duplicates(&table)?;
        if let (None, Some(previous)) = (table_ids, previous) {
            id_column::refuse_renumbering(&table, previous)?;
        }
        Ok(table)
    }

    pub fn len(&self) -> usize {
        self.cases.len()
    }

    /// See [`Config::largest_asked`].
    pub fn largest_asked(&self) -> Capacity {
        self.largest_asked
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        (0..self.len()).map(|index| self.line(index))
    }

    pub fn is_frozen_as(&self, frozen: &Frozen) -> bool {
        let cases = || frozen.iter().filter(|case| !case.is_pushed);
        let has_ids = |ids: &[CaseId]| cases().map(|case| case.id).eq(ids.iter().copied());
        let lines = self.cases.iter().map(|case| case.command.within(&self.text));
        lines.eq(cases().map(|case| case.command)) && self.own_ids().is_none_or(has_ids)
    }

    pub(super) fn line(&self, index: usize) -> Line<'_> {
        let case = &self.cases[index];
        Line { number: case.line as usize, command: command_of(case.command.within(&self.text)) }
    }

    pub(super) fn own_ids(&self) -> Option<&[CaseId]> {
        self.ids.as_deref()
    }

    /// Returns the file's text, and where each command lies in it.
    pub(super) fn spans(&self) -> (Arc<String>, impl Iterator<Item = Span>) {
        (Arc::clone(&self.text), self.cases.iter().map(|case| case.command))
    }
}

/// Returns the commands in a text that is to be pushed, which is read as a table without ids is.
/// `name` says where the text came from.
pub fn commands_to_push<'a>(text: &'a str, name: &str, config: &Config) -> Result<Vec<&'a str>> {
    count_within_limits(text, name)?;
    let are_commands = config.command.is_none() && config.conventions.case_script.is_none();
    let starts_with_number =
        |row: &Row| row.text.split(is_space).next().is_some_and(|word| word.parse::<f64>().is_ok());
    if let Some(Row { line, text, .. }) =
        rows(text).find(|it| are_commands && starts_with_number(it))
    {
        bail!(Problem::new(
            format!("{name}:{line}: `{text}` starts with a number, so it is no command"),
            "put each whole command in quotes, as in `farm push '../solve 3'`, and give it no id",
        ));
    }
    rows(text).map(|row| checked_request(row.text, name, row.line).map(|_| row.text)).collect()
}

/// Reads the request of a line, if it has one. `name` and `number` say where the line stands.
fn checked_request(line: &str, name: &str, number: usize) -> Result<Option<OwnRequest>> {
    let request = request::split(line).1.map(OwnRequest::parse).transpose();
    Ok(request.map_err(|problem| problem.at(format!("{name}:{number}")))?)
}

/// A line that is neither blank nor a comment, before anyone knows what its first column means.
#[derive(Clone, Copy)]
struct Row<'a> {
    line: usize,
    untrimmed: &'a str,
    text: &'a str,
}

impl<'a> Row<'a> {
    /// Returns the first column and the rest of the row, if the first column could be an id.
    fn numbered(self) -> Option<(u64, &'a str)> {
        let digits = self.text.bytes().take_while(u8::is_ascii_digit).count();
        let (number, rest) = self.text.split_at(digits);
        if digits > MAX_ID_DIGITS || rest.starts_with(|c| !is_space(c)) {
            return None;
        }
        Some((number.parse().ok()?, rest.trim_start_matches(is_space)))
    }
}

fn rows(text: &str) -> impl Iterator<Item = Row<'_>> {
    all_rows(text).filter(|row| is_case(row.text))
}

fn all_rows(text: &str) -> impl Iterator<Item = Row<'_>> {
    (1..).zip(text.lines()).map(|(line, untrimmed)| Row {
        line,
        untrimmed,
        text: untrimmed.trim_matches(is_space),
    })
}

/// Counts a byte-order mark as a space, since joining files with `cat` leaves them in lines.
fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn is_case(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('#')
}

fn count_within_limits(text: &str, name: &str) -> Result<usize> {
    let mut count = 0;
    for row in all_rows(text) {
        if !is_case(row.text) {
            request::refuse_alone(row.text).map_err(|it| it.at(format!("{name}:{}", row.line)))?;
            continue;
        }
        count += 1;
        if count > MAX_CASES {
            bail!(Problem::new(
                format!("{name} has more than {MAX_CASES} cases, which is the limit"),
                "split it between farms, or do several computations in each line",
            ));
        }
        if row.text.len() > MAX_COMMAND_BYTES {
            let cause =
                format!("has {} bytes, and the limit is {MAX_COMMAND_BYTES}", row.text.len());
            bail!(Problem::new(
                format!("{name}:{}: this line {cause}", row.line),
                "move the long part into a script or an input file",
            ));
        }
    }
    Ok(count)
}

fn no_cases(first_column: FirstColumn) -> Problem {
    match first_column {
        FirstColumn::Command => Problem::new(
            format!("{TABLE_FILE} has no cases"),
            "write a command on each line; blank lines and # comments do not count",
        ),
        FirstColumn::Id => Problem::new(
            format!("{TABLE_FILE} has no cases: no line has a command after an id"),
            "write a command after each id, or set table_ids = false in farm.toml",
        ),
    }
}
