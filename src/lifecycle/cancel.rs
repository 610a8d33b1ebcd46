//! Ends a farm's jobs: `farm kill`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::activity::Activity;
use crate::farm::Farm;
use crate::farm::round::{Mark, Role};
use crate::problem::Problem;
use crate::slurm::{self, JobId};
use crate::time::{self, Timestamp};

/// Twice Slurm's usual time between TERM and KILL.
const PATIENCE: Duration = Duration::from_secs(60);
/// The pause before the second look at the queue. The later ones double.
const FIRST_PAUSE: Duration = Duration::from_millis(500);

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
    let since = Timestamp::now();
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
        if Timestamp::now() - since > PATIENCE {
            tracing::warn!("some of the farm is still ending; see `farm queue`");
            break;
        }
        time::sleep((Timestamp::now() - since).max(FIRST_PAUSE));
    }
    if killed.jobs > 0 || killed.local_run {
        farm.log("cancelled with `farm kill`");
    }
    Ok(killed)
}
