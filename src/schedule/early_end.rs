//! Ends a job of several slots before its deadline, if that is when it wastes least.
//!
//! When a job ends, each slot has wasted the time since it last finished a case, whether it was idle
//! or its next case is killed. That waste is small just after many long cases have ended together.
//! So a job that leaves work for another anyway reviews, again and again, what it would waste by
//! ending at each moment from now to its deadline. It ends when no later moment is better.

use std::time::Duration;

use super::cutoff::{Cutoff, NEARLY_ALL};
use super::forecast::Forecast;
use super::{Action, Scheduler};
use crate::case::Stop;
use crate::time::Timestamp;

/// A job's place in the queue counts as this share of its time, wasted. Without it, a job would end
/// for the slightest gain.
const PLACE_IN_QUEUE: f64 = 0.05;
/// How many reviews a job would make in its life at the pace that it keeps near its best end, and at
/// the pace that it keeps far from it.
const MOST_REVIEWS: u32 = 500;
const FEWEST_REVIEWS: u32 = 50;
/// The work that is left is judged only once so many cases have finished, since a table's first
/// cases are often its longest.
const RUNTIMES_TO_JUDGE: u64 = 100;
/// A review divides the time that is left into so many steps.
const STEPS: usize = 128;

/// A value for now, and for the end of each step.
type ByStep = [f64; STEPS + 1];

impl Scheduler {
    /// Says that more jobs will come for as long as cases are left, as under `-auto`. The job may then
    /// end while it could still start cases.
    pub fn expect_later_jobs(&mut self) {
        (self.has_later_jobs, self.review_at) = (true, Some(self.cutoff.began));
    }

    /// Halts the job if a review is due, and finds that now is the best moment.
    pub(super) fn review(&mut self, now: Timestamp) -> Option<Action> {
        self.review_at.take_if(|at| now >= *at)?;
        let is_halting = self.stop.as_ref().is_some_and(|it| !matches!(it, Stop::Cutoff { .. }));
        if is_halting || !self.cutoff.may_end_early() {
            return None;
        }
        let (soon, late) =
            (self.cutoff.part_of_job(MOST_REVIEWS)?, self.cutoff.part_of_job(FEWEST_REVIEWS)?);
        let wait = self.best_wait(now);
        if wait != Some(Duration::ZERO) || !self.end_time.is_sure(now) {
            // Forecasts are vaguer the further they look, so the job looks again well before then.
            self.review_at = Some(now + (wait.unwrap_or_default() / 4).clamp(soon, late));
            return None;
        }
        let stop = Stop::Released { running: self.running.len() as u32 };
        self.stop = Some(stop.clone());
        Some(Action::Halt(stop))
    }

    /// Returns how long the job had best go on, or `None` if ending it is out of the question.
    fn best_wait(&mut self, now: Timestamp) -> Option<Duration> {
        self.cutoff.forecaster.revise(now);
        let is_refilled = self.refusal.is_none();
        let is_in_question = match is_refilled {
            // A job that can tell short cases from long ones fills its last stretch with them.
            true => {
                self.has_later_jobs
                    && !self.cutoff.tells_lines_apart()
                    && self.cutoff.leaves_work(now)
            }
            false => self.hosts.free_slots() > 0,
        };
        // Cases that began while all seemed short have no forecast.
        let are_all_known = self.cutoff.forecaster.running().count() == self.running.len();
        if !is_in_question || !are_all_known {
            return None;
        }
        self.cutoff.least_wasteful_wait(is_refilled, now)
    }
}

impl Cutoff {
    /// Whether the cases on offer are more than the round's jobs can start in the time that this one
    /// has left.
    fn leaves_work(&self, now: Timestamp) -> bool {
        let is_known = self.forecaster.runtimes().count() >= RUNTIMES_TO_JUDGE;
        let forecast = self.forecaster.forecast_any().filter(|_| is_known);
        self.deadline.zip(forecast).is_some_and(|(deadline, forecast)| {
            let work = self.cases_for_each_job as f64 * forecast.mean().as_secs_f64();
            work > self.slots as f64 * (deadline - now).as_secs_f64()
        })
    }

    /// Returns the wait after which the smallest share of the job is wasted. If `is_refilled`, a slot
    /// starts another case when it gets free. Otherwise it stays idle.
    fn least_wasteful_wait(&self, is_refilled: bool, now: Timestamp) -> Option<Duration> {
        let deadline = self.deadline.filter(|at| now < *at && self.forecaster.has_long_cases())?;
        let (window, step) = (deadline - self.began, (deadline - now).as_secs_f64() / STEPS as f64);
        let Load { mut slots, mut work, mut freed, saved } = self.running_by_step(step, now)?;
        let (all_slots, once_free) = match is_refilled {
            // Slots that are free now have no room for a case, however long the job goes on.
            true => (slots, waste_once_free(&self.forecaster.forecast_any()?, step)),
            false => (self.slots as f64, std::array::from_fn(|at| at as f64 * step)),
        };
        freed[0] = all_slots - slots;

        let place = PLACE_IN_QUEUE * window.as_secs_f64();
        let shares: ByStep = std::array::from_fn(|at| {
            if at > 0 {
                (slots, work) = (slots - freed[at], work - saved[at]);
            }
            let wait = at as f64 * step;
            let of_freed: f64 = (0..=at).map(|then| freed[then] * once_free[at - then]).sum();
            let waste = (work + slots * wait + of_freed) / all_slots;
            (waste + place) / ((now - self.began).as_secs_f64() + wait + place)
        });
        // A case that has run since the job began would get no more time in another.
        let early = deadline - window.mul_f64(NEARLY_ALL);
        let first = usize::from(self.forecaster.running().any(|case| case.since <= early));
        let best = (first..=STEPS).min_by(|a, b| shares[*a].total_cmp(&shares[*b]))?;
        Some(Duration::from_secs_f64(best as f64 * step))
    }

    /// Forecasts in which step each running case ends. Returns `None` if there is none.
    fn running_by_step(&self, step: f64, now: Timestamp) -> Option<Load> {
        let none = [0.0; STEPS + 1];
        let mut all = Load { slots: 0.0, work: 0.0, freed: none, saved: none };
        for case in self.forecaster.running() {
            let (slots, age) = (f64::from(case.slots), (now - case.since).as_secs_f64());
            (all.slots, all.work) = (all.slots + slots, all.work + slots * age);
            let forecast = self.forecaster.forecast_running(case, now)?;
            let each = slots / forecast.seconds().len() as f64;
            let longest = case.promise.map_or(f64::MAX, |promise| promise.as_secs_f64());
            let step_of = |seconds: f64| ((seconds.min(longest) - age) / step).ceil().max(1.0);
            for at in forecast.seconds().map(step_of).take_while(|at| *at <= STEPS as f64) {
                all.freed[at as usize] += each;
                all.saved[at as usize] += each * age;
            }
        }
        (all.slots > 0.0).then_some(all)
    }
}

/// A job's running cases, added up.
struct Load {
    slots: f64,
    /// The slot-seconds that they have had so far.
    work: f64,
    /// The parts of `slots` and of `work` whose cases are expected to end in each step.
    freed: ByStep,
    saved: ByStep,
}

/// Returns the seconds that a slot can expect to waste if it gets free so many steps before the job
/// ends, and then runs one case with this forecast after another.
fn waste_once_free(forecast: &Forecast, step: f64) -> ByStep {
    // A runtime counts in part for the step on either side, so that short cases do not vanish.
    let (mut chances, each) = ([0.0; STEPS + 1], 1.0 / forecast.seconds().len() as f64);
    for steps in forecast.seconds().map(|it| it / step).take_while(|it| *it < STEPS as f64) {
        chances[steps as usize] += each * (1.0 - steps.fract());
        chances[steps as usize + 1] += each * steps.fract();
    }
    // The first case is either killed, which wastes all the time, or frees the slot again. One
    // that takes no step leaves the slot as it was, so only the others count.
    let chance_of_step = (1.0 - chances[0]).max(f64::MIN_POSITIVE);
    let (mut waste, mut chance_of_kill) = ([0.0; STEPS + 1], chance_of_step);
    for left in 1..=STEPS {
        chance_of_kill -= chances[left];
        let later: f64 = (1..=left).map(|took| chances[took] * waste[left - took]).sum();
        waste[left] = (chance_of_kill * left as f64 * step + later) / chance_of_step;
    }
    waste
}
