//! A simulated round's list, and its ranges. It stands in for `store::list` and `store::claims`, in
//! memory, where no job ever loses a race.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use fastrand::Rng;

use super::SimulatedCase;
use crate::case::{CaseId, Stop};
use crate::executor::CaseList;
use crate::schedule::{
    Candidate, ClaimRange, Demand, Found, ListEntry, ListLayout, Segment, Ticket,
};

pub struct SimulatedList {
    segments: HashMap<Segment, Vec<ListEntry>>,
    /// The place at which each case was last offered.
    place_of: HashMap<CaseId, u64>,
    layout: ListLayout,
    /// The ranges of the layout, and then those that jobs have handed back or cut off.
    ranges: Vec<ClaimRange>,
}

impl SimulatedList {
    pub fn new(entries: Vec<ListEntry>, layout: ListLayout) -> Self {
        let ranges = layout.ranges().map(ClaimRange::of).collect();
        let mut list = Self { segments: HashMap::new(), place_of: HashMap::new(), layout, ranges };
        list.add(Segment::List, entries);
        list
    }

    pub fn entry_of(&self, case: CaseId) -> &ListEntry {
        self.entry_at(self.place_of[&case])
    }

    pub fn is_spent(&self) -> bool {
        self.ranges.iter().all(ClaimRange::is_empty)
    }

    pub fn hand_back(&mut self, cases: &[CaseId]) {
        let places = Vec::from_iter(cases.iter().map(|case| self.place_of[case]));
        self.ranges.extend((!cases.is_empty()).then(|| ClaimRange::holding(places)));
    }

    /// Offers the cases that the end of a job has cut off, as a segment with one range.
    pub fn offer_cut_off(&mut self, entries: Vec<ListEntry>) {
        if !entries.is_empty() {
            let segment = Segment::CutOff(self.segments.len() as u32 + 1);
            self.ranges.push(ClaimRange::of(segment.place(0)..segment.place(entries.len() as u64)));
            self.add(segment, entries);
        }
    }

    fn add(&mut self, segment: Segment, entries: Vec<ListEntry>) {
        self.place_of.extend(entries.iter().map(|entry| entry.case).zip(segment.place(0)..));
        self.segments.insert(segment, entries);
    }

    fn entry_at(&self, place: u64) -> &ListEntry {
        let (segment, index) = Segment::of(place);
        &self.segments[&segment][index as usize]
    }
}

/// One job's access to the list, for the length of a claim.
pub struct ListAccess<'a> {
    pub list: &'a mut SimulatedList,
    pub cases: &'a [SimulatedCase],
    pub rng: &'a mut Rng,
    /// The indices of the ranges in which nothing fits the job.
    pub passed: &'a mut BTreeSet<usize>,
    pub refusal: Option<Stop>,
    pub current: usize,
}

impl CaseList for ListAccess<'_> {
    fn next_range(&mut self, demand: Demand) -> Result<Found> {
        let SimulatedList { layout, ranges, .. } = &self.list;
        let open = ranges.iter().map(|range| range.positions.clone()).zip(0..);
        let open = open.filter(|(range, at)| !range.is_empty() && !self.passed.contains(at));
        let first_returned = layout.ranges().count();
        let is_returned = |at: &usize| *at >= first_returned;
        let Some(&at) = layout.to_try(open.collect(), is_returned, demand, self.rng).first() else {
            return Ok(self.refusal.take().map_or(Found::NothingYet, Found::NothingFits));
        };
        self.current = at;
        Ok(Found::Range(Candidate {
            range: ranges[at].clone(),
            jobs: layout.jobs,
            is_returned: is_returned(&at),
            on_offer: ranges.iter().map(ClaimRange::len).sum(),
            ends: Default::default(),
        }))
    }

    fn read(&self, places: &[u64]) -> Result<Vec<ListEntry>> {
        Ok(places.iter().map(|place| self.list.entry_at(*place).clone()).collect())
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
        let cases = places.into_iter().map(|place| self.list.entry_at(place).case);
        Ok(cases.map(|case| Ticket::new(case, self.cases[case.0 as usize].request)).collect())
    }
}
