//! What `farm work` does inside a Slurm job: it becomes the worker, or starts the MPI executor.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tracing::warn;

use super::deadline::Deadline;
use super::jobs::submission_of;
use super::launch;
use super::station::{Briefing, Station};
use crate::case::{RoundNumber, Stop};
use crate::executor::Nobody;
use crate::farm::job_records::{self, Note};
use crate::farm::round::{Round, WorkerName};
use crate::farm::{Farm, repair};
use crate::problem::Problem;
use crate::slurm::{self, Allocation, JobId};
use crate::store::files::if_new;
use crate::worker::{self, Environment, Relay, Signals};

/// Tells `farm-mpi` that it is a rank of a farm's job. The briefing's path follows.
pub const RANK_FLAG: &str = "--farm-rank";

/// The job that the generated script is running in.
#[derive(Clone)]
pub struct ThisJob {
    pub round: Round,
    pub(super) allocation: Allocation,
    pub(super) array: JobId,
    /// The name of its first worker.
    pub leader: WorkerName,
}

impl ThisJob {
    pub fn find() -> Result<Self> {
        let round = std::env::var("FARM_ROUND").ok().and_then(|number| number.parse().ok());
        let (Some(dir), Some(round), Some(allocation)) =
            (std::env::var_os("FARM_DIR"), round, Allocation::current()?)
        else {
            bail!(Problem::new(
                "`farm work` belongs in job_script.sh, in a job that `farm submit` made",
                "start jobs with `farm submit N`, or run the cases here with `farm run`",
            ));
        };
        let farm = Farm::find(Path::new(&dir))?;
        Self::of(repair::open_restored(&farm, RoundNumber(round))?, allocation)
    }

    pub fn of(round: Round, allocation: Allocation) -> Result<Self> {
        let (array, task) = allocation.array.context("this job is not one of the farm's array")?;
        let leader = WorkerName { task, restart: allocation.restarts, rank: 0 };
        Ok(Self { round, allocation, array, leader })
    }

    /// Whether farm has cancelled this job in the queue, or is about to.
    pub fn is_pruned(&self) -> Result<bool> {
        Ok(job_records::pruned_tasks(&self.round.files)?.contains(&self.leader.task))
    }

    pub fn note(&self, note: Note) -> PathBuf {
        note.path(&self.round.files, self.leader.into())
    }

    /// The name of the supervisor's relay. The tag tells apart the jobs of different clusters.
    pub(super) fn relay_name(&self) -> Result<String> {
        let tag = &submission_of(&self.round)?.tag;
        Ok(format!("farm-{tag}-{}.{}", self.allocation.id, self.allocation.restarts))
    }
}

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
    let ThisJob { round, allocation, array, leader } = job.clone();
    let path = round.files.briefing(leader);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    let Some(mut file) =
        if_new(file).with_context(|| format!("cannot write {}", path.display()))?
    else {
        // The job's first `farm work` fills all of its slots.
        return Ok(ExitCode::SUCCESS);
    };
    warn_of_oversubscription(&round, &allocation);
    let briefing = Briefing {
        farm_dir: round.farm.dir.clone(),
        round: round.number,
        allocation,
        array,
        leader,
        deadline: Deadline::at_start(&job)?,
        relay: Relay::new_name(),
        environment: Environment::inherited(),
    };
    let station = Station { briefing, round };
    match &submission_of(&station.round)?.mpi_executor {
        None => work_alone(&station, signals),
        Some(executor) => {
            file.write_all(&postcard::to_stdvec(&station.briefing)?)?;
            file.sync_data()?;
            let code = launch::run(&station, executor, &path, signals);
            // Of no use now, and environments are large.
            file.set_len(0)?;
            code
        }
    }
}

pub(super) fn work_alone(station: &Station, signals: Signals) -> Result<ExitCode> {
    let mut node = station.open(0, signals)?;
    let stop = station.lead(vec![node.host], &mut node.worker, &mut Nobody);
    node.worker.close(&stop)?;
    Ok(exit_code(&stop))
}

/// Failed cases are the farm's business, and must not end a job script under `set -e`.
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
