//! Stands in for pegasus-mpi-cluster (PMC): rank 0 schedules, and each other rank is one slot.
//!
//! `lead` is the life of rank 0, and `rank` that of the others. Each of those sends rank 0 a
//! `RankInfo`, is told its number on its node, and answers once the node is set up. From then on
//! `executor` runs the DAG as it does for a farm, with `source` offering the tasks. No farm
//! directory is used: `rescue`, `records`, `stdio` and `events` write PMC's own files.

mod affinity;
mod args;
mod events;
mod lead;
mod node;
mod pool;
mod rank;
mod records;
mod rescue;
mod source;
mod stdio;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Error, Result};

pub use self::args::PmcArgs;
use crate::mpi::{LEADER, Link};
use crate::problem::Problem;
use crate::schedule::Host;
use crate::time::Timestamp;
use crate::worker::{Allowance, Environment, Recorder, Setup, Signals};

/// The time between TERM and KILL. PMC stops at once, and `mpiexec` allows only a second.
const GRACE: Duration = Duration::from_millis(500);

/// Runs this rank, and returns whether all went well. Only rank 0 knows how the tasks did.
///
/// Once MPI has started, an error goes to `on_fatal` before MPI ends, since the launcher may then
/// cut off the output.
pub fn run(args: &PmcArgs, on_fatal: fn(Error) -> bool) -> Result<bool> {
    let (started, signals) = (Timestamp::now(), Signals::catch()?);
    // With more ranks than cores, Open MPI 4 gives up the core at every poll that finds nothing, even
    // if the rank has a task to start. A rank that sleeps between its polls has no need of that.
    if !args.no_sleep_on_recv {
        // SAFETY: there is no other thread before MPI starts.
        unsafe { std::env::remove_var("OMPI_MCA_mpi_oversubscribe") };
    }
    let mut link = Link::open()?;
    link.spins = args.no_sleep_on_recv;
    let result = if link.size() < 2 {
        let help = "rank 0 runs no task, so start two ranks or more: mpiexec -n 2 ...";
        Err(Problem::new("At least one worker process is required", help).into())
    } else if link.rank() == LEADER {
        lead::run(args, &mut link, signals, started)
    } else {
        rank::run(args, &mut link, signals, started).unwrap_or_else(|error| link.abort(&error));
        Ok(true)
    };
    Ok(result.unwrap_or_else(on_fatal))
}

/// The setup of a worker that runs tasks in the launch directory.
fn setup(slots: usize, recorder: Box<dyn Recorder>, environment: Environment) -> Result<Setup> {
    Ok(Setup {
        host: Host::with_slots(slots as u32),
        slots: vec![Vec::new(); slots],
        cpus_to_pin: Vec::new(),
        allowance: Allowance::default(),
        saving: None,
        limits_memory: false,
        deadline: None,
        recorder,
        dir: std::env::current_dir()?,
        case_dirs: false,
        packing: None,
        environment,
        grace: GRACE,
        bell: None,
    })
}

impl PmcArgs {
    /// The DAG's path with a dot and `suffix` after it, such as `X.dag.rescue`.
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
