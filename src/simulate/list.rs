//! A simulated round's list, and its ranges. It stands in for `store::list` and `store::claims`, in
//! memory, where no job ever loses a race.

use std::collections::BTreeSet;

use anyhow::Result;
use fastrand::Rng;

use crate::case::Stop;
use crate::executor::CaseList;
use crate::request::Request;
use crate::schedule::{Candidate, ClaimRange, End, Found, ListEntry, ListLayout, Ticket};

pub struct SimulatedList {
    pub entries: Vec<ListEntry>,
    pub layout: ListLayout,
    /// The ranges of the layout, and then those that jobs have handed back.
    pub ranges: Vec<ClaimRange>,
}

/// One job's access to the list, for the length of a claim.
pub struct ListAccess<'a> {
    pub list: &'a mut SimulatedList,
    pub rng: &'a mut Rng,
    /// The indices of the ranges in which nothing fits the job.
    pub passed: &'a mut BTreeSet<usize>,
    pub refusal: Option<Stop>,
    pub current: usize,
}

impl CaseList for ListAccess<'_> {
    fn next_range(&mut self, end: End) -> Result<Found> {
        let SimulatedList { layout, ranges, .. } = &self.list;
        let open = ranges.iter().map(|range| range.positions.clone()).zip(0..);
        let open = open.filter(|(range, at)| !range.is_empty() && !self.passed.contains(at));
        let Some(&at) = layout.to_try(open.collect(), end, self.rng).first() else {
            return Ok(self.refusal.take().map_or(Found::NothingYet, Found::NothingFits));
        };
        self.current = at;
        Ok(Found::Range(Candidate {
            range: ranges[at].clone(),
            jobs: layout.jobs,
            is_returned: at >= layout.ranges().count(),
            on_offer: ranges.iter().map(ClaimRange::len).sum(),
            ends: Default::default(),
        }))
    }

    fn read(&self, places: &[u64]) -> Result<Vec<ListEntry>> {
        Ok(places.iter().map(|place| self.list.entries[*place as usize].clone()).collect())
    }

    fn replace(&mut self, range: ClaimRange) -> Result<bool> {
        self.list.ranges[self.current] = range;
        Ok(true)
    }

    fn pass(&mut self, refusal: Stop) {
        self.passed.insert(self.current);
        self.refusal = Some(refusal);
    }

    fn tickets(&mut self, places: Vec<u64>) -> Result<Vec<Ticket>> {
        let cases = places.into_iter().map(|place| self.list.entries[place as usize].case);
        Ok(cases.map(|case| Ticket::new(case, Request::ONE_CPU)).collect())
    }
}
