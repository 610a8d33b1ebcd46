//! Plays one round of a [`Simulation`]. Its jobs start one after another, and share a list.
//!
//! This module carries out each scheduler's actions on a virtual clock, as `executor` does for a
//! real job, and releases and prunes jobs as Slurm and the workers do. The decisions are made by
//! `schedule`, and the list's order by `prepare::order`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::job::SimulatedJob;
use super::list::{ListAccess, SimulatedList};
use super::{JobResult, JobShape, Simulation};
use crate::case::{Outcome, Stop};
use crate::executor;
use crate::schedule::rolling::{self, Backlog};
use crate::schedule::{Action, Demand, Event, HolderWait, ListLayout, Rule, RuntimeStats};
use crate::store::stats::MOST_READS;
use crate::time::Timestamp;

pub struct SimulatedRound<'s, 'a> {
    farm: &'s mut Simulation<'a>,
    list: SimulatedList,
    /// What the earlier rounds measured.
    earlier: RuntimeStats,
    /// The jobs that have been released to wait for the cluster, including those since pruned.
    jobs: Vec<SimulatedJob>,
    /// When each job that runs, or waits for the cluster, next has something to do.
    agenda: BTreeSet<(Timestamp, usize)>,
    /// The most jobs that may be on the agenda.
    throttle: usize,
    /// How many more jobs wait for a place on it.
    held_back: usize,
}

impl<'s, 'a> SimulatedRound<'s, 'a> {
    pub fn new(farm: &'s mut Simulation<'a>) -> Self {
        let (order, JobShape { count, slots, window, .. }) = (farm.order(), farm.jobs);
        let entries = Vec::from_iter(order.indices().map(|index| farm.entry(index)));
        let fitting =
            |index: usize| farm.jobs.host().room().times(farm.cases[index].request.into());
        let slots = order.indices().map(fitting).fold(slots, u32::min).max(1);
        let throttle = count.min(entries.len().div_ceil(slots as usize));
        let (sections, jobs) = (order.sections().ranges().into(), throttle as u64);
        let earlier = farm.stats(&entries);
        let backlog = Backlog {
            cases: entries.len() as u64,
            slots: slots.into(),
            mean: (earlier.finished.count() > 0).then(|| earlier.finished.mean()),
            window: Some(window),
        };
        let successors = if farm.is_rolling { rolling::successors(jobs, Some(backlog)) } else { 0 };
        let are_cut_off_first = farm.rule == Rule::Auto;
        let list = SimulatedList::new(entries, ListLayout { sections, jobs, are_cut_off_first });
        let held_back = throttle + successors as usize;
        Self { farm, list, earlier, jobs: Vec::new(), agenda: BTreeSet::new(), throttle, held_back }
    }

    /// Plays the round from the time of its submit, and returns the jobs that started.
    pub fn play(mut self, submitted: Timestamp) -> Vec<JobResult> {
        self.release(submitted);
        while let Some((now, number)) = self.agenda.pop_first() {
            let next = self.turn(number, now);
            self.agenda.extend(next.map(|next| (next, number)));
            if self.farm.queue.is_some() && self.list.is_spent() && !self.has_holders() {
                self.prune();
            }
            self.release(now);
        }
        self.jobs.into_iter().filter(|job| job.has_begun).map(|job| job.result).collect()
    }

    /// Lets jobs begin their wait for the cluster, as far as the throttle allows.
    fn release(&mut self, now: Timestamp) {
        while self.held_back > 0 && self.agenda.len() < self.throttle {
            let began = now + self.farm.draw_wait();
            self.held_back -= 1;
            self.agenda.insert((began, self.jobs.len()));
            self.jobs.push(SimulatedJob::new(self.farm, began));
        }
    }

    /// Cancels the waiting jobs. If jobs roll, it holds back a spare for each that is still busy.
    fn prune(&mut self) {
        let released = self.agenda.len();
        self.agenda.retain(|(_, number)| self.jobs[*number].has_begun);
        self.held_back += released - self.agenda.len();
        let busy = self.agenda.iter().filter(|(_, at)| !self.jobs[*at].running.is_empty()).count();
        self.throttle = if self.farm.is_rolling { busy } else { 0 };
        self.held_back = self.held_back.min(self.throttle);
    }

    fn has_holders(&self) -> bool {
        self.agenda.iter().any(|(_, number)| self.jobs[*number].is_holding)
    }

    /// Does all that is due in one job. Returns when more will be due, or `None` if the job has ended.
    fn turn(&mut self, number: usize, now: Timestamp) -> Option<Timestamp> {
        let job = &mut self.jobs[number];
        job.has_begun = true;
        job.take_turn(!self.list.is_spent(), self.farm, now);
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
                    job.scheduler.admit(self.list.entry_of(case).forecast_input(), now);
                }
                Action::Start { case, .. } => job.start(case, self.farm, now),
                Action::Settle { .. } => {}
                Action::Release(cases) => {
                    job.is_holding = false;
                    self.list.hand_back(&cases);
                }
                Action::ExchangeStats => self.exchange_stats(number, now),
                Action::Halt(stop) => job.halt(stop, self.farm, now),
                Action::Finish(_) => {
                    job.finish(now);
                    self.hand_on_cut_off(number);
                    return None;
                }
            }
        }
        let job = &self.jobs[number];
        let next_end = job.running.keys().next().map(|(end, _)| *end);
        [next_end, job.scheduler.wake_at(), Some(deadline)].into_iter().flatten().min()
    }

    /// Offers the cases that a rolling job has cut off to the others, unless they were set aside.
    fn hand_on_cut_off(&mut self, number: usize) {
        if self.farm.is_rolling {
            let indices = self.jobs[number].cut_off.iter().map(|case| case.0 as usize);
            let left = indices.filter(|index| self.farm.left[*index].is_some());
            let mut entries = Vec::from_iter(left.map(|index| self.farm.entry(index)));
            entries.sort_by_key(|entry| Reverse(entry.ran_for));
            self.list.offer_cut_off(entries);
        }
    }

    fn claim(&mut self, number: usize, demand: Demand, now: Timestamp) {
        self.jobs[number].is_holding = demand.is_adding;
        let (has_holders, cases) = (self.has_holders(), self.farm.cases);
        let (list, rng, job) = (&mut self.list, &mut self.farm.rng, &mut self.jobs[number]);
        let list = &mut ListAccess {
            list,
            cases,
            rng,
            passed: &mut job.passed,
            refusal: None,
            current: 0,
        };
        let claimed = executor::claim(list, job.scheduler.cutoff(), demand, || now);
        let mut event = claimed.expect("memory can be read");
        if let Event::Offered(_) = event {
            (job.is_holding, job.holder_wait) = (true, HolderWait::default());
        } else if demand.is_adding {
            event = Event::NothingYet;
        } else if let (is_over, Event::NothingYet) = (job.holder_wait.is_over(now), &event) {
            job.result.ran_out_of_work = true;
            event = if is_over || !has_holders { Event::NothingLeft } else { event };
        }
        job.scheduler.handle(event, now);
    }

    fn exchange_stats(&mut self, number: usize, now: Timestamp) {
        self.jobs[number].published = self.jobs[number].scheduler.stats(now);
        let others = (0..self.jobs.len()).filter(|at| *at != number && self.jobs[*at].has_begun);
        let heard = self.farm.rng.choose_multiple(others, MOST_READS - 1);
        let heard = heard.into_iter().map(|other| &self.jobs[other].published);
        let heard = heard.fold(self.earlier.clone(), RuntimeStats::merged);
        self.jobs[number].scheduler.handle(Event::Learned(heard), now);
    }
}
