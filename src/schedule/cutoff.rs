//! Decides, near a job's end, whether a case is worth starting.
//!
//! The scheduler asks before each start, and [`super::choice`] before each claim. The runtimes that
//! it expects come from [`super::forecast`].

use std::time::Duration;

use fastrand::Rng;

use super::forecast::{FEWEST_RUNTIMES, Forecast, ForecastInput, Forecaster};
use crate::case::Stop;
use crate::time::Timestamp;

/// The time that a job of one slot may expect to lose on a case, for each unit that it expects to
/// finish. This holds halfway through the job. It grows with the time left over the time used, since
/// the earlier a job leaves, the less it has made of its place in the queue.
const KILLED_PER_USEFUL: f64 = 0.4;
/// The chance of finishing that is enough in a job of several slots, which pays for an idle one
/// anyway.
const LEAST_CHANCE: f64 = 0.1;
/// The quantile that stands for what a case needs, as in META-Farm. Messages quote it, and a job of
/// one slot starts a case only if that much fits.
const LIKELY: f64 = 0.875;
/// A case that had this share of a job's time could not have had much more.
pub(super) const NEARLY_ALL: f64 = 0.98;
/// A job that has started nothing, and has this share of its time left, is as good as a new one.
const JUST_BEGUN: f64 = 0.9;
/// However long cases take to save, at most this share of a job is too late to start one.
const LAST_PART: f64 = 0.25;
/// Cases shorter than this, or than this share of a job, waste too little to be told apart.
const SHORT: (Duration, u32) = (Duration::from_millis(500), 2000);
/// How many times in its life a job exchanges runtimes with the others.
const EXCHANGES: u32 = 24;

/// The setting that says when a job stops starting cases.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub enum Rule {
    /// A forecast for each case decides whether it starts, and in which order.
    Auto,
    /// Cases start until the job ends.
    #[default]
    Off,
    /// Cases start while this quantile of the runtimes fits. It is strictly between 0 and 1.
    Quantile(f64),
}

/// How a case would fare if it started now.
pub(super) struct Prospect {
    /// The chance that it finishes before the deadline.
    pub chance: f64,
    pub is_worthwhile: bool,
    needed: Duration,
    /// Whether `needed` is the case's own word, and no forecast.
    is_promised: bool,
}

impl Prospect {
    const SURE: Self =
        Self { chance: 1.0, is_worthwhile: true, needed: Duration::ZERO, is_promised: false };

    pub fn is_sure(&self) -> bool {
        self.chance == 1.0
    }

    pub fn is_possible(&self) -> bool {
        self.chance >= LEAST_CHANCE
    }
}

/// One job's rule and deadline, with the forecasts to apply them.
#[derive(Default)]
pub struct Cutoff {
    pub(super) rule: Rule,
    pub(super) began: Timestamp,
    pub(super) deadline: Option<Timestamp>,
    pub(super) slots: u64,
    /// This job's share of the range that it last claimed from.
    pub(super) cases_for_each_job: u64,
    /// The slots of all the cases that have been admitted.
    started: u64,
    /// Set if cases save their state at the deadline: the time that they have for that.
    checkpoint_grace: Option<Duration>,
    /// Whether `--time-min` may have left the job too short for a promise that its round can hold.
    pub may_be_short: bool,
    /// Whether some case has said how long it takes.
    pub(super) has_promises: bool,
    pub(super) forecaster: Forecaster,
    pub(super) rng: Rng,
    /// When the next exchange of runtimes is due.
    pub(super) exchange_at: Option<Timestamp>,
    /// The job arranges no range before this time.
    arrange_from: Timestamp,
}

impl Cutoff {
    pub(super) fn new(
        rule: Rule,
        began: Timestamp,
        deadline: Option<Timestamp>,
        slots: u64,
        seed: u64,
    ) -> Self {
        let short = SHORT.0.max((deadline.unwrap_or(began) - began) / SHORT.1);
        let forecaster = Forecaster::new(short, rule == Rule::Auto, seed);
        let (rng, exchange_at) = (Rng::with_seed(seed), (rule != Rule::Off).then_some(began));
        Self { rule, began, deadline, slots, forecaster, rng, exchange_at, ..Self::default() }
    }

    /// Says that cases lose nothing at the deadline, after which they have `grace` to save.
    pub fn expect_checkpoints(&mut self, grace: Duration) {
        self.checkpoint_grace = Some(grace);
    }

    /// Leaves arranging to others for a while, since a range changed before this job had arranged it.
    pub fn lost_arranging(&mut self, now: Timestamp) {
        self.arrange_from = now + Duration::from_secs(30);
    }

    pub(super) fn skip(&mut self, suspension: Duration) {
        self.began = self.began + suspension;
        self.deadline = self.deadline.map(|at| at + suspension);
        self.forecaster.skip(suspension);
    }

    pub(super) fn is_past_deadline(&self, now: Timestamp) -> bool {
        self.deadline.is_some_and(|at| now >= at)
    }

    pub(super) fn is_auto(&self) -> bool {
        self.rule == Rule::Auto
    }

    /// Whether the job has yet to fill its slots once. Until then it admits any case, since a cutoff
    /// must never refuse all work.
    pub(super) fn is_fresh(&self) -> bool {
        self.started < self.slots
    }

    /// Whether the case is worth starting, or must start since the job is fresh.
    pub(super) fn may_start(&self, prospect: &Prospect) -> bool {
        prospect.is_worthwhile || (self.is_fresh() && !prospect.is_promised)
    }

    /// Whether arranging a range could pay. With one slot and no deadline, any order is as good.
    pub(super) fn minds_order(&self, now: Timestamp) -> bool {
        let has_an_end = self.slots > 1 || self.deadline.is_some();
        let has_long_cases = self.forecaster.has_long_cases() || self.orders_by_promises();
        has_an_end && has_long_cases && now >= self.arrange_from
    }

    pub(super) fn orders_by_promises(&self) -> bool {
        self.has_promises && !self.forecaster.has_short_cases()
    }

    /// Whether a job like this one has so many seconds for a case.
    pub(super) fn has_job_for(&self, seconds: u32) -> bool {
        self.deadline.is_none_or(|at| Duration::from_secs(seconds.into()) <= at - self.began)
    }

    pub(super) fn could_fit_a_job(&self, forecast: &Forecast) -> bool {
        self.deadline.is_none_or(|deadline| could_fit(forecast, deadline - self.began))
    }

    /// Whether to exchange runtimes now. If an exchange was due, it sets the time of the next.
    pub(super) fn take_exchange(&mut self, now: Timestamp) -> bool {
        let is_due = self.exchange_at.is_some_and(|at| now >= at);
        if is_due {
            self.exchange_at = self.part_of_job(EXCHANGES).map(|interval| now + interval);
        }
        // A job with short cases soon has enough runtimes of its own.
        is_due && !self.forecaster.has_short_cases()
    }

    /// Whether [ending early](super::early_end) could save anything.
    pub(super) fn may_end_early(&self) -> bool {
        self.is_auto() && self.slots > 1 && self.checkpoint_grace.is_none()
    }

    /// Notes the case as started, or returns why it must not start.
    pub(super) fn admit(
        &mut self,
        input: ForecastInput,
        slots: u32,
        now: Timestamp,
    ) -> Result<(), Stop> {
        self.forecaster.revise(now);
        let prospect = self.prospect(input, now);
        if !self.may_start(&prospect) {
            return Err(self.refusal(&prospect, now));
        }
        self.started += u64::from(slots);
        self.forecaster.started(input, slots, now);
        Ok(())
    }

    /// Returns the reason for not starting a case, with the time that it is said to need.
    pub(super) fn refusal(&self, prospect: &Prospect, now: Timestamp) -> Stop {
        let left = self.deadline.unwrap_or(now) - now;
        let is_known = prospect.is_promised || prospect.needed <= self.forecaster.reach();
        Stop::Cutoff { left, needed: if is_known { prospect.needed.max(left) } else { left } }
    }

    pub(super) fn prospect(&self, input: ForecastInput, now: Timestamp) -> Prospect {
        let Some(deadline) = self.deadline else { return Prospect::SURE };
        let left = deadline - now;
        let plain = |needed| {
            let is_worthwhile = needed <= left;
            Prospect { chance: f64::from(is_worthwhile), is_worthwhile, needed, is_promised: false }
        };
        let window = deadline - self.began;
        // A case that saves is worth starting if it can work for as long as it may take to save.
        let least = self.checkpoint_grace.map(|grace| grace.min(window.mul_f64(LAST_PART)));
        if least.is_some_and(|least| left >= least) {
            return Prospect::SURE;
        }
        if let Some(promise) = input.promise {
            // A case may ask for all of a job, whose start has taken a little of that.
            let unspent = if self.started == 0 { JUST_BEGUN } else { NEARLY_ALL };
            let is_too_short = self.may_be_short && window < promise.mul_f64(JUST_BEGUN);
            let is_its_chance = left >= window.mul_f64(unspent) && !is_too_short;
            let prospect = if is_its_chance { Prospect::SURE } else { plain(promise) };
            return Prospect { is_promised: true, ..prospect };
        }
        let runtimes = self.forecaster.runtimes();
        let forecast = match (self.rule, self.forecaster.forecast(input)) {
            (Rule::Auto, Some(forecast)) => forecast,
            (Rule::Auto, None) => return plain(least.unwrap_or(input.ran_for)),
            (Rule::Quantile(share), _) if runtimes.count() >= FEWEST_RUNTIMES => {
                return plain(runtimes.quantile(share));
            }
            _ => return Prospect::SURE,
        };
        let chance = forecast.chance_within(left);
        let is_worthwhile = match self.slots {
            _ if chance == 1.0 => return Prospect::SURE,
            _ if chance < LEAST_CHANCE => false,
            1 => {
                // The risk leaves out the runtimes that fit no job, which leaving would not avoid.
                let fits_a_job = forecast.chance_within(window);
                let killed = (fits_a_job - chance) * left.as_secs_f64();
                let allowed = KILLED_PER_USEFUL * left.div_duration_f64(now - self.began);
                chance >= LIKELY * fits_a_job
                    && killed <= allowed * forecast.work_within(left).as_secs_f64()
            }
            _ => true,
        };
        Prospect { chance, is_worthwhile, needed: forecast.quantile(LIKELY), is_promised: false }
    }

    pub(super) fn part_of_job(&self, parts: u32) -> Option<Duration> {
        Some(((self.deadline? - self.began) / parts).max(Duration::from_millis(100)))
    }
}

/// Whether a job with so much time has a fair chance of finishing the case.
pub fn could_fit(forecast: &Forecast, window: Duration) -> bool {
    forecast.chance_within(window) >= LEAST_CHANCE
}

/// Whether a case that was cut off after `ran_for` had all the time that a job of `window` can give.
pub fn had_whole_job(ran_for: Duration, window: Duration) -> bool {
    ran_for >= window.mul_f64(NEARLY_ALL)
}
