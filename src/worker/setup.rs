//! What a worker is given when it opens.

use std::path::PathBuf;
use std::time::Duration;

use super::protocol::Variables;
use super::{Environment, Recorder};
use crate::time::Timestamp;

pub struct Setup {
    pub slots: Vec<Slot>,
    /// Whether a case may use no more memory than it has requested.
    pub limits_memory: bool,
    /// When to end whatever is running.
    pub deadline: Option<Timestamp>,
    pub recorder: Box<dyn Recorder>,
    /// Where cases run: in it, or with `case_dirs` each in a folder of its own below it.
    pub dir: PathBuf,
    pub case_dirs: bool,
    pub environment: Environment,
    /// The time between TERM and KILL.
    pub grace: Duration,
}

/// What the cases in one slot get.
#[derive(Default, Clone)]
pub struct Slot {
    pub variables: Variables,
    /// The CPUs to pin them to, if any.
    pub cpus: Vec<usize>,
}
