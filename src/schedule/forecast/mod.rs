//! Says how long a case is likely to run, from all that the farm's jobs have seen so far.
//!
//! A [`Regression`] on the cases' lines gives each case a distribution of its own. Where lines tell
//! too little to be trusted, all get the distribution of the whole farm. Either is then cut off below
//! the time for which the case has already run. The cutoff, `farm estimate` and the advice on time
//! limits use it.

mod curve;
mod factors;
mod features;
mod history;
mod regression;
mod stats;
#[cfg(test)]
mod tests;
mod tree;
mod trend;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use self::curve::Curve;
pub use self::features::Features;
pub use self::history::History;
use self::regression::Regression;
pub use self::stats::{Observation, RuntimeStats, Runtimes, Seen};
use super::breaker::AT_ONCE;
use crate::case::{CaseId, Outcome};
use crate::time::Timestamp;

/// There are no forecasts until so many cases have finished.
pub const FEWEST_RUNTIMES: u64 = 8;
/// The most attempts whose lines a job keeps, gives to other jobs, and fits a regression to.
const OWN_SAMPLE: usize = 512;
const SHARED_SAMPLE: usize = 128;
const FITTED_SAMPLE: usize = 1024;
/// A case that has outrun this quantile of its forecast shows that the forecast was too low.
const OUTRUN: f64 = 0.95;
/// A forecast of more than this many times the longest attempt orders cases, but no message quotes
/// it.
const REACH: u32 = 4;
/// Keeps a wild extrapolation within a `Duration`.
const LONGEST_SECONDS: f64 = 1e9;

/// What a forecast is made from: all that is known of a case before it starts.
#[derive(Clone, Copy)]
pub struct ForecastInput<'a> {
    pub case: CaseId,
    pub line: &'a str,
    /// The longest of its interrupted attempts.
    pub ran_for: Duration,
    /// The time that it has asked for, which the cutoff prefers to any forecast.
    pub promise: Option<Duration>,
}

impl<'a> ForecastInput<'a> {
    pub fn new(case: CaseId, line: &'a str) -> Self {
        Self { case, line, ran_for: Duration::ZERO, promise: None }
    }
}

/// The equally likely runtimes of one case.
pub struct Forecast<'a> {
    /// Each stands for a runtime whose logarithm is `location + scale * point`.
    points: &'a [f64],
    location: f64,
    scale: f64,
}

impl Forecast<'_> {
    /// Returns the runtimes in ascending order.
    pub fn seconds(&self) -> impl ExactSizeIterator<Item = f64> {
        self.points.iter().map(|point| self.seconds_at(*point))
    }

    pub fn mean(&self) -> Duration {
        self.work_within(Duration::MAX)
    }

    /// Returns the mean runtime, with those that are longer than `time` counted as zero.
    pub fn work_within(&self, time: Duration) -> Duration {
        let within = self.seconds().take_while(|seconds| *seconds <= time.as_secs_f64());
        Duration::from_secs_f64(within.sum::<f64>() / self.points.len() as f64)
    }

    pub fn quantile(&self, share: f64) -> Duration {
        let point = ((share * self.points.len() as f64) as usize).min(self.points.len() - 1);
        Duration::from_secs_f64(self.seconds_at(self.points[point]))
    }

    pub fn chance_within(&self, time: Duration) -> f64 {
        let bound = (logarithm(time) - self.location) / self.scale;
        self.points.partition_point(|point| *point <= bound) as f64 / self.points.len() as f64
    }

    fn seconds_at(&self, point: f64) -> f64 {
        (self.location + self.scale * point).exp().min(LONGEST_SECONDS)
    }
}

/// Whether a failure counts as a finished case for the `"auto"` cutoff. The longest cases of a sweep
/// often fail, at a timeout. A failure before the `mean` runtime may be a fault that is soon mended,
/// and would make cases seem safer than they are.
fn is_long_failure(runtime: Duration, mean: Duration) -> bool {
    runtime >= AT_ONCE.max(mean)
}

fn logarithm(runtime: Duration) -> f64 {
    runtime.as_secs_f64().max(0.001).ln()
}

/// A case that is running in this job.
pub struct Running {
    features: Features,
    ran_for: Duration,
    pub promise: Option<Duration>,
    pub since: Timestamp,
    pub slots: u32,
}

/// Collects the runtimes of one job and of the others, and makes forecasts from them.
#[derive(Default)]
pub struct Forecaster {
    own: RuntimeStats,
    others: RuntimeStats,
    running: BTreeMap<CaseId, Running>,
    /// The finished runtimes of all jobs, as of the last revision.
    runtimes: Runtimes,
    mean: Duration,
    /// The longest of all attempts, finished or not.
    longest: Duration,
    /// The distribution of all runtimes, once there are enough.
    curve: Option<Curve>,
    regression: Option<Regression>,
    /// If the mean runtime is below this, cases are only counted, and their lines are ignored.
    short: Duration,
    /// Whether to learn from lines and from failures, which only the `"auto"` cutoff does.
    is_auto: bool,
    /// Whether the forecasts decide nothing, so that a rough regression is better than none.
    only_advises: bool,
    /// The numbers of own runtimes at which a revision and a new regression are due.
    revise_at: u64,
    fit_at: u64,
    /// The number of all runtimes when the regression was fitted.
    fitted_on: u64,
    rng: Rng,
}

impl Forecaster {
    pub fn new(short: Duration, is_auto: bool, seed: u64) -> Self {
        Self { short, is_auto, rng: Rng::with_seed(seed), ..Self::default() }
    }

    /// Returns a forecaster that has nothing running, and knows only `stats`. Unlike that of a job,
    /// it also uses a regression that is not trusted.
    pub fn given(stats: RuntimeStats) -> Self {
        let mut this = Self { only_advises: true, ..Self::new(Duration::ZERO, true, 0) };
        this.learn(stats);
        this.revise(Timestamp::default());
        this
    }

    pub fn started(&mut self, input: ForecastInput, slots: u32, now: Timestamp) {
        if self.has_short_cases() {
            return;
        }
        let ForecastInput { case, line, ran_for, promise } = input;
        let features = Features::of(case, line);
        self.running.insert(case, Running { features, ran_for, promise, since: now, slots });
    }

    /// Leaves a suspension out of the time for which the running cases have run.
    pub fn skip(&mut self, suspension: Duration) {
        self.running.values_mut().for_each(|case| case.since = case.since + suspension);
    }

    /// Forgets a case that did not start after all.
    pub fn forget(&mut self, case: CaseId) {
        self.running.remove(&case);
    }

    pub fn ended(&mut self, case: CaseId, outcome: Outcome, runtime: Duration) {
        let running = self.running.remove(&case);
        let seen = match outcome {
            Outcome::Succeeded => Seen::Finished(runtime),
            Outcome::Interrupted => Seen::AtLeast(runtime),
            Outcome::Failed(_) if self.is_auto && is_long_failure(runtime, self.mean) => {
                Seen::Finished(runtime)
            }
            Outcome::Failed(_) | Outcome::Again(_) => return,
        };
        self.own.count(seen);
        let Some(Running { features, .. }) = running else { return };
        // This favours recent cases, which are most like those to come.
        if self.own.sample.len() == OWN_SAMPLE {
            self.own.sample.swap_remove(self.rng.usize(..OWN_SAMPLE));
        }
        self.own.sample.push(Observation { features, seen });
    }

    /// Takes all that other jobs and earlier rounds have seen, in place of what was known of them.
    pub fn learn(&mut self, others: RuntimeStats) {
        (self.others, self.revise_at) = (others, 0);
    }

    /// Returns what this job has seen, for the other jobs.
    pub fn stats(&mut self, now: Timestamp) -> RuntimeStats {
        let running = self.running_now(now);
        let sample =
            self.rng.choose_multiple(self.own.sample.iter().chain(&running.sample), SHARED_SAMPLE);
        RuntimeStats {
            finished: self.own.finished.clone(),
            unfinished: running.unfinished.clone().merged(&self.own.unfinished),
            sample: sample.into_iter().cloned().collect(),
        }
    }

    /// Brings forecasts up to date, if enough is new to pay for that.
    pub fn revise(&mut self, now: Timestamp) {
        let own = self.own.finished.count();
        if own < self.revise_at {
            return;
        }
        self.runtimes = self.others.finished.clone().merged(&self.own.finished);
        let count = self.runtimes.count();
        self.revise_at = own + 1 + count / 32;
        if count < FEWEST_RUNTIMES {
            return;
        }
        self.mean = self.runtimes.mean();
        let running = self.running_now(now);
        let bounds =
            self.others.unfinished.clone().merged(&self.own.unfinished).merged(&running.unfinished);
        self.longest = self.runtimes.quantile(1.0).max(bounds.quantile(1.0));
        let data_points = self.runtimes.data_points(true).chain(bounds.data_points(false));
        self.curve = Some(Curve::of(data_points.collect()));

        if self.has_short_cases() || !self.is_auto {
            self.regression = None;
        } else if own >= self.fit_at || count > self.fitted_on + self.fitted_on / 4 {
            (self.fit_at, self.fitted_on) = (own + (own / 16).max(OWN_SAMPLE as u64 / 2), count);
            let mut sample: Vec<_> = self.own.sample.iter().chain(&running.sample).collect();
            sample.extend(
                self.rng.choose_multiple(&self.others.sample, FITTED_SAMPLE - sample.len()),
            );
            self.regression =
                Regression::fit(&sample).filter(|it| it.is_trusted || self.only_advises);
        }
    }

    /// Returns the runtimes of the cases that have finished, in any job.
    pub fn runtimes(&self) -> &Runtimes {
        &self.runtimes
    }

    /// Returns the longest attempt, finished or not. It is zero until there are forecasts.
    pub fn longest_seen(&self) -> Duration {
        self.longest
    }

    /// Returns the longest forecast that a message may quote. Beyond it, messages say "at least".
    pub fn reach(&self) -> Duration {
        self.longest * REACH
    }

    /// Whether one of this job's own cases has finished or been interrupted.
    pub fn has_seen_an_end(&self) -> bool {
        self.own.finished.count() + self.own.unfinished.count() > 0
    }

    /// Whether cases are long enough for their order to matter.
    pub fn has_long_cases(&self) -> bool {
        self.curve.is_some() && self.mean >= self.short
    }

    pub fn has_short_cases(&self) -> bool {
        self.curve.is_some() && self.mean < self.short
    }

    pub fn tells_lines_apart(&self) -> bool {
        self.regression.is_some()
    }

    /// Whether a job would go by what the lines tell.
    pub fn trusts_lines(&self) -> bool {
        self.regression.as_ref().is_some_and(|regression| regression.is_trusted)
    }

    /// Forecasts a case's runtime. Returns `None` until a few cases have finished.
    pub fn forecast(&self, input: ForecastInput) -> Option<Forecast<'_>> {
        let guess = self.regression.as_ref().map(|it| it.at(&Features::of(input.case, input.line)));
        self.beyond(input.ran_for, guess)
    }

    /// Forecasts the runtime of a case whose line is not known.
    pub fn forecast_any(&self) -> Option<Forecast<'_>> {
        Some(Forecast { points: &self.curve.as_ref()?.0, location: 0.0, scale: 1.0 })
    }

    pub fn running(&self) -> impl Iterator<Item = &Running> {
        self.running.values()
    }

    /// Forecasts the whole runtime of a case that has not ended yet.
    pub fn forecast_running(&self, case: &Running, now: Timestamp) -> Option<Forecast<'_>> {
        let guess = self.regression.as_ref().map(|regression| regression.at(&case.features));
        self.beyond(case.ran_for.max(now - case.since), guess)
    }

    /// Returns the part of the distribution above `floor`. `guess` is the regression's, if there is
    /// one.
    fn beyond(&self, floor: Duration, guess: Option<(f64, f64)>) -> Option<Forecast<'_>> {
        let errors = self.regression.as_ref().map(|regression| &regression.errors);
        let curve = errors.or(self.curve.as_ref())?;
        let (location, scale) = guess.unwrap_or((0.0, 1.0));
        if floor.is_zero() {
            return Some(Forecast { points: &curve.0, location, scale });
        }
        let location = location.max(logarithm(floor) - scale * curve.quantile(OUTRUN));
        let bound = (logarithm(floor) - location) / scale;
        let first = curve.0.partition_point(|point| *point < bound).min(curve.0.len() - 1);
        Some(Forecast { points: &curve.0[first..], location, scale })
    }

    /// Returns the times for which the running cases have run, as lower bounds.
    fn running_now(&mut self, now: Timestamp) -> RuntimeStats {
        let mut stats = RuntimeStats::default();
        self.running.values().for_each(|case| stats.count(Seen::AtLeast(now - case.since)));
        for case in self.rng.choose_multiple(self.running.values(), OWN_SAMPLE / 2) {
            let (features, seen) = (case.features.clone(), Seen::AtLeast(now - case.since));
            stats.sample.push(Observation { features, seen });
        }
        stats
    }
}
