//! Finds what will run the cases that have just been pushed, and starts jobs if that is the farm's
//! duty.
//!
//! The caller has published first. A job says that it has left, and a judge records its verdict,
//! before either reads the inbox for the last time. So whatever has not said so yet will see the cases.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::{follow_up, verdict};
use crate::queue::{Activity, FarmJob};
use crate::slurm;
use crate::state::{Farm, JobRecords, Mark, Role, Round};
use crate::store::files;
use crate::time::Timestamp;

/// For how long Slurm's answer serves all pushers, so that a loop of pushes spares the controller.
const TRUSTED: Duration = Duration::from_secs(5);

/// What will run a pushed case. The names of the variants are values in `--json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runner {
    /// A job that is running, or a local run.
    Running,
    Queued,
    /// A round that a job in the queue will start.
    NextRound,
    /// A round that this push has started.
    NewRound,
    /// Nothing, until the user starts a round.
    Nothing,
}

/// What Slurm last told a pusher: when, what would run the cases, and its task if that is a job.
type Answer = (Timestamp, Runner, Option<u32>);

pub fn after_push(farm: &Farm) -> Result<Runner> {
    let Some(round) = Round::latest(farm)?.filter(|round| !round.is_stopped()) else {
        return Ok(Runner::Nothing);
    };
    if let Some(runner) = by_recent_answer(&round)? {
        return Ok(runner);
    }
    let activity = Activity::of(farm)?;
    activity.require_known()?;
    let Some(round) = activity.latest.as_ref().filter(|round| !round.is_stopped()) else {
        return Ok(Runner::Nothing);
    };
    let records = JobRecords::read(&round.files)?;
    if activity.is_local_run {
        return Ok(if records.is_out(0) { Runner::Nothing } else { Runner::Running });
    }
    let Some(submission) = &round.plan.submission else { return Ok(Runner::Nothing) };
    if activity.owner.is_some() {
        // The round is being submitted, perhaps with no job but that of `final.sh`.
        return Ok(if submission.jobs > 0 { Runner::Queued } else { Runner::Nothing });
    }
    let mut jobs = Vec::from_iter(activity.array_elements(round.number));
    jobs.retain(|(task, job)| job.is_live() && !records.is_out(*task));
    let remember = |runner, task: Option<u32>| {
        // This only spares later pushers a question.
        _ = files::write_json(
            &round.files.mark_file(Mark::Asked),
            &(Timestamp::now(), runner, task),
        );
        Ok(runner)
    };
    if let Some((task, job)) = jobs.iter().min_by_key(|(_, job)| job.is_queued()) {
        let missing = (submission.jobs as usize).saturating_sub(jobs.len());
        if missing > 0 && round.is_open()? {
            info!(
                "This round has no successor left. For more jobs, type `farm add {}`.",
                missing as u32 * round.plan.config.nodes_per_job
            );
        }
        return remember(
            if job.is_queued() { Runner::Queued } else { Runner::Running },
            Some(*task),
        );
    }
    if submission.args.goes_on() && awaits_verdict(round, &activity) {
        return remember(Runner::NextRound, None);
    }
    // A farm that is not open goes on only if the push has come while it was still ending.
    let has = |mark| round.files.marked(mark).is_some();
    let is_being_closed = has(Mark::Resting) && !has(Mark::Verdict);
    if activity.is_over() && !round.is_open()? && !is_being_closed {
        return remember(Runner::Nothing, None);
    }
    let final_has_begun = activity.live_in(round.number, Role::Final).any(|job| !job.is_queued());
    let has_jobs = activity.live_job(round, Role::Cases).is_some();
    let may_go_on = submission.args.auto && follow_up::is_possible(round)?;
    if !may_go_on || final_has_begun || has_jobs {
        return Ok(Runner::Nothing);
    }
    if !follow_up::run_if_latest(farm, round.number)? {
        return after_push(farm);
    }
    if !round.is_ended() {
        return Ok(Runner::Nothing);
    }
    // That job would only find that it has come too early.
    _ = activity.live_job(round, Role::Final).map(slurm::cancel_pending);
    Ok(Runner::NewRound)
}

/// Whether a job in the queue has yet to give its verdict on the round.
pub(super) fn awaits_verdict(round: &Round, activity: &Activity) -> bool {
    let judges = |it: &FarmJob| {
        (it.round, it.role) == (round.number, Role::FollowUp)
            || (it.round > round.number && it.role == Role::Cases)
    };
    activity.live_jobs().any(judges) && !verdict::is_on_record(round)
}

fn by_recent_answer(round: &Round) -> Result<Option<Runner>> {
    let answer = files::read_json::<Answer>(&round.files.mark_file(Mark::Asked)).ok().flatten();
    let now = Timestamp::now();
    let Some((_, runner, task)) = answer.filter(|(at, ..)| *at <= now && now - *at < TRUSTED)
    else {
        return Ok(None);
    };
    if runner == Runner::Nothing {
        return Ok(Some(runner));
    }
    let has_left = |task| JobRecords::read(&round.files).map(|records| records.is_out(task));
    let may_be_gone = verdict::is_on_record(round)
        || round.files.marked(Mark::Cancelled).is_some()
        || task.map_or(Ok(false), has_left)?;
    Ok((!may_be_gone).then_some(runner))
}
