//! Sums up the attempts of earlier rounds in a fixed space, however many there were.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Clue, Evidence, Runtimes, Seen};
use crate::case::CaseId;

const LARGEST_SAMPLE: usize = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub runtimes: Runtimes,
    sample: Vec<(CaseId, Duration)>,
    /// The sample has one case in two to the power of this.
    halvings: u32,
}

impl History {
    /// Takes in a success.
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

    /// `interrupted` are the cases that have not succeeded, but have run for a while.
    pub fn evidence<'a>(
        &self,
        line_of: impl Fn(CaseId) -> Option<&'a str>,
        interrupted: impl Iterator<Item = Clue<'a>>,
    ) -> Evidence {
        let mut evidence = Evidence { finished: self.runtimes.clone(), ..Evidence::default() };
        for &(case, runtime) in &self.sample {
            if let Some(line) = line_of(case) {
                evidence.exemplify(Clue::new(case, line), Seen::Finished(runtime));
            }
        }
        for clue in interrupted {
            evidence.count(Seen::AtLeast(clue.ran_for));
            if is_sampled(clue.case, self.halvings) && evidence.sample.len() < 2 * LARGEST_SAMPLE {
                evidence.exemplify(clue, Seen::AtLeast(clue.ran_for));
            }
        }
        evidence
    }
}

/// By a hash, since every eighth line of a sweep may well have the same argument.
fn is_sampled(case: CaseId, halvings: u32) -> bool {
    fastrand::Rng::with_seed(case.0).u64(..).trailing_zeros() >= halvings
}
