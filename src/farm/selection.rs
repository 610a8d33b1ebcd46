//! Limits a round to some of the cases.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::frozen::Frozen;
use super::modelled::Wish;
use crate::case::CaseId;
use crate::problem::Problem;

/// What the user typed. The lists are of ids, ranges or names, with commas.
#[derive(Default)]
pub struct Selection {
    pub only: Option<String>,
    pub redo: Option<String>,
    pub sample: Option<usize>,
    pub wish: Wish,
}

/// The cases that a round, and the automatic ones after it, are limited to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chosen {
    /// The first and the last id of each run, in ascending order.
    runs: Vec<(u64, u64)>,
    pub is_sample: bool,
}

impl Chosen {
    pub fn new(ids: impl Iterator<Item = CaseId>, is_sample: bool) -> Self {
        let mut ids = Vec::from_iter(ids.map(|id| id.0));
        ids.sort_unstable();
        let runs = ids.chunk_by(|a, b| b - a <= 1).map(|run| (run[0], run[run.len() - 1]));
        Self { runs: runs.collect(), is_sample }
    }

    pub fn contains(&self, case: CaseId) -> bool {
        let run = self.runs.get(self.runs.partition_point(|(_, last)| *last < case.0));
        run.is_some_and(|(first, _)| *first <= case.0)
    }

    pub fn ids(&self) -> impl Iterator<Item = CaseId> {
        self.runs.iter().flat_map(|(first, last)| (*first..=*last).map(CaseId))
    }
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
