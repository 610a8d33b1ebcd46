//! What a worker is told, and what it reports.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Environment;
use crate::case::{CaseId, Outcome, Stop};
use crate::store::journal::Opened;

pub struct Setup {
    /// The journal's first record, which also gives the slots and the deadline.
    pub opened: Opened,
    pub journal: PathBuf,
    pub output: PathBuf,
    pub farm_dir: PathBuf,
    pub case_dirs: bool,
    pub environment: Environment,
    /// One for each slot.
    pub metajob_ids: Vec<String>,
    /// The time between TERM and KILL.
    pub grace: Duration,
    /// Asks whether the job is being ended, and why.
    pub job_ending: Box<dyn Fn() -> Option<Stop>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub case: CaseId,
    pub command: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Run(Assignment),
    /// End the running cases, and start no more.
    Halt(Stop),
}

/// Each assignment is answered by one `Ended` or `Returned`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Ended { case: CaseId, outcome: Outcome, runtime: Duration },
    Returned(CaseId),
    Halted(Stop),
}
