//! Finds out what of a farm is still alive: its Slurm jobs, or a local run.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, bail};

use super::job_ends;
use crate::case::RoundNumber;
use crate::compat::meta;
use crate::farm::Farm;
use crate::farm::owner::Owner;
use crate::farm::round::{Role, Round, WorkerName};
use crate::problem::Problem;
use crate::slurm::{self, Job, JobId};
use crate::store::fresh;
use crate::words::count;

pub struct FarmJob {
    pub round: RoundNumber,
    pub role: Role,
    pub job: Job,
}

#[derive(Default)]
pub struct Activity {
    pub latest: Option<Round>,
    /// The process that is running or submitting the latest round.
    pub owner: Option<Owner>,
    /// Ended jobs too, for as long as Slurm remembers them.
    pub jobs: Vec<FarmJob>,
    /// In any farm or none, if Slurm was asked about this user.
    pub live_jobs_of_user: Option<u32>,
    /// Why Slurm could not say. The jobs are then unknown, never finished.
    pub unknown: Option<String>,
    /// Set once some time has passed, in which pending jobs may have started.
    pub is_stale: bool,
}

impl Activity {
    pub fn of(farm: &Farm) -> Result<Self> {
        let mut latest = farm.latest_round()?;
        loop {
            let Some(round) = latest else { return Ok(Self::before_takeover(farm)) };
            let activity = Self::as_of(&round)?;
            // Meanwhile a follow-up job may have handed over to a new round, or a submit that failed
            // may have given the number to another.
            latest = farm.latest_round()?;
            let identity = |round: &Round| {
                (round.number, round.plan.submission.as_ref().map(|it| it.tag.clone()))
            };
            if latest.as_ref().map(identity) == Some(identity(&round)) {
                return Ok(activity);
            }
        }
    }

    fn as_of(round: &Round) -> Result<Self> {
        // The owner first: it lets go only once its jobs are in the queue.
        let owner = Owner::living(&round.files.owner())?;
        let mut activity = Self { latest: Some(round.clone()), owner, ..Self::default() };
        // A user's round starts only when all before it have ended, so older ones need no look.
        if let Some(submission) = &round.plan.submission {
            match slurm::jobs_of(submission.uid) {
                Ok(jobs) => {
                    let is_user = submission.uid == nix::unistd::getuid().as_raw();
                    activity.live_jobs_of_user = is_user.then(|| slurm::count_live(&jobs));
                    activity.jobs = recognise(round, &submission.tag, &jobs)?;
                    if round.plan.config.layout.is_metas() {
                        activity.add_metas(&round.farm, jobs);
                    }
                    // Whichever command comes first must do this, before Slurm forgets.
                    if is_user {
                        _ = job_ends::keep_final_states(&activity);
                    }
                }
                Err(error) => activity.unknown = Some(format!("{error:#}")),
            }
        }
        Ok(activity)
    }

    fn before_takeover(farm: &Farm) -> Self {
        let mut activity = Self::default();
        if meta::is_layout_of(&farm.dir) && slurm::require_sbatch().is_ok() {
            match slurm::jobs_of(nix::unistd::getuid().as_raw()) {
                Ok(jobs) => {
                    activity.live_jobs_of_user = Some(slurm::count_live(&jobs));
                    activity.add_metas(farm, jobs);
                }
                // Slurm's commands may be installed on a machine that belongs to no cluster.
                Err(error) if error.to_string().contains("configuration") => {}
                Err(error) => activity.unknown = Some(format!("{error:#}")),
            }
        }
        activity
    }

    /// Adds the live jobs that META-Farm itself has submitted from the farm.
    fn add_metas(&mut self, farm: &Farm, jobs: Vec<Job>) {
        let ours: HashSet<_> = self.jobs.iter().map(|job| job.job.id).collect();
        for job in jobs.into_iter().filter(|job| job.is_live() && !ours.contains(&job.id)) {
            let script = job.script.file_name().unwrap_or_default().to_string_lossy();
            let role = match script.split(' ').next() {
                Some(meta::RESUBMIT_SCRIPT) => Role::FollowUp,
                Some("final.sh") => Role::Final,
                Some("job_script.sh") => Role::Cases,
                _ => continue,
            };
            if job.work_dir.canonicalize().is_ok_and(|dir| dir == farm.dir) {
                self.jobs.push(FarmJob { round: RoundNumber::IMPORTED, role, job });
            }
        }
    }

    /// Whether neither farm nor META-Farm has a job or a round to show.
    pub fn is_untouched(&self) -> bool {
        self.latest.is_none() && self.is_over()
    }

    pub fn live_jobs(&self) -> impl Iterator<Item = &FarmJob> {
        self.jobs.iter().filter(|job| job.job.is_live())
    }

    /// Those that run the round's cases.
    pub fn live_arrays(&self, round: RoundNumber) -> Vec<JobId> {
        let jobs = self.live_jobs().filter(|job| (job.round, job.role) == (round, Role::Cases));
        Vec::from_iter(BTreeSet::from_iter(jobs.map(|job| job.job.id)))
    }

    pub fn is_over(&self) -> bool {
        self.owner.is_none() && self.unknown.is_none() && self.live_jobs().next().is_none()
    }

    pub fn may_be_running(&self, round: RoundNumber, worker: WorkerName) -> bool {
        let Some(latest) = self.latest.as_ref().filter(|latest| latest.number == round) else {
            return false;
        };
        if latest.plan.submission.is_none() {
            return self.owner.is_some();
        }
        self.unknown.is_some()
            || self.live_jobs().any(|FarmJob { round: of, role, job }| {
                (*of, *role, job.task) == (round, Role::Cases, Some(worker.task))
                    && (self.is_stale || !job.is_pending())
            })
    }

    pub fn require_known(&self) -> Result<()> {
        match &self.unknown {
            Some(cause) => bail!(Problem::new(
                format!("the state of this farm's jobs is unknown: {cause}"),
                "try again on the cluster, when `squeue` answers",
            )),
            None => Ok(()),
        }
    }

    pub fn require_over(&self) -> Result<()> {
        self.require_known()?;
        let what = match (&self.owner, self.live_jobs().count()) {
            (None, 0) => return Ok(()),
            (Some(Owner { host, pid, .. }), _) => format!("process {pid} on {host} is running it"),
            (None, jobs) if self.live_jobs().all(|job| job.round == RoundNumber::IMPORTED) => {
                format!("META-Farm has {} queued or running", count(jobs, "job"))
            }
            (None, jobs) => format!("it has {} queued or running", count(jobs, "job")),
        };
        bail!(Problem::new(
            format!("this farm is still live: {what}"),
            "wait for it with `farm wait`, or end it with `farm kill`",
        ))
    }
}

/// Picks out the jobs of the rounds since the user's own, which share a tag.
fn recognise(latest: &Round, tag: &str, jobs: &[Job]) -> Result<Vec<FarmJob>> {
    let farm = &latest.farm;
    let mut ours = Vec::new();
    // One beyond the latest, which another node may have made since we looked.
    let made = (latest.plan.origin.0..=latest.number.next().0).map(RoundNumber);
    let ahead = latest.plan.rounds_ahead().map(|round| (round, latest.origin().ahead(round)));
    for (round, files) in made.map(|round| (round, farm.files_of(round))).chain(ahead) {
        let added = files.added();
        for role in Role::ALL {
            let (script, ids) = (files.script(role, tag), files.job_ids(role)?);
            // A site's wrapper may submit a copy of the script. Ids alone would not do: Slurm
            // reuses them, and a copy of the farm has the same ones on record.
            let by_id = |job: &Job| {
                ids.contains(&job.id)
                    && job.work_dir == farm.dir
                    && !job.script.starts_with(&farm.dir)
            };
            let is_added = |job: &Job| {
                role == Role::Cases
                    && job.script.starts_with(&added)
                    && job.script.to_string_lossy().contains(tag)
            };
            // The farm has been moved. Were it a copy, the original would still be there.
            let is_moved = |job: &Job| {
                job.script.file_name() == script.file_name() && !fresh::exists(&job.script)
            };
            let found = jobs
                .iter()
                .filter(|job| job.script == script || is_added(job) || by_id(job) || is_moved(job));
            ours.extend(found.map(|job| FarmJob { round, role, job: job.clone() }));
        }
    }
    Ok(ours)
}
