//! One simulated round: its jobs start one after another, and share a list.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{JobResult, Simulation, SlotHours};
use crate::case::{CaseId, Outcome, Stop};
use crate::request::Request;
use crate::schedule::{
    Action, Choice, ClaimRange, Clues, Cutoff, Demand, Event, ForecastInput, HOLDER_PATIENCE, Host,
    ListEntry, NEARLY_ALL, Policy, RuntimeStats, Scheduler, Ticket, Urgency,
};
use crate::store::claims::ListLayout;
use crate::store::stats::MOST_READS;
use crate::time::Timestamp;

/// Jobs start within this share of the time limit.
const STAGGER: f64 = 0.1;

struct Job {
    scheduler: Scheduler,
    began: Timestamp,
    /// By their ends, with their starts.
    running: BTreeMap<(Timestamp, CaseId), Timestamp>,
    has_halted: bool,
    /// Whether it has cases that it may yet hand back.
    is_holding: bool,
    /// Since when it has found nothing but other jobs that are holding cases.
    unsure_since: Option<Timestamp>,
    /// The shelves on which nothing fits.
    passed: BTreeSet<usize>,
    published: RuntimeStats,
    played: JobResult,
}

struct List {
    cases: Vec<ListEntry>,
    place_of: BTreeMap<CaseId, u64>,
}

impl Clues for List {
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        self.cases[self.place_of[&case] as usize].forecast_input()
    }
}

pub struct Round<'f, 'a> {
    farm: &'f mut Simulation<'a>,
    list: List,
    layout: ListLayout,
    shelves: Vec<ClaimRange>,
    earlier: RuntimeStats,
    jobs: Vec<Job>,
    offered: u64,
}

impl<'f, 'a> Round<'f, 'a> {
    pub fn new(farm: &'f mut Simulation<'a>) -> Self {
        let sections = farm.sections();
        let (second_section, cases) = (sections[0].len() as u64, sections.concat());
        let count = farm.jobs.count.min(cases.len().div_ceil(farm.jobs.slots as usize));
        let sections = vec![0..second_section, second_section..cases.len() as u64];
        let layout = ListLayout { sections, jobs: count as u64 };
        let shelves = layout.ranges().map(ClaimRange::of).collect();
        let cut_off = cases.iter().filter(|case| !case.ran_for.is_zero());
        let cut_off = cut_off.chain(&farm.set_aside).map(ListEntry::forecast_input);
        let earlier = farm.history.stats(|case| Some(&farm.cases[case.0 as usize].line), cut_off);
        let jobs = (0..count).map(|_| Job::new(farm)).collect();
        let list =
            List { place_of: cases.iter().map(|listed| listed.case).zip(0..).collect(), cases };
        Self { farm, list, layout, shelves, earlier, jobs, offered: 0 }
    }

    pub fn play(mut self) -> Vec<JobResult> {
        let mut agenda = BTreeSet::from_iter(self.jobs.iter().map(|job| job.began).zip(0..));
        while let Some((now, number)) = agenda.pop_first() {
            agenda.extend(self.turn(number, now).map(|next| (next, number)));
        }
        self.jobs.into_iter().map(|job| job.played).collect()
    }

    /// Does all that is due in one job, and says when more will be.
    fn turn(&mut self, number: usize, now: Timestamp) -> Option<Timestamp> {
        let deadline = self.jobs[number].began + self.farm.jobs.window;
        while let Some(first) =
            self.jobs[number].running.first_entry().filter(|first| first.key().0 <= now)
        {
            let ((_, case), start) = first.remove_entry();
            self.end(number, (case, now - start), Outcome::Succeeded, now);
        }
        if now >= deadline {
            self.halt(number, Stop::TimeLimit, now);
        }
        while let Some(action) = self.jobs[number].scheduler.next(&self.list, now) {
            match action {
                Action::Claim(want) => {
                    let event = self.claim(number, want, now);
                    let job = &mut self.jobs[number];
                    job.is_holding = matches!(event, Event::Offered(_));
                    job.scheduler.handle(event, now);
                }
                Action::Start { case, .. } => {
                    let end = now + self.farm.cases[case.0 as usize].runtime;
                    self.jobs[number].running.insert((end, case), now);
                }
                Action::Settle { .. } => {}
                Action::Release(cases) => {
                    self.jobs[number].is_holding = false;
                    let places = Vec::from_iter(cases.iter().map(|case| self.list.place_of[case]));
                    self.shelves.extend((!places.is_empty()).then(|| ClaimRange::holding(places)));
                }
                Action::ExchangeStats => self.trade(number, now),
                Action::Halt(stop) => self.halt(number, stop, now),
                Action::Finish(_) => {
                    let job = &mut self.jobs[number];
                    job.published = job.scheduler.stats(now);
                    (job.is_holding, job.played.ended) = (false, now);
                    job.played.hours.held = job.played.hours.slots * hours(now - job.began);
                    return None;
                }
            }
        }
        let job = &self.jobs[number];
        let next_end = job.running.keys().next().map(|(end, _)| *end);
        [next_end, job.scheduler.wake_at(), Some(deadline)].into_iter().flatten().min()
    }

    fn claim(&mut self, number: usize, want: Demand, now: Timestamp) -> Event {
        self.jobs[number].is_holding = false;
        let has_holders = self.jobs.iter().any(|job| job.is_holding);
        let on_offer = self.shelves.iter().map(ClaimRange::len).sum();
        let (job, mut refusal) = (&mut self.jobs[number], None);
        let unsure_since = job.unsure_since.take().unwrap_or(now);
        let read = |places: &[u64]| {
            Ok(places.iter().map(|at| self.list.cases[*at as usize].clone()).collect())
        };
        loop {
            let is_open = |at: &usize| !self.shelves[*at].is_empty() && !job.passed.contains(at);
            let mut open = Vec::from_iter((0..self.shelves.len()).filter(is_open));
            self.farm.rng.shuffle(&mut open);
            let is_later =
                |at: &usize| self.shelves[*at].positions.start >= self.layout.sections[1].start;
            let Some(at) = open.into_iter().min_by_key(is_later) else {
                job.played.ran_out_of_time &= refusal.is_some();
                job.unsure_since = Some(unsure_since);
                return match refusal {
                    Some(refusal) => Event::NothingFits(refusal),
                    None if has_holders && now - unsure_since < HOLDER_PATIENCE => {
                        Event::NothingYet
                    }
                    None => Event::NothingLeft,
                };
            };
            let shelf = &mut self.shelves[at];
            let want =
                self.layout.fair_share(want, shelf, at >= self.layout.ranges().count(), on_offer);
            match job
                .scheduler
                .cutoff()
                .choose(shelf, want, &read, now)
                .expect("memory can be read")
            {
                Choice::Take(end, count) => {
                    let tickets = shelf.places(end, count).into_iter().map(|place| {
                        self.offered += 1;
                        let (rank, case) =
                            (Urgency::by_place(self.offered), self.list.cases[place as usize].case);
                        Ticket {
                            urgency: rank,
                            case,
                            request: Request::ONE_CPU,
                            tries: 1,
                            tests_node: false,
                            is_alone: false,
                        }
                    });
                    let tickets = tickets.collect();
                    *shelf = shelf.without(end, count);
                    return Event::Offered(tickets);
                }
                Choice::Arrange(arranged) => *shelf = arranged,
                Choice::Pass(stop) => {
                    job.passed.insert(at);
                    refusal = Some(stop);
                }
            }
        }
    }

    fn trade(&mut self, number: usize, now: Timestamp) {
        self.jobs[number].published = self.jobs[number].scheduler.stats(now);
        let others = self
            .jobs
            .iter()
            .enumerate()
            .filter(|(other, job)| *other != number && job.began <= now);
        let heard = self.farm.rng.choose_multiple(others, MOST_READS - 1);
        let heard = heard.iter().map(|(_, job)| &job.published);
        let heard = heard.fold(self.earlier.clone(), RuntimeStats::merged);
        self.jobs[number].scheduler.handle(Event::Learned(heard), now);
    }

    fn halt(&mut self, number: usize, stop: Stop, now: Timestamp) {
        let job = &mut self.jobs[number];
        if !std::mem::replace(&mut job.has_halted, true) {
            job.scheduler.handle(Event::Stop(stop), now);
        }
        for ((_, case), start) in std::mem::take(&mut job.running) {
            self.end(number, (case, now - start), Outcome::Interrupted, now);
        }
    }

    fn end(
        &mut self,
        number: usize,
        (case, runtime): (CaseId, Duration),
        outcome: Outcome,
        now: Timestamp,
    ) {
        let job = &mut self.jobs[number];
        job.scheduler.handle(Event::Ended { case, outcome, runtime }, now);
        if outcome == Outcome::Succeeded {
            job.played.hours.useful += hours(runtime);
            return self.farm.succeed(case);
        }
        job.played.hours.killed += hours(runtime);
        let is_too_long = runtime >= self.farm.jobs.window.mul_f64(NEARLY_ALL);
        if is_too_long {
            self.farm.set_aside.push(ListEntry { ran_for: runtime, ..self.farm.listed(case) });
        }
        let left = &mut self.farm.left[case.0 as usize];
        *left = left.map(|ran_for| ran_for.max(runtime)).filter(|_| !is_too_long);
    }
}

impl Job {
    fn new(farm: &mut Simulation) -> Self {
        let (slots, window) = (farm.jobs.slots, farm.jobs.window);
        let began = Timestamp::default() + window.mul_f64(STAGGER * farm.rng.f64());
        let cutoff =
            Cutoff::new(farm.rule, began, Some(began + window), slots.into(), farm.rng.u64(..));
        Self {
            scheduler: Scheduler::new(vec![Host::with_slots(slots)], cutoff, Policy::FAIR),
            began,
            running: BTreeMap::new(),
            has_halted: false,
            is_holding: false,
            unsure_since: None,
            passed: BTreeSet::new(),
            published: RuntimeStats::default(),
            played: JobResult {
                hours: SlotHours { slots: slots.into(), ..SlotHours::default() },
                ran_out_of_time: true,
                ended: began,
            },
        }
    }
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}
