//! Plays whole farms on a virtual clock, through the real scheduler and cutoff.
//!
//! A job knows only what a real one would: its own attempts, what it hears when it trades, and
//! the summary of earlier rounds.

mod round;
pub mod scenarios;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::iter::Sum;
use std::time::Duration;

use fastrand::Rng;

use self::round::Round;
use crate::case::CaseId;
use crate::schedule::{History, ListEntry, Rule};
use crate::time::Timestamp;

pub const META: Rule = Rule::Quantile(0.875);

/// A case, and the truth about it. Its id is its place in the table.
#[derive(Clone)]
pub struct SimulatedCase {
    pub line: String,
    pub runtime: Duration,
}

/// The jobs of each round.
#[derive(Clone, Copy)]
pub struct JobShape {
    pub count: usize,
    pub slots: u32,
    /// The time that each has for cases.
    pub window: Duration,
}

/// What some jobs did. Times are in hours, summed over their slots.
#[derive(Debug, Default, Clone, Copy)]
pub struct SlotHours {
    pub slots: f64,
    pub useful: f64,
    pub killed: f64,
    pub held: f64,
}

impl Sum for SlotHours {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            slots: a.slots + b.slots,
            useful: a.useful + b.useful,
            killed: a.killed + b.killed,
            held: a.held + b.held,
        })
    }
}

pub struct JobResult {
    pub hours: SlotHours,
    /// Otherwise it ran out of work, and so says little about a cutoff.
    pub ran_out_of_time: bool,
    pub ended: Timestamp,
}

pub struct Simulation<'a> {
    cases: &'a [SimulatedCase],
    jobs: JobShape,
    rule: Rule,
    rng: Rng,
    history: History,
    /// For each case, how long it has run in vain. `None` once it is done with.
    left: Vec<Option<Duration>>,
    /// Those that were too long for a job. They are still evidence.
    set_aside: Vec<ListEntry>,
}

impl<'a> Simulation<'a> {
    pub fn new(cases: &'a [SimulatedCase], jobs: JobShape, rule: Rule, seed: u64) -> Self {
        let (rng, left) = (Rng::with_seed(seed), vec![Some(Duration::ZERO); cases.len()]);
        Self { cases, jobs, rule, rng, history: History::default(), left, set_aside: Vec::new() }
    }

    /// Lets so many random cases have succeeded already.
    pub fn after_pilot(mut self, cases: usize) -> Self {
        for index in self.rng.choose_multiple(0..self.cases.len(), cases) {
            self.succeed(CaseId(index as u64));
        }
        self
    }

    pub fn runtimes_left(&self) -> impl Iterator<Item = Duration> {
        self.cases.iter().zip(&self.left).filter_map(|(case, left)| left.map(|_| case.runtime))
    }

    /// Plays round after round, as `-auto` does, and returns the jobs of each.
    pub fn play(mut self) -> Vec<Vec<JobResult>> {
        let mut rounds = Vec::new();
        while self.left.iter().any(Option::is_some) {
            rounds.push(Round::new(&mut self).play());
        }
        rounds
    }

    fn listed(&self, case: CaseId) -> ListEntry {
        let index = case.0 as usize;
        ListEntry {
            case,
            line: self.cases[index].line.clone(),
            ran_for: self.left[index].unwrap_or_default(),
        }
    }

    /// The sections of the next round's list.
    fn sections(&self) -> [Vec<ListEntry>; 2] {
        let left = (0..self.cases.len()).filter(|index| self.left[*index].is_some());
        let (never_tried, mut cut_off): (Vec<_>, Vec<_>) = left
            .map(|index| self.listed(CaseId(index as u64)))
            .partition(|case| case.ran_for.is_zero());
        if self.rule != Rule::Auto {
            return [never_tried, cut_off];
        }
        cut_off.sort_by_key(|case| Reverse(case.ran_for));
        [cut_off, never_tried]
    }

    fn succeed(&mut self, case: CaseId) {
        self.history.record(case, self.cases[case.0 as usize].runtime);
        self.left[case.0 as usize] = None;
    }
}
