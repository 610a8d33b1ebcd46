//! Cancels the jobs of a round that are still in the queue.
//!
//! scancel lists the pending jobs and then kills them, so it can hit one that has started in
//! between. That must not pass for the user's cancel, which stops the farm. So the jobs are put on
//! record first, and a job that finds itself on that record leaves before it can record anything.
//! A job that started before the record was written is no longer pending, so scancel spares it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Activity;
use crate::case::RoundNumber;
use crate::slurm;
use crate::state::{Farm, Role, Round, job_records};
use crate::store::claims::Claims;

/// Cancels the pending jobs that would run cases, and says how many there were.
pub fn prune_pending(farm: &Farm) -> Result<usize> {
    let activity = Activity::of(farm)?;
    activity.require_known()?;
    activity.require_own_or_root()?;
    prune_in(&activity)
}

/// Cancels the pending jobs if no case is left for them to claim, and says whether it did.
pub fn prune_if_all_started(activity: &Activity) -> Result<bool> {
    let own = activity.latest.as_ref().filter(|_| activity.other_user.is_none());
    let Some(round) = own else { return Ok(false) };
    let Some(layout) = round.plan.layout() else { return Ok(false) };
    Ok(Claims::new(round.files.claims(), layout, String::new()).all_started()?
        && prune_in(activity)? > 0)
}

/// Prunes the round's pending jobs, unless another worker already has. A worker calls this on
/// finding that every case has started.
pub fn prune_once(round: &Round) -> Result<()> {
    if job_records::mark_pruning(&round.files)? {
        let activity = Activity::of(&round.farm)?;
        activity.require_known()?;
        if activity.latest.as_ref().is_some_and(|latest| latest.number == round.number) {
            prune_in(&activity)?;
        }
    }
    Ok(())
}

fn prune_in(activity: &Activity) -> Result<usize> {
    let latest = activity.latest.as_ref();
    let number = latest.map_or(RoundNumber::IMPORTED, |round| round.number);
    let pending = activity.live_in(number, Role::Cases).filter(|job| job.is_pending());
    let pending = Vec::from_iter(pending);
    if let Some(round) = latest.filter(|_| !pending.is_empty()) {
        let tasks = Vec::from_iter(pending.iter().filter_map(|job| job.task));
        job_records::mark_pruning(&round.files)?;
        job_records::list_as_pruned(&round.files, &tasks)?;
    }
    let arrays = BTreeSet::from_iter(pending.iter().map(|job| job.id));
    arrays.into_iter().try_for_each(slurm::cancel_pending)?;
    Ok(pending.len())
}
