//! One job of a simulated round: its scheduler, its running cases, and how it has spent its time.

use std::collections::{BTreeMap, BTreeSet};

use super::{JobResult, JobShape, Simulation, SlotHours, hours};
use crate::case::{CaseId, Outcome, Stop};
use crate::schedule::{Event, HolderWait, RuntimeStats, Scheduler};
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
    last_turn: Timestamp,
    /// What its running cases hold, as in [`Room::amounts`](crate::request::Room::amounts).
    held: [u64; 3],
}

impl SimulatedJob {
    pub fn new(farm: &mut Simulation, began: Timestamp) -> Self {
        let JobShape { slots, window, .. } = farm.jobs;
        let (hosts, seed) = (vec![farm.jobs.host()], farm.rng.u64(..));
        let mut scheduler = Scheduler::new(hosts, farm.rule, began, Some(began + window), seed);
        scheduler.expect_later_jobs();
        if farm.has_mixed_sizes {
            scheduler.expect_mixed_sizes();
        }
        let hours = SlotHours { slots: slots.into(), ..SlotHours::default() };
        Self {
            scheduler,
            began,
            last_turn: began,
            result: JobResult { hours, ..Default::default() },
            ..Self::default()
        }
    }

    /// Accounts for the time since its last turn.
    pub fn take_turn(&mut self, do_cases_wait: bool, farm: &Simulation, now: Timestamp) {
        let span = hours(now - std::mem::replace(&mut self.last_turn, now));
        if do_cases_wait && !self.scheduler.has_refused() {
            let (fullness, all) = (&mut self.result.fullness, farm.jobs.host().room().amounts());
            fullness.hours += span;
            for ((sum, held), all) in fullness.held.iter_mut().zip(self.held).zip(all) {
                *sum += span * held as f64 / all.max(1) as f64;
            }
        }
    }

    pub fn start(&mut self, case: CaseId, farm: &Simulation, now: Timestamp) {
        self.running.insert((now + farm.cases[case.0 as usize].runtime, case), now);
        self.held.iter_mut().zip(farm.room_of(case).amounts()).for_each(|(sum, it)| *sum += it);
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
            let (runtime, room) = (now - start, farm.room_of(case));
            self.held.iter_mut().zip(room.amounts()).for_each(|(sum, it)| *sum -= it);
            self.scheduler.handle(Event::Ended { case, outcome, runtime }, now);
            if outcome == Outcome::Succeeded {
                self.result.hours.useful += hours(runtime) * f64::from(room.cpus);
                farm.succeed(case);
            } else {
                self.result.hours.killed += hours(runtime) * f64::from(room.cpus);
                farm.interrupt(case, runtime);
                self.cut_off.push(case);
            }
        }
    }
}
