//! What a model's round has decided to solve, which the plan keeps so that the next round resumes it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::format::{plan, stored_as};

/// All that decides a run besides its predicates. It is kept, so that each round resumes the last.
#[derive(Clone)]
pub struct Goal {
    pub task: usize,
    pub plan: Vec<usize>,
    pub by: Criterion,
    /// The plan's number, from 1, if the user chose it.
    pub picked: Option<usize>,
    pub measured: Measured,
}

// The names of the variants are the values of `--by`, and of `by` in `farm plan --json`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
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

stored_as!(struct Goal = plan::Goal { task, plan, by, picked, measured });
stored_as!(enum Criterion = plan::Criterion { Time, Steps });
