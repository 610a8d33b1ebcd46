//! Sums up the runtimes of earlier rounds in a fixed space, however many there were.
//!
//! The ledger keeps a [`History`], and turns it into the [`RuntimeStats`] with which a round starts.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ForecastInput, RuntimeStats, Runtimes, Seen};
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
    /// Records the runtime of a case that has finished.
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

    /// Returns the statistics of the finished cases, and of those that were `interrupted` and
    /// have not finished since. A finished case that is not in `lines` is only counted.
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
            stats.count(Seen::AtLeast(input.ran_for));
            if is_sampled(input.case, self.halvings) && stats.sample.len() < 2 * LARGEST_SAMPLE {
                stats.add_to_sample(input, Seen::AtLeast(input.ran_for));
            }
        }
        stats
    }
}

/// Whether a case belongs in the sample. A hash decides, since every eighth line of a sweep may
/// well have the same argument.
fn is_sampled(case: CaseId, halvings: u32) -> bool {
    fastrand::Rng::with_seed(case.0).u64(..).trailing_zeros() >= halvings
}
