//! Limits a round to some of the cases.

use anyhow::{Result, bail};

use crate::case::CaseId;
use crate::problem::Problem;
use crate::state::frozen::Frozen;
use crate::state::goal::Criterion;

/// What the user typed. The lists are of ids, ranges or names, with commas.
#[derive(Default)]
pub struct Selection {
    pub only: Option<String>,
    pub redo: Option<String>,
    pub sample: Option<usize>,
    pub model_flags: ModelFlags,
}

/// What the user has said about the run. What is left open stays as it was.
#[derive(Default, Clone)]
pub struct ModelFlags {
    pub task: Option<String>,
    pub by: Option<Criterion>,
    /// From 1.
    pub plan: Option<usize>,
}

/// The places in the table of the cases in a list. A range may have gaps, but not be empty.
pub fn places(table: &Frozen, list: &str) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for item in list.split(',').map(str::trim) {
        let (first, last) = item.split_once('-').or(item.split_once("..")).unwrap_or((item, item));
        let range = first
            .parse()
            .ok()
            .zip(last.parse().ok())
            .map(|(first, last)| CaseId(first)..=CaseId(last));
        let named = table
            .name(0)
            .and_then(|_| (0..table.len()).find(|index| table.name(*index) == Some(item)));
        let before = places.len();
        match (named, range) {
            (Some(index), _) => places.push(index),
            (None, Some(range)) if first == last => places.extend(table.index_of(*range.start())),
            (None, Some(range)) => places
                .extend((0..table.len()).filter(|index| range.contains(&table.get(*index).id))),
            (None, None) => {}
        }
        if places.len() == before {
            bail!(Problem::new(
                format!("there is no {} {item}", table.noun()),
                "`farm status --all` lists them; write several as 3,7,10-20",
            ));
        }
    }
    Ok(places)
}
