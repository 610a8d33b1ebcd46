//! Cancels the jobs of a round that are still in the queue.
//!
//! scancel lists the pending jobs and then kills them, so it can hit one that has started in
//! between. That must not pass for the user's cancel, which stops the farm. So the jobs are put on
//! record first, and a job that finds itself on that record leaves before it can record anything.
//! A job that started before the record was written is no longer pending, so scancel spares it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Activity;
use crate::case::RoundNumber;
use crate::slurm;
use crate::state::{Farm, Role, Round, job_records, pruned};

/// Cancels the pending jobs that would run cases, and says how many there were.
pub fn prune_pending(farm: &Farm) -> Result<usize> {
    let activity = Activity::of(farm)?;
    activity.require_known()?;
    activity.require_own_or_root()?;
    let latest = activity.latest.as_ref();
    let number = latest.map_or(RoundNumber::IMPORTED, |round| round.number);
    let pending = activity.live_in(number, Role::Cases).filter(|job| job.is_pending());
    let pending = Vec::from_iter(pending);
    if let Some(round) = latest.filter(|_| !pending.is_empty()) {
        let tasks = Vec::from_iter(pending.iter().filter_map(|job| job.task));
        job_records::mark_pruning(&round.files)?;
        pruned::add(&round.files, &tasks)?;
    }
    let arrays = BTreeSet::from_iter(pending.iter().map(|job| job.id));
    arrays.into_iter().try_for_each(slurm::cancel_pending)?;
    Ok(pending.len())
}

/// Cancels those of the latest round's pending jobs that have these indices. They are named one by
/// one, so that a job which comes back from a requeue meanwhile is spared.
pub fn prune_some(round: &Round, tasks: &[u32]) -> Result<()> {
    if tasks.is_empty() {
        return Ok(());
    }
    pruned::add(&round.files, tasks)?;
    // scancel cannot both name elements and spare the running ones, so that takes a second look.
    let activity = Activity::of(&round.farm)?;
    activity.require_known()?;
    let mut by_array = BTreeMap::<_, Vec<_>>::new();
    for (task, job) in activity.array_elements(round.number) {
        if job.is_pending() && tasks.binary_search(&task).is_ok() {
            by_array.entry(job.id).or_default().push(task);
        }
    }
    by_array.into_iter().try_for_each(|(array, tasks)| slurm::cancel_elements(array, &tasks))
}
