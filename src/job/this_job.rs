//! Finds out which job of which round this process runs in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::case::RoundNumber;
use crate::problem::Problem;
use crate::slurm::{Allocation, JobId};
use crate::state::{Farm, Note, Round, WorkerName, pruned, spares};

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
        Self::of(spares::open_restored(&farm, RoundNumber(round))?, allocation)
    }

    pub fn of(round: Round, allocation: Allocation) -> Result<Self> {
        let (array, task) = allocation.array.context("this job is not one of the farm's array")?;
        let leader = WorkerName { task, restart: allocation.restarts, rank: 0 };
        Ok(Self { round, allocation, array, leader })
    }

    /// Whether farm has cancelled this job in the queue, or is about to.
    pub fn is_pruned(&self) -> Result<bool> {
        Ok(pruned::tasks(&self.round.files)?.contains(&self.leader.task))
    }

    pub fn note(&self, note: Note) -> PathBuf {
        note.path(&self.round.files, self.leader.into())
    }

    /// The name of the supervisor's relay. The tag tells apart the jobs of different clusters.
    pub(super) fn relay_name(&self) -> Result<String> {
        let tag = &self.round.submission()?.tag;
        Ok(format!("farm-{tag}-{}.{}", self.allocation.id, self.allocation.restarts))
    }
}
