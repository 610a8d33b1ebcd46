//! What `farm work` does inside a Slurm job: it becomes the worker, or starts the MPI executor.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracing::warn;

use super::context::{JobContext, JobInfo};
use super::deadline::Deadline;
use super::launch;
use super::this_job::ThisJob;
use crate::case::Stop;
use crate::executor::NoRemoteWorkers;
use crate::slurm::{self, Allocation};
use crate::state::Round;
use crate::store::files::if_new;
use crate::worker::{self, Environment, Relay, Signals};

pub fn work() -> Result<ExitCode> {
    let signals = Signals::catch_in_job(None)?;
    let job = ThisJob::find()?;
    if !worker::follow(&job.relay_name()?, &signals)? && !slurm::is_in_step() {
        warn!(
            "a cancel may not reach this worker: it has a network namespace of its own, or an \
             older farm submitted the job"
        );
    }
    // The job script's TERM trap sets the variable.
    if Signals::ask_to_stop() || std::env::var_os("FARM_SIGNALLED").is_some() {
        return Ok(ExitCode::SUCCESS);
    }
    work_in(&job, signals)
}

/// Runs the job's cases, once the process has been set up to get Slurm's signals.
pub fn work_in(job: &ThisJob, signals: Signals) -> Result<ExitCode> {
    let ThisJob { round, allocation, array, leader } = job.clone();
    let path = round.files.job_info(leader);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    let Some(mut file) =
        if_new(file).with_context(|| format!("cannot write {}", path.display()))?
    else {
        // The job's first `farm work` fills all of its slots.
        return Ok(ExitCode::SUCCESS);
    };
    warn_of_oversubscription(&round, &allocation);
    let info = JobInfo {
        farm_dir: round.farm.dir.clone(),
        round: round.number,
        allocation,
        array,
        leader,
        deadline: Deadline::at_start(job)?,
        relay: Relay::new_name(),
        environment: Environment::inherited(),
    };
    let context = JobContext { info, round };
    match &context.round.submission()?.mpi_executor {
        None => work_alone(&context, signals),
        Some(executor) => {
            file.write_all(&postcard::to_stdvec(&context.info)?)?;
            file.sync_data()?;
            let code = launch::run(&context, executor, &path, signals);
            // Of no use now, and environments are large.
            file.set_len(0)?;
            code
        }
    }
}

pub(super) fn work_alone(context: &JobContext, signals: Signals) -> Result<ExitCode> {
    let mut node = context.open(0, signals)?;
    let stop = context.lead(vec![node.host], &mut node.worker, &mut NoRemoteWorkers);
    node.worker.close(&stop)?;
    Ok(exit_code(&stop))
}

/// The exit code of `farm work`. Failed cases do not count, so that they cannot end a job script
/// under `set -e`.
pub(super) fn exit_code(stop: &Stop) -> ExitCode {
    match stop {
        Stop::Error(_) | Stop::FailingAtOnce => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

fn warn_of_oversubscription(round: &Round, allocation: &Allocation) {
    let config = &round.plan.config;
    if let (true, Some(cores)) = (config.whole_node, config.cores_per_node)
        && let Some(given) = allocation.cpus_per_node.iter().find(|given| **given < cores)
    {
        warn!("cores_per_node is {cores}, but Slurm gave this job a node with {given} CPUs");
    }
}
