//! The cases that `--only`, `--redo` or `--sample` has limited a round to.

use crate::case::CaseId;
use crate::format::{plan, stored_as};

/// The cases that a round, and the automatic ones after it, are limited to.
#[derive(Clone)]
pub struct Chosen {
    /// The first and the last id of each run, in ascending order.
    runs: Vec<(u64, u64)>,
    pub is_sample: bool,
}

stored_as!(struct Chosen = plan::Chosen { runs, is_sample });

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
