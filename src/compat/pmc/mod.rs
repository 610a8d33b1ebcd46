//! Stands in for pegasus-mpi-cluster (PMC): rank 0 schedules, and each other rank is one slot.
//!
//! Before the tasks, each rank sends rank 0 a [`Seat`], is told its place, and answers once its
//! host is set up. After that they talk as the ranks of any farm do.

mod affinity;
mod crew;
mod events;
mod host;
mod lead;
mod options;
mod rank;
mod records;
mod rescue;
mod stdio;
mod tasks;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

pub use self::options::Options;
use crate::mpi::{LEADER, Link};
use crate::problem::Problem;
use crate::time::Timestamp;
use crate::worker::{Environment, Recorder, Setup, Signals, Slot};

/// The time between TERM and KILL. PMC stops at once, and `mpiexec` allows only a second.
const GRACE: Duration = Duration::from_millis(500);

/// One rank's run. MPI ends when it is dropped, and so a launcher cannot cut off rank 0's error.
pub struct Run {
    link: Link,
    signals: Option<Signals>,
    started: Timestamp,
}

impl Run {
    pub fn start(options: &Options) -> Result<Self> {
        let (started, signals) = (Timestamp::now(), Some(Signals::catch()?));
        let mut link = Link::open()?;
        link.spins = options.no_sleep_on_recv;
        Ok(Self { link, signals, started })
    }

    /// Returns whether all went well. Only rank 0 knows how the tasks did.
    pub fn finish(&mut self, options: &Options) -> Result<bool> {
        if self.link.size() < 2 {
            bail!(Problem::new(
                "At least one worker process is required",
                "rank 0 runs no task, so start two ranks or more: mpiexec -n 2 ...",
            ));
        }
        let signals = self.signals.take().expect("a run finishes once");
        match self.link.rank() {
            LEADER => lead::run(options, &mut self.link, signals, self.started),
            _ => Ok(rank::run(options, &mut self.link, signals, self.started)
                .map_or_else(|error| self.link.abort(&error), |()| true)),
        }
    }
}

/// A worker that runs tasks in the launch directory.
fn setup(slots: usize, recorder: Box<dyn Recorder>, environment: Environment) -> Result<Setup> {
    Ok(Setup {
        slots: vec![Slot::default(); slots],
        limits_memory: false,
        deadline: None,
        recorder,
        dir: std::env::current_dir()?,
        case_dirs: false,
        environment,
        grace: GRACE,
    })
}

impl Options {
    /// `X.dag` with a dot and `suffix` after it.
    fn dag_with(&self, suffix: &str) -> PathBuf {
        let mut path = self.dag.clone().into_os_string();
        path.push(format!(".{suffix}"));
        path.into()
    }

    fn deadline(&self, started: Timestamp) -> Option<Timestamp> {
        self.max_wall_time.filter(|time| !time.is_zero()).map(|time| started + time)
    }

    fn has_per_task_stdio(&self) -> bool {
        self.per_task_stdio || self.monitord_hack
    }
}
