//! Adds up the core-hours of attempts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::{Again, Outcome};
use crate::store::journal::Ended;

/// The core-hours of the attempts that have ended. The names of the fields are keys in `--json`.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Spent {
    pub useful: f64,
    pub failed: f64,
    /// Of attempts that were interrupted, or ran out of something and were tried again.
    pub killed: f64,
}

impl Spent {
    pub fn add(&mut self, ended: &Ended) {
        *match ended.outcome {
            Outcome::Succeeded | Outcome::Again(Again::FromCheckpoint) => &mut self.useful,
            Outcome::Failed(_) => &mut self.failed,
            Outcome::Interrupted | Outcome::Again(_) => &mut self.killed,
        } += core_hours(ended.start.cpus, ended.runtime());
    }
}

pub fn core_hours(cpus: u32, time: Duration) -> f64 {
    f64::from(cpus) * time.as_secs_f64() / 3600.0
}
