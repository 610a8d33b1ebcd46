//! What a worker is given when it opens.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use super::protocol::Variables;
use super::{Allowance, Environment, Packing, Recorder, Saving};
use crate::schedule::Host;
use crate::time::Timestamp;

pub struct Setup {
    pub host: Host,
    /// For each case that may run at once, the variables that tell it from the others.
    pub slots: Vec<Variables>,
    /// The CPUs to share out among the cases. With none, no case is pinned.
    pub cpus_to_pin: Vec<usize>,
    pub allowance: Allowance,
    /// Set if cases save their state when they are told to.
    pub saving: Option<Saving>,
    /// Whether a case may use no more memory than it has requested.
    pub limits_memory: bool,
    /// When to end whatever is running.
    pub deadline: Option<Timestamp>,
    pub recorder: Box<dyn Recorder>,
    /// Where cases run: in it, or with `case_dirs` each in a folder of its own below it.
    pub dir: PathBuf,
    pub case_dirs: bool,
    /// Set if those folders are on the node's own disk instead, and are packed.
    pub packing: Option<Packing>,
    pub environment: Environment,
    /// The time between TERM and KILL.
    pub grace: Duration,
    /// A descriptor that ends the worker's sleep each time that it gets data.
    pub bell: Option<OwnedFd>,
}
