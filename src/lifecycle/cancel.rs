//! Ends a farm's jobs: all of them, or only those that have not started.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::activity::{Activity, FarmJob};
use crate::case::RoundNumber;
use crate::farm::Farm;
use crate::farm::round::{Mark, Role, Round};
use crate::problem::Problem;
use crate::slurm::{self, JobId};
use crate::store::claims::Claims;

/// Twice Slurm's usual time between TERM and KILL.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Killed {
    pub jobs: usize,
    pub local_run: bool,
}

/// Returns once nothing of the farm is left, so that the user can resubmit at once.
pub fn kill_all(farm: &Farm) -> Result<Killed> {
    let (mut killed, mut cancelled) = (Killed::default(), BTreeSet::new());
    // A mark would rewrite the story of a round that ended by itself.
    if Activity::of(farm)?.is_over() {
        return Ok(killed);
    }
    let since = Instant::now();
    loop {
        // Marked before looking, since a follow-up job may be submitting right now.
        let round = farm.latest_round()?;
        let marking = round.as_ref().map_or(Ok(()), |round| round.files.mark(Mark::Killed, ""));
        let activity = Activity::of(farm)?;
        activity.require_known()?;
        if activity.is_over() {
            break;
        }
        // Cancelling an array first would release the jobs that wait for it.
        for role in [Role::FollowUp, Role::Final, Role::Cases] {
            let jobs = activity.live_jobs().filter(|job| job.role == role).map(|job| job.job.id);
            let new: Vec<JobId> = jobs.filter(|id| !cancelled.contains(id)).collect();
            killed.jobs += new.len();
            let new = Vec::from_iter(BTreeSet::from_iter(new).into_iter().rev());
            if !new.is_empty() {
                slurm::cancel(&new)?;
                cancelled.extend(new);
            }
        }
        let runner =
            activity.owner.filter(|_| round.is_some_and(|round| round.plan.submission.is_none()));
        if let Some(runner) = runner.filter(|_| !killed.local_run) {
            if !runner.is_here() {
                marking?;
                bail!(Problem::new(
                    format!("the farm is running on {}; it will start no more cases", runner.host),
                    "to end the running ones too, type `farm kill` there",
                ));
            }
            kill(Pid::from_raw(runner.pid as i32), Signal::SIGTERM)?;
            killed.local_run = true;
        }
        if since.elapsed() > PATIENCE {
            tracing::warn!("some of the farm is still ending; see `farm queue`");
            break;
        }
        std::thread::sleep(Duration::from_millis(200) + since.elapsed() / 4);
    }
    if killed.jobs > 0 || killed.local_run {
        farm.log("cancelled with `farm kill`");
    }
    Ok(killed)
}

/// Cancels the pending jobs that would run cases, and says how many there were.
pub fn prune_pending(farm: &Farm) -> Result<usize> {
    let activity = Activity::of(farm)?;
    activity.require_known()?;
    prune_in(&activity)
}

/// The same where workers share the cases, and none is left to claim. Says whether it did.
pub fn prune_if_all_started(activity: &Activity) -> Result<bool> {
    let Some(round) = &activity.latest else { return Ok(false) };
    let Some(lanes) = round.plan.lanes() else { return Ok(false) };
    Ok(Claims::new(round.files.claims(), lanes, String::new()).all_started()?
        && prune_in(activity)? > 0)
}

fn prune_in(activity: &Activity) -> Result<usize> {
    let latest = activity.latest.as_ref();
    let number = latest.map_or(RoundNumber::IMPORTED, |round| round.number);
    let is_spare =
        |job: &&FarmJob| (job.round, job.role) == (number, Role::Cases) && job.job.is_pending();
    let pending: Vec<_> = activity.live_jobs().filter(is_spare).collect();
    let arrays = Vec::from_iter(BTreeSet::from_iter(pending.iter().map(|job| job.job.id)));
    match latest {
        Some(round) if !arrays.is_empty() => prune(round, &arrays)?,
        _ => arrays.into_iter().try_for_each(slurm::cancel_pending)?,
    }
    Ok(pending.len())
}

/// Prunes `arrays`, and any other that the round has on record.
pub(super) fn prune(round: &Round, arrays: &[JobId]) -> Result<()> {
    // The follow-up job must not take this for the user's `scancel`.
    round.files.mark(Mark::Pruned, "")?;
    let all = BTreeSet::from_iter(
        round.files.job_ids(Role::Cases)?.into_iter().chain(arrays.iter().copied()),
    );
    all.into_iter().try_for_each(slurm::cancel_pending)
}
