//! What a case needs. The same value goes from the input, through the scheduler, to the worker.
//!
//! A table's cases all have the request that `farm.toml` gives. A DAG's `-c` and `-m`, and a model's
//! `cores` and `walltime`, replace parts of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    pub cpus: u32,
    /// In megabytes. Zero asks for nothing in particular.
    pub memory: u32,
    pub gpus: u32,
    /// An attempt that runs for longer is ended, and has failed.
    pub time: Option<Duration>,
    /// Whether `time` is the case's own and not the farm's, so that a failure can say which.
    pub has_own_time: bool,
}

impl Request {
    pub const ONE_CPU: Self = Self { cpus: 1, memory: 0, gpus: 0, time: None, has_own_time: false };
}
