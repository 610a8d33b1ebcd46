//! Sums up the successes of earlier rounds in a fixed space, however many there were.
//!
//! The ledger keeps a [`History`], and turns it into the [`RuntimeStats`] with which a round starts.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ForecastInput, RuntimeStats, Runtimes, Seen, is_long_failure};
use crate::case::CaseId;

const LARGEST_SAMPLE: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub runtimes: Runtimes,
    sample: Vec<(CaseId, Duration)>,
    /// How often the sample has been thinned out to half of its cases.
    halvings: u32,
}

impl History {
    /// Records the runtime of a case that has succeeded.
    pub fn record(&mut self, case: CaseId, runtime: Duration) {
        self.runtimes.record(runtime);
        if is_sampled(case, self.halvings) {
            self.sample.push((case, runtime));
        }
        if self.sample.len() > LARGEST_SAMPLE {
            self.halvings += 1;
            self.sample.retain(|(case, _)| is_sampled(*case, self.halvings));
        }
    }

    /// Returns the cases whose lines [`Self::stats`] needs.
    pub fn sampled(&self) -> impl Iterator<Item = CaseId> {
        self.sample.iter().map(|(case, _)| *case)
    }

    /// Returns the statistics of the successes, and of the cases that were `interrupted` and have
    /// not succeeded since. A success that is not in `lines` is only counted.
    pub fn stats(
        &self,
        lines: &HashMap<CaseId, &str>,
        interrupted: &[ForecastInput],
    ) -> RuntimeStats {
        let mut stats = RuntimeStats { finished: self.runtimes.clone(), ..RuntimeStats::default() };
        for &(case, runtime) in &self.sample {
            if let Some(line) = lines.get(&case) {
                stats.add_to_sample(ForecastInput::new(case, line), Seen::Finished(runtime));
            }
        }
        for &input in interrupted {
            self.add(&mut stats, input, Seen::AtLeast(input.ran_for));
        }
        stats
    }

    /// Adds those of these failures, given with their runtimes, that were [long](is_long_failure).
    pub fn add_failures<'a>(
        &self,
        stats: &mut RuntimeStats,
        failures: impl Iterator<Item = (ForecastInput<'a>, Duration)>,
    ) {
        let mean = self.runtimes.mean();
        for (input, runtime) in failures.filter(|(_, runtime)| is_long_failure(*runtime, mean)) {
            self.add(stats, input, Seen::Finished(runtime));
        }
    }

    fn add(&self, stats: &mut RuntimeStats, input: ForecastInput, seen: Seen) {
        stats.count(seen);
        if is_sampled(input.case, self.halvings) && stats.sample.len() < 2 * LARGEST_SAMPLE {
            stats.add_to_sample(input, seen);
        }
    }
}

/// Whether a case belongs in the sample. A hash decides, since every eighth line of a sweep may
/// well have the same argument.
fn is_sampled(case: CaseId, halvings: u32) -> bool {
    fastrand::Rng::with_seed(case.0).u64(..).trailing_zeros() >= halvings
}
