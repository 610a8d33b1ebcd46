//! The ids of a frozen table without its commands. Most tables need one run for all of them.

use serde::{Deserialize, Serialize};

use crate::case::{CaseId, RoundNumber};
use crate::state::frozen::Frozen;

/// Neighbours with consecutive ids, whose results count from the same round.
#[derive(Serialize, Deserialize)]
struct Run {
    first_id: u64,
    first_index: u32,
    len: u32,
    since: RoundNumber,
}

#[derive(Serialize, Deserialize)]
pub struct Roster {
    /// In the order of their ids.
    runs: Vec<Run>,
    len: usize,
}

impl Roster {
    pub fn of(table: &Frozen) -> Self {
        let mut runs = Vec::<Run>::new();
        for (case, first_index) in table.iter().zip(0..) {
            match runs.last_mut() {
                Some(run)
                    if (run.first_id + u64::from(run.len), run.since)
                        == (case.id.0, case.since) =>
                {
                    run.len += 1
                }
                _ => runs.push(Run { first_id: case.id.0, first_index, len: 1, since: case.since }),
            }
        }
        runs.sort_unstable_by_key(|run| run.first_id);
        Self { runs, len: table.len() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The place of a case in the table, if what it did in `round` still counts.
    pub fn index_for(&self, case: CaseId, round: RoundNumber) -> Option<usize> {
        let run = self.runs[..self.runs.partition_point(|run| run.first_id <= case.0)].last()?;
        let offset = case.0 - run.first_id;
        let counts = offset < run.len.into() && run.since <= round.max(RoundNumber::FIRST);
        counts.then(|| run.first_index as usize + offset as usize)
    }
}
