//! The ids of the frozen cases without their commands, as ranges. Most tables need one range for
//! all of them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::case::{CaseId, RoundNumber};
use crate::state::Frozen;

/// Neighbours with consecutive ids, whose results count from the same round.
#[derive(Serialize, Deserialize)]
struct IdRange {
    first_id: u64,
    first_index: u32,
    len: u32,
    since: RoundNumber,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Roster {
    /// In the order of their ids.
    ranges: Vec<IdRange>,
    len: usize,
    /// See [`Frozen::len_at_start`].
    pub len_at_start: usize,
}

impl Roster {
    pub fn of(table: &Frozen) -> Self {
        let mut ranges = Vec::<IdRange>::new();
        for (case, first_index) in table.iter().zip(0..) {
            let (id, since) = (case.id.0, case.since);
            let next_in = |range: &IdRange| (range.first_id + u64::from(range.len), range.since);
            match ranges.last_mut() {
                Some(range) if next_in(range) == (id, since) => range.len += 1,
                _ => ranges.push(IdRange { first_id: id, first_index, len: 1, since }),
            }
        }
        ranges.sort_unstable_by_key(|range| range.first_id);
        Self { ranges, len: table.len(), len_at_start: table.len_at_start() }
    }

    /// Adds cases at the end of the table.
    pub fn push(&mut self, ids: &Range<u64>, since: RoundNumber) {
        let (first_index, len) = (self.len as u32, (ids.end - ids.start) as u32);
        let at = self.ranges.partition_point(|range| range.first_id < ids.start);
        let next_in =
            |it: &IdRange| (it.first_id + u64::from(it.len), it.first_index + it.len, it.since);
        match self.ranges[..at].last_mut() {
            Some(range) if next_in(range) == (ids.start, first_index, since) => range.len += len,
            _ => self.ranges.insert(at, IdRange { first_id: ids.start, first_index, len, since }),
        }
        self.len += len as usize;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The place of a case in the table, if what it did in `round` still counts.
    pub fn index_for(&self, case: CaseId, round: RoundNumber) -> Option<usize> {
        let range =
            self.ranges[..self.ranges.partition_point(|range| range.first_id <= case.0)].last()?;
        let offset = case.0 - range.first_id;
        let counts = offset < range.len.into() && range.since <= round.max(RoundNumber::FIRST);
        counts.then(|| range.first_index as usize + offset as usize)
    }
}
