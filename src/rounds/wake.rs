//! Finds what will run the cases that have just been pushed, and starts jobs if that is the farm's
//! duty.
//!
//! The caller has published first. A job says that it has left, and a judge records its verdict,
//! before either reads the inbox for the last time. So whatever has not said so yet will see the cases.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::{follow_up, verdict};
use crate::queue::{Activity, FarmJob};
use crate::slurm;
use crate::state::{Farm, JobRecords, Mark, Role, Round};
use crate::store::files;
use crate::time::Timestamp;

/// For how long Slurm's answer serves all pushers, so that a loop of pushes spares the controller.
const TRUSTED: Duration = Duration::from_secs(5);

/// What will run a pushed case. The names of the variants are values in `--json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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

/// What Slurm last told a pusher: when, and the task and state of a job that could take cases.
type Answer = (Timestamp, Option<(u32, bool)>);

pub fn after_push(farm: &Farm) -> Result<Runner> {
    let Some(round) = Round::latest(farm)? else { return Ok(Runner::Nothing) };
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
    if activity.owner.is_some() {
        return Ok(Runner::Queued);
    }
    let Some(submission) = &round.plan.submission else { return Ok(Runner::Nothing) };
    let mut jobs = Vec::from_iter(activity.array_elements(round.number));
    jobs.retain(|(task, job)| job.is_live() && !records.is_out(*task));
    let job = jobs.iter().map(|(task, job)| (*task, job.is_queued())).min_by_key(|it| it.1);
    if job.is_some() || (activity.is_over() && !round.is_open()?) {
        // This only spares later pushers a question.
        _ = files::write_json(&round.files.mark_file(Mark::Asked), &(Timestamp::now(), job));
    }
    if let Some((_, is_queued)) = job {
        return Ok(if is_queued { Runner::Queued } else { Runner::Running });
    }

    if submission.args.goes_on() && awaits_verdict(round, &activity) {
        return Ok(Runner::NextRound);
    }
    // A farm that is not open goes on only if the push has come while it was still ending.
    let is_expected = round.is_open()? || !activity.is_over();
    let final_has_begun = activity.live_in(round.number, Role::Final).any(|job| !job.is_queued());
    let has_jobs = activity.live_job(round, Role::Cases).is_some();
    let may_go_on = submission.args.auto && is_expected && follow_up::is_possible(round)?;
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
    let Some((_, job)) = answer.filter(|(at, _)| *at <= now && now - *at < TRUSTED) else {
        return Ok(None);
    };
    let Some((task, is_queued)) = job else { return Ok(Some(Runner::Nothing)) };
    let may_be_gone = round.is_stopped()
        || verdict::is_on_record(round)
        || round.files.marked(Mark::Cancelled).is_some()
        || JobRecords::read(&round.files)?.is_out(task);
    Ok((!may_be_gone).then_some(if is_queued { Runner::Queued } else { Runner::Running }))
}
