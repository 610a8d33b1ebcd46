//! Decides which of a round's queued jobs are still needed, once its cases have all started.
//!
//! In most rounds none is. Where jobs roll, each busy job keeps one successor, since it may yet hand
//! a case on. Slurm would start those in the places of the jobs that have left, so farm also lowers
//! the array's throttle. It goes a quarter below the number of busy jobs, so that most jobs of a large
//! round can leave without a call to Slurm.

use anyhow::{Context, Result};

use super::{Activity, pruning};
use crate::slurm;
use crate::state::{JobRecords, Mark, Role, Round, job_records};

/// Prunes the spare jobs if no case is left for them to claim, and says whether there were any.
pub fn prune_if_all_started(activity: &Activity) -> Result<bool> {
    let own = activity.latest.as_ref().filter(|_| activity.other_user.is_none());
    let Some(round) = own else { return Ok(false) };
    let Some(mut claims) = round.claims()? else { return Ok(false) };
    Ok(claims.all_started()? && !round.is_open()? && prune_in(activity, round)?)
}

/// Prunes the spare jobs, unless another worker already has. A worker calls this on finding that
/// every case has started.
pub fn prune_once(round: &Round) -> Result<()> {
    if job_records::mark_pruning(&round.files)? { prune(round) } else { Ok(()) }
}

/// Keeps a spare job from starting in the place of one that has left with no case on offer.
pub fn close_place(round: &Round) -> Result<()> {
    let (busy, lowered) = (JobRecords::read(&round.files)?.busy_jobs(), lowered_throttle(round));
    if lowered.is_some_and(|throttle| throttle <= busy) {
        return Ok(());
    }
    // Jobs that leave in the same second need not wait for Slurm to see this.
    if lowered.is_some() {
        round.files.mark(Mark::Throttled, &throttle_for(busy).to_string())?;
    }
    prune(round)
}

/// Lets a spare job start in the place of one that has left cases on offer.
pub fn open_place(round: &Round) -> Result<()> {
    let Some(lowered) = lowered_throttle(round) else { return Ok(()) };
    let wanted = round.submission()?.jobs.min(JobRecords::read(&round.files)?.busy_jobs() + 1);
    if lowered < wanted { set_throttle(round, wanted) } else { Ok(()) }
}

/// Prunes the spare jobs, unless a case is on offer.
pub fn prune(round: &Round) -> Result<()> {
    let activity = Activity::of(&round.farm)?;
    activity.require_known()?;
    if activity.latest.as_ref().is_some_and(|latest| latest.number == round.number) {
        prune_in(&activity, round)?;
    }
    Ok(())
}

/// Lets all of the round's jobs run again, if the throttle has been lowered. Pushed cases need that.
pub fn restore_throttle(round: &Round) -> Result<()> {
    let jobs = round.submission()?.jobs;
    match lowered_throttle(round) {
        Some(lowered) if lowered < jobs => set_throttle(round, jobs),
        _ => Ok(()),
    }
}

fn lowered_throttle(round: &Round) -> Option<u32> {
    round.files.marked(Mark::Throttled)?.parse().ok()
}

fn throttle_for(busy: u32) -> u32 {
    (busy - busy / 4).max(1)
}

fn set_throttle(round: &Round, jobs: u32) -> Result<()> {
    let arrays = round.files.job_ids(Role::Cases)?;
    slurm::throttle(*arrays.first().context("the array's id is lost")?, jobs)?;
    round.files.mark(Mark::Throttled, &jobs.to_string())
}

fn prune_in(activity: &Activity, round: &Round) -> Result<bool> {
    let pending = Vec::from_iter(activity.pending_tasks(round.number));
    let Some(submission) = round.plan.rolling() else {
        return pruning::prune_some(round, &pending).map(|()| !pending.is_empty());
    };
    let records = JobRecords::read(&round.files)?;
    let busy = activity.array_elements(round.number).into_iter().filter(|(task, job)| {
        *task <= submission.array_size()
            && job.is_live()
            && !job.is_queued()
            && !records.is_out(*task)
    });
    let busy = busy.count();
    // A job hands its cases on before it says that it has left, so they are looked for afterwards.
    let is_owed = || round.claims()?.map_or(Ok(false), |mut claims| claims.is_anything_owed());
    if pending.is_empty() || is_owed()? {
        return Ok(false);
    }

    // A farm that has had a push may get another, which every job could be needed for.
    let expects_pushes =
        round.is_open()? || round.inbox().catch_up()?.iter().any(|it| it.push().is_some());
    let mut kept = match expects_pushes {
        true if busy > 0 => pending.clone(),
        _ => activity.pending_successors(round).into_iter().take(busy).collect(),
    };
    if !kept.is_empty()
        && let Err(error) = set_throttle(round, throttle_for(busy as u32))
    {
        // They would start one after the other, with nothing to do.
        tracing::warn!("cannot hold the waiting jobs back, so all are cancelled: {error:#}");
        kept.clear();
    }
    let spare = Vec::from_iter(pending.into_iter().filter(|it| kept.binary_search(it).is_err()));
    pruning::prune_some(round, &spare).map(|()| !spare.is_empty())
}
