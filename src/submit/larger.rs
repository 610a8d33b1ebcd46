//! Sizes the larger jobs that `-auto` submits for the cases that have outgrown the user's.

use std::time::Duration;

use anyhow::Result;

use super::checks::limits::SiteLimits;
use super::{SbatchBuilder, fit};
use crate::config::{Config, Profile};
use crate::request::{Capacity, Room};
use crate::slurm::{Options, Site};
use crate::state::{Misfits, Submission, SubmitArgs};

/// The memory and the time up to which jobs may be raised, if that could come to be needed.
pub fn ceiling(
    (site, limits): (&Site, &SiteLimits),
    (config, profile): (&Config, &Profile),
    args: &SubmitArgs,
    options: &Options,
) -> Option<Capacity> {
    if !args.auto || (config.max_memory_per_case.is_none() && config.max_time_per_case.is_none()) {
        return None;
    }
    let has_all_memory = config.whole_node
        || !profile.takes_memory_requests
        || options.value("mem").is_some_and(|_| options.memory_per_node(1).is_none());
    let node = || site.largest_node_of(options).map_or(u32::MAX, |node| node.memory);
    // An amount for each CPU is rounded up, and their sum must still fit.
    let cpus = options.cpus_of_tasks().filter(|_| options.memory_option() == Some("mem-per-cpu"));
    let cpus = cpus.unwrap_or(1).max(1);
    let memory = if has_all_memory { 0 } else { node() / cpus * cpus };
    let time = limits.longest_time(options).min(config.max_time.unwrap_or(Duration::MAX));
    Some(config.capacity(Room { memory, ..Room::default() }, Some(time)))
}

/// Whether jobs of this `capacity` may be raised to `need`.
pub fn is_within_reach(need: Capacity, capacity: Capacity, submission: &Submission) -> bool {
    submission.ceiling.is_some_and(|ceiling| capacity.join(ceiling).holds(need))
}

/// Sets the size of a round's jobs: larger for these cases, or without any, as the user gave it.
pub fn resize(
    submission: &mut Submission,
    outgrown: Option<&Misfits>,
    builder: &SbatchBuilder,
    config: &Config,
) -> Result<()> {
    submission.more.clear();
    if let Some(Misfits { cases, need, capacity }) = outgrown {
        // A job with CPUs for several of the cases gets memory for as many, or those would be idle.
        let by_cpus =
            if config.packs_cases() { capacity.room.cpus / need.room.cpus.max(1) } else { 1 };
        let together = by_cpus.min((cases.len() as u32).div_ceil(submission.jobs.max(1)));
        let most = submission.ceiling.map_or(0, |ceiling| ceiling.room.memory);
        let is_known = most < u32::MAX / 2;
        let together = together.min(most / need.room.memory.max(1)).max(1);
        let mut need = *need;
        if is_known && need.room.memory > capacity.room.memory {
            need.room.memory *= together;
        }
        submission.more = fit::arguments(need, *capacity, config, &builder.options);
    }
    let larger = builder.with_arguments(&submission.more)?;
    (submission.time_limit, submission.least_time) = (larger.time_limit()?, larger.least_time()?);
    Ok(())
}
