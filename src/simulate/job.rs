//! One job of a simulated round: its scheduler, its running cases, and how it has spent its time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{JobResult, JobShape, Simulation, SlotHours};
use crate::case::{CaseId, Outcome, Stop};
use crate::schedule::{Event, HolderWait, Host, RuntimeStats, Scheduler};
use crate::time::Timestamp;

#[derive(Default)]
pub struct SimulatedJob {
    pub scheduler: Scheduler,
    /// When it begins, unless it is pruned first.
    pub began: Timestamp,
    pub has_begun: bool,
    /// The start of each running case, in the order of their ends.
    pub running: BTreeMap<(Timestamp, CaseId), Timestamp>,
    has_halted: bool,
    /// The cases that its end has interrupted.
    pub cut_off: Vec<CaseId>,
    /// Whether it has cases that it may yet hand back.
    pub is_holding: bool,
    pub holder_wait: HolderWait,
    /// The indices of the ranges in which nothing fits.
    pub passed: BTreeSet<usize>,
    pub published: RuntimeStats,
    pub result: JobResult,
}

impl SimulatedJob {
    pub fn new(farm: &mut Simulation, began: Timestamp) -> Self {
        let JobShape { slots, window, .. } = farm.jobs;
        let (hosts, seed) = (vec![Host::with_slots(slots)], farm.rng.u64(..));
        let scheduler = Scheduler::new(hosts, farm.rule, began, Some(began + window), seed);
        let hours = SlotHours { slots: slots.into(), ..SlotHours::default() };
        Self {
            scheduler,
            began,
            result: JobResult { hours, ..Default::default() },
            ..Self::default()
        }
    }

    /// Frees what an ended job no longer needs, and closes its account.
    pub fn finish(&mut self, now: Timestamp) {
        self.published = std::mem::take(&mut self.scheduler).stats(now);
        (self.is_holding, self.result.ended) = (false, now);
        self.result.hours.held = self.result.hours.slots * hours(now - self.began);
    }

    pub fn halt(&mut self, stop: Stop, farm: &mut Simulation, now: Timestamp) {
        if !std::mem::replace(&mut self.has_halted, true) {
            self.scheduler.handle(Event::Stop(stop), now);
        }
        self.end_cases(Outcome::Interrupted, farm, now);
    }

    /// Ends the cases that have succeeded by now, or interrupts all.
    pub fn end_cases(&mut self, outcome: Outcome, farm: &mut Simulation, now: Timestamp) {
        let ends_now = |end: Timestamp| end <= now || outcome == Outcome::Interrupted;
        while let Some(first) = self.running.first_entry().filter(|it| ends_now(it.key().0)) {
            let ((_, case), start) = first.remove_entry();
            let runtime = now - start;
            self.scheduler.handle(Event::Ended { case, outcome, runtime }, now);
            if outcome == Outcome::Succeeded {
                self.result.hours.useful += hours(runtime);
                farm.succeed(case);
            } else {
                self.result.hours.killed += hours(runtime);
                farm.interrupt(case, runtime);
                self.cut_off.push(case);
            }
        }
    }
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}
