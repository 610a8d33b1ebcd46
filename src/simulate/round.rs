//! Plays one round of a [`Simulation`]. Its jobs start one after another, and share a list.
//!
//! This module carries out each scheduler's actions on a virtual clock, as `executor` does for a
//! real job. The decisions are made by `schedule`, and the list's order by `prepare::order`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::list::{ListAccess, SimulatedList};
use super::{JobResult, JobShape, Simulation, SlotHours};
use crate::case::{CaseId, Outcome, Stop};
use crate::executor;
use crate::schedule::{
    Action, ClaimRange, Demand, Event, HolderWait, Host, ListLayout, RuntimeStats, Scheduler,
};
use crate::store::stats::MOST_READS;
use crate::time::Timestamp;

/// Jobs start within this share of the time limit.
const STAGGER: f64 = 0.1;

#[derive(Default)]
struct SimulatedJob {
    scheduler: Scheduler,
    began: Timestamp,
    /// The start of each running case, in the order of their ends.
    running: BTreeMap<(Timestamp, CaseId), Timestamp>,
    has_halted: bool,
    /// Whether it has cases that it may yet hand back.
    is_holding: bool,
    holder_wait: HolderWait,
    /// The indices of the ranges in which nothing fits.
    passed: BTreeSet<usize>,
    published: RuntimeStats,
    result: JobResult,
}

pub struct SimulatedRound<'s, 'a> {
    farm: &'s mut Simulation<'a>,
    list: SimulatedList,
    place_of: HashMap<CaseId, u64>,
    /// What the earlier rounds measured.
    earlier: RuntimeStats,
    jobs: Vec<SimulatedJob>,
}

impl<'s, 'a> SimulatedRound<'s, 'a> {
    pub fn new(farm: &'s mut Simulation<'a>) -> Self {
        let order = farm.order();
        let entries = Vec::from_iter(order.indices().map(|index| farm.entry(index)));
        let count = farm.jobs.count.min(entries.len().div_ceil(farm.jobs.slots as usize));
        let layout = ListLayout { sections: order.sections().ranges().into(), jobs: count as u64 };
        let ranges = layout.ranges().map(ClaimRange::of).collect();
        let place_of = entries.iter().map(|entry| entry.case).zip(0..).collect();
        let earlier = farm.stats(&entries);
        let jobs = (0..count).map(|_| SimulatedJob::new(farm)).collect();
        Self { farm, list: SimulatedList { entries, layout, ranges }, place_of, earlier, jobs }
    }

    pub fn play(mut self) -> Vec<JobResult> {
        let mut agenda = BTreeSet::from_iter(self.jobs.iter().map(|job| job.began).zip(0..));
        while let Some((now, number)) = agenda.pop_first() {
            agenda.extend(self.turn(number, now).map(|next| (next, number)));
        }
        self.jobs.into_iter().map(|job| job.result).collect()
    }

    /// Does all that is due in one job. Returns when more will be due, or `None` if the job has ended.
    fn turn(&mut self, number: usize, now: Timestamp) -> Option<Timestamp> {
        let job = &mut self.jobs[number];
        let deadline = job.began + self.farm.jobs.window;
        job.end_cases(Outcome::Succeeded, self.farm, now);
        if now >= deadline {
            job.halt(Stop::TimeLimit, self.farm, now);
        }
        while let Some(action) = self.jobs[number].scheduler.next(now) {
            let job = &mut self.jobs[number];
            match action {
                Action::Claim(demand) => self.claim(number, demand, now),
                Action::Describe(case) => {
                    let entry = &self.list.entries[self.place_of[&case] as usize];
                    job.scheduler.admit(entry.forecast_input(), now);
                }
                Action::Start { case, .. } => {
                    job.running.insert((now + self.farm.cases[case.0 as usize].runtime, case), now);
                }
                Action::Settle { .. } => {}
                Action::Release(cases) => {
                    job.is_holding = false;
                    let places = Vec::from_iter(cases.iter().map(|case| self.place_of[case]));
                    self.list
                        .ranges
                        .extend((!cases.is_empty()).then(|| ClaimRange::holding(places)));
                }
                Action::ExchangeStats => self.exchange_stats(number, now),
                Action::Halt(stop) => job.halt(stop, self.farm, now),
                Action::Finish(_) => {
                    job.published = job.scheduler.stats(now);
                    (job.is_holding, job.result.ended) = (false, now);
                    job.result.hours.held = job.result.hours.slots * hours(now - job.began);
                    return None;
                }
            }
        }
        let job = &self.jobs[number];
        let next_end = job.running.keys().next().map(|(end, _)| *end);
        [next_end, job.scheduler.wake_at(), Some(deadline)].into_iter().flatten().min()
    }

    fn claim(&mut self, number: usize, demand: Demand, now: Timestamp) {
        self.jobs[number].is_holding = false;
        let has_holders = self.jobs.iter().any(|job| job.is_holding);
        let (list, rng, job) = (&mut self.list, &mut self.farm.rng, &mut self.jobs[number]);
        let list =
            &mut ListAccess { list, rng, passed: &mut job.passed, refusal: None, current: 0 };
        let claimed = executor::claim(list, job.scheduler.cutoff(), demand, || now);
        let mut event = claimed.expect("memory can be read");
        if let Event::Offered(_) = event {
            (job.is_holding, job.holder_wait) = (true, HolderWait::default());
        } else if let (is_over, Event::NothingYet) = (job.holder_wait.is_over(now), &event) {
            job.result.ran_out_of_work = true;
            event = if is_over || !has_holders { Event::NothingLeft } else { event };
        }
        job.scheduler.handle(event, now);
    }

    fn exchange_stats(&mut self, number: usize, now: Timestamp) {
        self.jobs[number].published = self.jobs[number].scheduler.stats(now);
        let others = (0..self.jobs.len()).filter(|at| *at != number && self.jobs[*at].began <= now);
        let heard = self.farm.rng.choose_multiple(others, MOST_READS - 1);
        let heard = heard.into_iter().map(|other| &self.jobs[other].published);
        let heard = heard.fold(self.earlier.clone(), RuntimeStats::merged);
        self.jobs[number].scheduler.handle(Event::Learned(heard), now);
    }
}

impl SimulatedJob {
    fn new(farm: &mut Simulation) -> Self {
        let JobShape { slots, window, .. } = farm.jobs;
        let began = Timestamp::default() + window.mul_f64(STAGGER * farm.rng.f64());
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

    fn halt(&mut self, stop: Stop, farm: &mut Simulation, now: Timestamp) {
        if !std::mem::replace(&mut self.has_halted, true) {
            self.scheduler.handle(Event::Stop(stop), now);
        }
        self.end_cases(Outcome::Interrupted, farm, now);
    }

    /// Ends the cases that have succeeded by now, or interrupts all.
    fn end_cases(&mut self, outcome: Outcome, farm: &mut Simulation, now: Timestamp) {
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
            }
        }
    }
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}
