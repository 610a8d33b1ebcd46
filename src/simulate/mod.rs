//! Plays whole farms on a virtual clock for `farm simulate`, through the real scheduler and claims.
//!
//! A [`Simulation`] plays one [`round`] after another, on a user's table or one of the [`scenarios`].
//! Its jobs may wait in a [`queue`], and may roll, which a [`comparison`] sets against closed rounds.
//! A job decides as under `-auto`, and knows only what a real one would: its own attempts, what it
//! hears from other jobs, and the summary of earlier rounds. Faults are left to the tests in `chaos`.
//! [`perfect`] says what a scheduler that knew every runtime would waste.

mod comparison;
mod job;
mod list;
pub mod mixes;
mod perfect;
mod queue;
mod round;
pub mod scenarios;
#[cfg(test)]
mod solvers;
#[cfg(test)]
mod tests;

use std::iter::Sum;
use std::time::Duration;

use fastrand::Rng;

pub use self::comparison::{Comparison, Cost};
pub use self::perfect::with_perfect_knowledge;
pub use self::queue::Queue;
use self::round::SimulatedRound;
use crate::case::CaseId;
use crate::prepare::order::Order;
use crate::request::{OwnRequest, Request, Room};
use crate::schedule::{History, Host, ListEntry, Rule, RuntimeStats, had_whole_job};
use crate::time::Timestamp;

/// The cutoff that META-Farm applies.
pub const META: Rule = Rule::Quantile(0.875);
/// Without a queue, a round's jobs start within this share of the time limit.
const STAGGER: f64 = 0.1;

/// A case, with the runtime that it will have. Its id is its index in the table.
#[derive(Clone)]
pub struct SimulatedCase {
    pub line: String,
    pub runtime: Duration,
    pub request: Request,
}

impl SimulatedCase {
    pub fn new(line: String, runtime: Duration) -> Self {
        Self { request: OwnRequest::of(&line).over(Request::ONE_CPU), line, runtime }
    }
}

/// The size of the jobs, and how many may run at once.
#[derive(Clone, Copy)]
pub struct JobShape {
    pub count: usize,
    /// Its CPUs, each of which is a slot for a case without a request.
    pub slots: u32,
    /// In megabytes.
    pub memory: u32,
    pub gpus: u32,
    /// The time that each has for cases.
    pub window: Duration,
}

impl JobShape {
    /// Jobs of which only the CPUs count.
    pub const fn new(count: usize, slots: u32, window: Duration) -> Self {
        Self { count, slots, memory: u32::MAX, gpus: 0, window }
    }

    pub fn host(&self) -> Host {
        Host { memory: self.memory, gpus: self.gpus, ..Host::with_slots(self.slots) }
    }
}

/// How some jobs spent their time. The hours are summed over their slots.
#[derive(Debug, Default, Clone, Copy)]
pub struct SlotHours {
    pub slots: f64,
    /// The hours of the attempts that succeeded.
    pub useful: f64,
    /// The hours of the attempts that the end of a job cut off.
    pub killed: f64,
    /// All the hours for which the slots were held.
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

#[derive(Default)]
pub struct JobResult {
    pub hours: SlotHours,
    /// Whether the list ran out before the job did, so that the job says little about a cutoff.
    pub ran_out_of_work: bool,
    pub ended: Timestamp,
    pub fullness: Fullness,
}

/// How full some jobs were while they could have started cases that were waiting.
#[derive(Debug, Default, Clone, Copy)]
pub struct Fullness {
    hours: f64,
    /// The hours for which the CPUs, the memory and the GPUs were held, each as a share of a job's.
    held: [f64; 3],
}

impl Fullness {
    /// The shares of the CPUs, the memory and the GPUs that cases held.
    pub fn shares(all: impl Iterator<Item = Self>) -> [f64; 3] {
        let all = Vec::from_iter(all);
        let hours = all.iter().map(|it| it.hours).sum::<f64>().max(f64::MIN_POSITIVE);
        std::array::from_fn(|kind| all.iter().map(|it| it.held[kind]).sum::<f64>() / hours)
    }
}

/// One farm, from its first round to its last.
pub struct Simulation<'a> {
    cases: &'a [SimulatedCase],
    jobs: JobShape,
    rule: Rule,
    queue: Option<Queue>,
    /// Whether a job has successors, and hands on the cases that it cuts off.
    is_rolling: bool,
    has_mixed_sizes: bool,
    rng: Rng,
    history: History,
    /// For each case, its longest interrupted attempt. `None` once it has succeeded or been set
    /// aside.
    left: Vec<Option<Duration>>,
    /// The cases that were too long for a job. Forecasts still learn from them.
    set_aside: Vec<ListEntry>,
}

impl<'a> Simulation<'a> {
    pub fn new(cases: &'a [SimulatedCase], jobs: JobShape, rule: Rule, seed: u64) -> Self {
        let (rng, left) = (Rng::with_seed(seed), vec![Some(Duration::ZERO); cases.len()]);
        let (history, set_aside) = Default::default();
        let has_mixed_sizes = cases.iter().any(|it| Room::from(it.request) != jobs.host().slot());
        Self {
            cases,
            jobs,
            rule,
            queue: None,
            is_rolling: false,
            has_mixed_sizes,
            rng,
            history,
            left,
            set_aside,
        }
    }

    /// Lets every job wait in `queue`. Nothing takes an ended job's place before the next round.
    pub fn in_rounds(self, queue: Queue) -> Self {
        Self { queue: Some(queue), ..self }
    }

    /// Lets every job wait in `queue`, and a successor take its place when it ends, as under `-auto`.
    pub fn rolling(self, queue: Queue) -> Self {
        Self { is_rolling: true, ..self.in_rounds(queue) }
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

    /// Plays round after round, and returns the jobs of each.
    pub fn play(mut self) -> Vec<Vec<JobResult>> {
        let (mut rounds, mut submitted) = (Vec::new(), Timestamp::default());
        while self.left.iter().any(Option::is_some) {
            let jobs = SimulatedRound::new(&mut self).play(submitted);
            // The follow-up job waits in the queue too.
            let wait = self.queue.map(|queue| queue.draw_wait(&mut self.rng)).unwrap_or_default();
            submitted = jobs.iter().map(|job| job.ended).fold(submitted, Ord::max) + wait;
            rounds.push(jobs);
        }
        rounds
    }

    fn room_of(&self, case: CaseId) -> Room {
        self.cases[case.0 as usize].request.into()
    }

    fn draw_wait(&mut self) -> Duration {
        match self.queue {
            Some(queue) => queue.draw_wait(&mut self.rng),
            None => self.jobs.window.mul_f64(STAGGER * self.rng.f64()),
        }
    }

    fn entry(&self, index: usize) -> ListEntry {
        let SimulatedCase { line, request, .. } = &self.cases[index];
        let (ran_for, promise) = (self.left[index].unwrap_or_default(), request.promise);
        ListEntry { ran_for, promise, ..ListEntry::new(CaseId(index as u64), line.clone()) }
    }

    /// Returns the order of the next round's list.
    fn order(&self) -> Order {
        let ran_for = |index: usize| self.left[index].unwrap_or_default();
        let left = (0..self.cases.len() as u32).filter(|at| self.left[*at as usize].is_some());
        let (never_tried, interrupted) = left.partition(|at| ran_for(*at as usize).is_zero());
        let head_start =
            |index| if self.rule == Rule::Auto { ran_for(index) } else { Duration::ZERO };
        Order::new(never_tried, interrupted, head_start)
    }

    /// Returns what the rounds so far tell the jobs of the round that has this list.
    fn stats(&self, list: &[ListEntry]) -> RuntimeStats {
        let cut_off = list.iter().filter(|entry| !entry.ran_for.is_zero()).chain(&self.set_aside);
        let lines = self.history.sampled().map(|case| (case, &*self.cases[case.0 as usize].line));
        self.history
            .stats(&lines.collect(), &Vec::from_iter(cut_off.map(ListEntry::forecast_input)))
    }

    fn interrupt(&mut self, case: CaseId, runtime: Duration) {
        let index = case.0 as usize;
        self.left[index] = self.left[index].map(|ran_for| ran_for.max(runtime));
        if had_whole_job(runtime, self.jobs.window) {
            self.set_aside.push(self.entry(index));
            self.left[index] = None;
        }
    }

    fn succeed(&mut self, case: CaseId) {
        self.history.record(case, self.cases[case.0 as usize].runtime);
        self.left[case.0 as usize] = None;
    }
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}
