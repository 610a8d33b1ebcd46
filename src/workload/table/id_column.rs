//! Tells a column of ids from arguments that begin with a number, and checks the ids.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::{Row, Table, is_case, rows};
use crate::case::CaseId;
use crate::config::workload::TABLE_FILE;
use crate::problem::Problem;
use crate::request::command_of;
use crate::state::Frozen;

/// How many rows are looked up in the previous table.
const SAMPLE_SIZE: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum FirstColumn {
    Id,
    /// The start of the command.
    Command,
}

/// Decides what the table's first column is, from the previous round's table if that tells, and
/// otherwise from the numbers alone. Fails if they are ambiguous.
pub fn detect(text: &str, previous: Option<&Frozen>) -> Result<FirstColumn> {
    if !rows(text).any(|row| row.numbered().is_some_and(|(_, rest)| is_case(rest))) {
        // No row has a command after a number. Bare numbers, as from `seq`, are then commands,
        // unless `cat -n` has put them before comments and blank lines.
        let only_numbered_comments = rows(text).next().is_some()
            && rows(text).all(|row| row.numbered().is_some() && is_laid_out_by_nl(row));
        return Ok(if only_numbered_comments { FirstColumn::Id } else { FirstColumn::Command });
    }
    match previous.and_then(|previous| judge_by_history(text, previous)) {
        Some(first_column) => Ok(first_column),
        None => judge_by_shape(text),
    }
}

/// Returns the reading under which the previous round's commands are still in the table, if any.
fn judge_by_history(text: &str, previous: &Frozen) -> Option<FirstColumn> {
    let step = rows(text).count().div_ceil(SAMPLE_SIZE);
    let sample: Vec<_> = rows(text).step_by(step).collect();
    let wholes = sample.iter().map(|row| command_of(row.text));
    let rests = sample.iter().filter_map(|row| Some(command_of(row.numbered()?.1)));

    let mut is_known: HashMap<_, _> =
        wholes.clone().chain(rests.clone()).map(|command| (command, false)).collect();
    for case in previous.iter() {
        if let Some(known) = is_known.get_mut(command_of(case.command)) {
            *known = true;
        }
    }
    let known_whole = wholes.filter(|command| is_known[command]).count();
    let known_rest = rests.filter(|command| is_known[command]).count();

    if !previous.has_own_ids() {
        return (known_whole > 0 && known_whole >= known_rest).then_some(FirstColumn::Command);
    }
    if known_whole > known_rest {
        return Some(FirstColumn::Command);
    }
    let has_old_id =
        |row: Row| row.numbered().is_some_and(|(id, _)| previous.index_of(CaseId(id)).is_some());
    let still_numbered =
        || rows(text).all(|row| row.numbered().is_some()) && rows(text).any(has_old_id);
    (known_rest > 0 || still_numbered()).then_some(FirstColumn::Id)
}

/// Takes the column for ids if it counts 1, 2, 3 and so on. Fails if it only nearly does.
fn judge_by_shape(text: &str) -> Result<FirstColumn> {
    let (mut total, mut in_step, mut highest) = (0, 0, 0);
    let mut first_out_of_step = None;
    for row in rows(text) {
        total += 1;
        let number = row.numbered().map(|(number, _)| number);
        if number == Some(total) || number == Some(highest + 1) {
            in_step += 1;
        }
        if number != Some(total) {
            first_out_of_step.get_or_insert(row.line);
        }
        highest = highest.max(number.unwrap_or(0));
    }
    let Some(line) = first_out_of_step else { return Ok(FirstColumn::Id) };
    if in_step * 3 >= total * 2 || could_be_ids_with_gaps(text) {
        bail!(Problem::new(
            format!(
                "{TABLE_FILE}:{line}: the first column looks like ids, \
                 but this line does not follow the count 1, 2, 3, ..."
            ),
            "in farm.toml, set table_ids = true if the numbers are ids (each line needs its own), \
             or table_ids = false if they are part of the cases",
        ));
    }
    Ok(FirstColumn::Command)
}

/// Whether the numbers could be ids of which some were deleted or reordered. Such ids stay close
/// together, unlike 10, 20, 30 or 512, 1024. A few rows picked from a long table can be recognised
/// only by what follows the number.
fn could_be_ids_with_gaps(text: &str) -> bool {
    let numbers: Option<Vec<_>> = rows(text).map(|row| Some(row.numbered()?.0)).collect();
    let Some(mut numbers) = numbers else { return false };
    numbers.sort_unstable();
    let steps = || numbers.windows(2).map(|pair| pair[1] - pair[0]);
    if steps().any(|step| step == 0) {
        return false;
    }
    let are_dense = numbers.last().is_some_and(|&last| last < 2 * numbers.len() as u64);
    let mostly_count = 2 * steps().filter(|&step| step == 1).count() >= numbers.len();
    let precedes_program = |row: Row| {
        row.numbered().is_some_and(|(_, rest)| rest.starts_with("./") || rest.starts_with("../"))
    };
    are_dense
        || mostly_count
        || rows(text).all(|row| is_laid_out_by_nl(row) || precedes_program(row))
}

/// Whether the row starts as `nl` and `cat -n` write it: a number in six columns, and a tab.
fn is_laid_out_by_nl(row: Row) -> bool {
    row.untrimmed.starts_with(' ') && row.untrimmed.find('\t') == Some(6)
}

pub fn missing_id(line: usize) -> Problem {
    Problem::new(
        format!("{TABLE_FILE}:{line}: the table has ids, but this line does not start with one"),
        "give it an unused number; if the first column is not ids, \
         set table_ids = false in farm.toml",
    )
}

pub fn refuse_duplicates(table: &Table) -> Result<()> {
    let Some(ids) = table.own_ids() else { return Ok(()) };
    let mut order: Vec<_> = (0..ids.len()).collect();
    order.sort_by_key(|&index| ids[index]);
    if let Some(&[first, second]) = order.windows(2).find(|pair| ids[pair[0]] == ids[pair[1]]) {
        let (id, first, second) = (ids[first], table.line(first).number, table.line(second).number);
        bail!(Problem::new(
            format!("{TABLE_FILE}:{second}: the id {id} is already used on line {first}"),
            "give each line its own id; if the first column is not ids, \
             set table_ids = false in farm.toml",
        ));
    }
    Ok(())
}

/// Fails if a command of the previous round has another id now. Results belong to ids, so numbering
/// an edited table afresh would hand them to other commands.
pub fn refuse_renumbering(table: &Table, previous: &Frozen) -> Result<()> {
    let Some(ids) = table.own_ids() else { return Ok(()) };
    let mut is_intact = vec![false; previous.len()];
    let mut new_ids = HashMap::new();
    for (line, &id) in table.lines().zip(ids) {
        match previous.index_of(id) {
            Some(index) if command_of(previous.get(index).command) == line.command => {
                is_intact[index] = true
            }
            _ => _ = new_ids.entry(line.command).or_insert((line.number, id)),
        }
    }
    for (case, _) in previous.iter().zip(is_intact).filter(|(_, is_intact)| !is_intact) {
        if let Some((line, id)) = new_ids.get(command_of(case.command)) {
            bail!(Problem::new(
                format!(
                    "{TABLE_FILE}:{line}: this command was case {} in the last round, \
                     but is now numbered {id}",
                    case.id
                ),
                "results belong to ids: restore the old numbers, or remove the first column and \
                 each line keeps its old id; table_ids = true in farm.toml accepts the new numbers",
            ));
        }
    }
    Ok(())
}
