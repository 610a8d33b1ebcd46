//! What a case's earlier attempts mean for its next.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::{Again, Outcome};

/// The ledger works this out between rounds, and a job keeps it up to date in between.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Past {
    pub attempts: u32,
    /// How often the case has been stopped at a checkpoint since the user's round began.
    pub resumes: u32,
    /// The megabytes and the seconds to which its request has been raised, or else zero.
    pub memory: u32,
    pub seconds: u32,
    /// Whether its last attempt failed while something in the job ran out of memory.
    pub is_suspect: bool,
}

impl Past {
    /// Adds an attempt that has ended.
    pub fn add(&mut self, outcome: Outcome) {
        self.attempts = self.attempts.saturating_add(1);
        self.is_suspect = outcome == Outcome::Again(Again::AsSuspect);
        match outcome {
            Outcome::Again(Again::WithMemory(memory)) => self.memory = memory,
            Outcome::Again(Again::WithSeconds(seconds)) => self.seconds = seconds,
            Outcome::Again(Again::FromCheckpoint) => self.resumes += 1,
            _ => {}
        }
    }

    pub fn time(&self) -> Option<Duration> {
        (self.seconds > 0).then(|| Duration::from_secs(self.seconds.into()))
    }
}
