//! Reads a CSV file whose header names the variables.

use std::path::Path;

use anyhow::{Result, bail};
use csv::{ReaderBuilder, Trim};

use super::Axis;
use crate::problem::Problem;
use crate::text;

const MAX_FILE_BYTES: u64 = 1_000_000_000;

pub(super) fn read(path: &Path) -> Result<Axis> {
    parse(
        &text::read_stream(path, MAX_FILE_BYTES)?,
        &path.file_name().unwrap_or_default().to_string_lossy(),
    )
}

pub(super) fn parse(text: &str, file: &str) -> Result<Axis> {
    // Where a comma is the decimal mark, spreadsheets use semicolons, and may say so in a first line.
    let lines = text.lines().filter(|line| !line.starts_with("sep=") && !line.trim().is_empty());
    let header = lines.into_iter().next().unwrap_or_default();
    let header = String::from_iter(header.split('"').step_by(2));
    // The last wins a tie, as a name has a comma more often than a semicolon.
    let delimiter =
        [b',', b';', b'\t'].into_iter().max_by_key(|mark| header.matches(*mark as char).count());
    let delimiter = delimiter.filter(|mark| header.contains(*mark as char)).unwrap_or(b',');
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    // Someone who typed `a, b` means no space in the values.
    reader.trim(if delimiter == b',' && header.contains(", ") { Trim::All } else { Trim::None });

    let (mut axis, mut columns) = (Axis { names: Vec::new(), values: Vec::new() }, 0);
    let has_odd_quotes = text.matches('"').count() % 2 == 1;
    for record in reader.from_reader(text.as_bytes()).records() {
        let record = record?;
        let line = record.position().map_or(0, csv::Position::line);
        if has_odd_quotes && record.iter().any(|cell| cell.contains('\n')) {
            let message = format!("{file}:{line}: a double quote is not closed");
            bail!(Problem::new(message, "close it, and write a quote within quotes as two"));
        }
        let filled = Vec::from_iter(&record)
            .iter()
            .rposition(|cell| !cell.trim().is_empty())
            .map_or(0, |at| at + 1);
        if filled == 0 || (axis.names.is_empty() && record[0].starts_with("sep=")) {
            continue;
        }
        if axis.names.is_empty() {
            axis.names = record.iter().take(filled).map(|name| name.trim().into()).collect();
            columns = record.len();
        } else if filled <= columns && axis.names.len() <= record.len() {
            axis.values.extend(record.iter().take(axis.names.len()).map(String::from));
        } else {
            bail!(Problem::new(
                format!(
                    "{file}:{line}: this row has {} cells, and the header {}",
                    record.len(),
                    axis.names.len()
                ),
                "give each row a cell for each column, and put a value with a comma in double quotes, with no space before them",
            ));
        }
    }
    if axis.values.is_empty() {
        bail!(Problem::new(
            format!("{file} has no rows"),
            "write the names in its first line, and a case in each line after"
        ));
    }
    Ok(axis)
}
