//! When a job's workers end the cases that are still running.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::jobs::submission_of;
use crate::farm::round::Round;
use crate::slurm::{Allocation, Times};
use crate::time::Timestamp;

/// Slurm's own KILL usually comes 30 s after its TERM, and ours must be on record by then.
const LONGEST_GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Deadline {
    /// When running cases get TERM.
    pub at: Option<Timestamp>,
    /// How much later they get KILL.
    pub grace: Duration,
    /// Set if it only counts the time limit from now, and the controller has yet to be asked.
    pub is_guess: bool,
}

impl Deadline {
    /// What can be known without the controller.
    pub fn at_start(round: &Round) -> Result<Self> {
        let reserve = round.plan.config.time_reserve;
        if let Some(times) = Times::from_environment() {
            return Ok(Self::of(times, reserve));
        }
        let start = std::time::SystemTime::now();
        let end = submission_of(round)?.time_limit.and_then(|limit| start.checked_add(limit));
        Ok(Self { is_guess: true, ..Self::of(Times { start, end }, reserve) })
    }

    /// Asks the controller, since `--time-min` and `scontrol update` change what the script said.
    pub fn ask(allocation: &Allocation, reserve: Duration) -> Option<Self> {
        let times = allocation.times().inspect_err(|error| {
            warn!(
                "cannot learn when this job ends, so its limit counts from `farm work`: {error:#}"
            )
        });
        Some(Self::of(times.ok()?, reserve))
    }

    fn of(times: Times, reserve: Duration) -> Self {
        let (start, end) = (Timestamp::from(times.start), times.end.map(Timestamp::from));
        let margin = margin(end.map_or(Duration::MAX, |end| end - start));
        Self {
            at: end.map(|end| end - reserve - margin),
            grace: (margin * 2 / 3).min(LONGEST_GRACE),
            is_guess: false,
        }
    }
}

/// The time to end the cases and write the journal: little of a short job, and ample in a long one.
pub fn margin(limit: Duration) -> Duration {
    (limit / 200).clamp(Duration::from_secs(3), Duration::from_secs(120))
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
