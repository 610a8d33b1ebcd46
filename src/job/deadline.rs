//! When a job's workers end the cases that are still running.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::this_job::ThisJob;
use crate::schedule::margin;
use crate::slurm::Times;
use crate::state::time_limits;
use crate::time::Timestamp;

/// The longest wait between TERM and KILL. Slurm's own KILL usually comes 30 s after its TERM, and
/// the cases' ends must be on record by then.
const LONGEST_GRACE: Duration = Duration::from_secs(20);
/// A job asks for its end at every tenth of its time limit, within these bounds.
const ASK_INTERVALS: (Duration, Duration) = (Duration::from_secs(300), Duration::from_secs(86_400));

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Deadline {
    /// When running cases get TERM, or with checkpoints the signal to save.
    pub at: Option<Timestamp>,
    /// How long after TERM they get KILL.
    pub grace: Duration,
    /// When Slurm gave this deadline. It is long ago for a guess, which counts the time limit from
    /// the start of `farm work` or may be out of date, so that the worker asks at once.
    pub known_at: Timestamp,
    /// How often to ask Slurm whether it has moved.
    pub ask_interval: Duration,
}

impl Deadline {
    /// The deadline as far as it can be known without asking the controller.
    pub fn at_start(job: &ThisJob) -> Result<Self> {
        if let Some(times) = Times::from_environment() {
            // Backfill launches a job that has `--time-min`, and only then settles its limit.
            let is_settled = job.round.submission()?.least_time.is_none();
            let known_at = if is_settled { times.start.into() } else { Timestamp::default() };
            return Ok(Self::told(job, times, known_at));
        }
        let guess = Times::of(SystemTime::now(), job.round.submission()?.time_limit);
        Ok(Self::of(guess, job.round.plan.config.reserve(), Timestamp::default()))
    }

    /// Asks the controller, since `--time-min`, `scontrol update` and a suspension move a job's end.
    pub fn ask(job: &ThisJob) -> Option<Self> {
        let times = job.allocation.times().inspect_err(|error| {
            warn!("cannot learn when this job ends, so it keeps to what it knew: {error:#}")
        });
        Some(Self::told(job, times.ok()??, Timestamp::now()))
    }

    pub fn time_left(&self) -> Duration {
        self.at.map_or(Duration::MAX, |at| at - Timestamp::now())
    }

    fn told(ThisJob { round, leader, .. }: &ThisJob, times: Times, known_at: Timestamp) -> Self {
        if let Err(error) = time_limits::note(round, *leader, times.limit) {
            warn!("{error:#}");
        }
        Self::of(times, round.plan.config.reserve(), known_at)
    }

    fn of(times: Times, reserve: Duration, known_at: Timestamp) -> Self {
        let limit = times.limit.as_duration();
        Self {
            at: times.end.map(|end| Timestamp::from(end) - reserve - margin(limit)),
            grace: (margin(limit) * 2 / 3).min(LONGEST_GRACE),
            known_at,
            ask_interval: (limit / 10).clamp(ASK_INTERVALS.0, ASK_INTERVALS.1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_suits_a_minute_and_a_week() {
        let margin_of = |seconds| margin(Duration::from_secs(seconds)).as_secs();
        assert_eq!([60, 3600, 7 * 86_400].map(margin_of), [3, 18, 120]);
    }
}
