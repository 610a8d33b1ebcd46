//! A rank that runs tasks, one at a time.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tracing::debug;

use super::node::RankInfo;
use super::stdio::TaskOutput;
use super::{PmcArgs, setup};
use crate::machine::node_name;
use crate::mpi::{self, LEADER, Link};
use crate::slurm;
use crate::time::Timestamp;
use crate::worker::{Environment, HostScript, HostScriptError, Setup, Signals, Worker};

const HOST_SCRIPT_LIMIT: Duration = Duration::from_secs(60);

/// Rank 0's message to a rank: its number among those of its node, or `None` if the run is called
/// off.
pub type HostRank = Option<usize>;
/// A rank's answer: why it cannot run tasks, or `None` if it is ready.
pub type SetupFailure = Option<String>;

pub fn run(args: &PmcArgs, link: &mut Link, signals: Signals, started: Timestamp) -> Result<()> {
    let (info, bell) = (RankInfo::detect(args)?, link.add_bell());
    link.send(LEADER, &info);
    let (_, Some(host_rank)): (_, HostRank) = link.receive() else { return Ok(()) };

    let environment = environment(link.rank(), host_rank);
    let script = args.host_script.as_ref().filter(|script| host_rank == 0 && !script.is_empty());
    let deadline = args.deadline(started);
    let script = script
        .map(|script| run_host_script(script, link.rank(), &environment, deadline))
        .transpose();
    let failure: SetupFailure =
        script.as_ref().err().map(|cause| format!("{}: Host script {cause}", info.node));

    let output = TaskOutput::new(args, link.rank(), info.node)?;
    let setup = setup(1, Box::new(output), environment)?;
    let worker = Worker::open(Setup { limits_memory: args.strict_limits, bell, ..setup }, signals)?;
    link.send(LEADER, &failure);
    mpi::follow(link, worker).map(drop)
}

/// Runs `--host-script`. The error completes a sentence that starts with "Host script".
fn run_host_script(
    script: &str,
    rank: usize,
    environment: &Environment,
    deadline: Option<Timestamp>,
) -> Result<HostScript, String> {
    // A bare name means a file in this folder if there is one, and otherwise a program on PATH.
    let here = Path::new(".").join(script);
    let mut command = Command::new(if here.is_file() { &here } else { Path::new(script) });
    // Rank 0's stdout is for the records.
    command.stdout(std::io::stderr());
    let time_left = deadline.map_or(Duration::MAX, |at| at - Timestamp::now());
    let limit = time_left.min(HOST_SCRIPT_LIMIT);
    debug!("Worker {rank}: Launching host script {script}");
    let mut unspent = limit;
    let result = HostScript::run(command, environment, || std::mem::take(&mut unspent));
    let code = match &result {
        Ok(_) => Some(0),
        Err(HostScriptError::Failed(status)) => status.code(),
        Err(_) => None,
    };
    if let Some(code) = code {
        debug!("Worker {rank}: Host script exited with status {code}");
    }
    result.map_err(|fault| match fault {
        HostScriptError::TimedOut(_) if limit < HOST_SCRIPT_LIMIT => {
            "timed out at the max wall time".into()
        }
        HostScriptError::NoStart(error) => format!("failed to start: {script}: {error:#}"),
        other => other.to_string(),
    })
}

/// The tasks' environment. It lacks the launcher's variables, which would break a task that uses
/// MPI.
fn environment(rank: usize, host_rank: usize) -> Environment {
    let mut environment = Environment::inherited();
    environment.remove_where(slurm::belongs_to_launch);
    environment.unbind_ranks();
    if let Some(cpus) = environment.number("SLURM_CPUS_ON_NODE") {
        environment.pack_on(&node_name(), cpus);
    } else if environment.get("SLURM_JOB_ID").is_some() {
        // This node is outside the job. A task's `srun` must not wait for the CPUs that ranks hold.
        environment.set("SLURM_OVERLAP", "1");
    }
    environment.remove("PMC_AFFINITY");
    environment.set("PMC_RANK", rank.to_string());
    environment.set("PMC_HOST_RANK", host_rank.to_string());
    environment
}
