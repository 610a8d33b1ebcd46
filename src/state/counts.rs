//! How many cases are in each state.

use serde::{Deserialize, Serialize};

use crate::format::{plan, stored_as};

/// The names of the fields are keys in `farm status --json`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// All but the withdrawn ones.
    pub total: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub running: u64,
    pub pending: u64,
    pub withdrawn: u64,
}

stored_as!(struct Counts = plan::Counts { total, succeeded, failed, running, pending, withdrawn });

impl Counts {
    pub fn all_succeeded(&self) -> bool {
        self.succeeded == self.total
    }
}
