//! What a model's round has decided to solve, which the plan keeps so that the next round resumes it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// All that decides a run besides its predicates. It is kept, so that each round resumes the last.
#[derive(Clone, Serialize, Deserialize)]
pub struct Goal {
    pub task: usize,
    pub plan: Vec<usize>,
    pub by: Criterion,
    /// The plan's number, from 1, if the user chose it.
    pub picked: Option<usize>,
    pub measured: Measured,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Criterion {
    /// The least sum of the times of all instances
    #[default]
    Time,
    /// The fewest operations
    Steps,
}

/// The mean runtime of an instance, by the name of its operation.
pub type Measured = BTreeMap<String, Duration>;
