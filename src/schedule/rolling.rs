//! How many successors a round queues. A **successor** is a job that waits until another of the
//! round has ended, and then takes its place.

use std::time::Duration;

/// The most successors for each job that runs at once.
const MOST_FOR_EACH_JOB: u64 = 10;
/// Allows for the error of the mean runtime, and for what is lost at the ends of jobs.
const MARGIN: f64 = 1.2;

/// The work that a round starts with.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub cases: u64,
    /// How many cases a job runs at once.
    pub slots: u64,
    /// The mean runtime of a case, if some have succeeded.
    pub mean: Option<Duration>,
    /// The time that a job has for cases, unless that is unlimited.
    pub window: Option<Duration>,
}

/// How many successors `jobs` jobs should have, before the cluster's limits. Each job has at least
/// one, for the cases that it may hand on. A backlog of `None` stands for work without a known end.
pub fn successors(jobs: u64, backlog: Option<Backlog>) -> u64 {
    let needed = backlog.map_or(u64::MAX, |Backlog { cases, slots, mean, window }| {
        let waves = cases.div_ceil(slots);
        let share = mean.map(|mean| mean.div_duration_f64(window.unwrap_or(Duration::MAX)));
        share.map_or(waves, |share| waves.min((MARGIN * share * waves as f64).ceil() as u64))
    });
    needed.clamp(jobs, jobs * MOST_FOR_EACH_JOB)
}

/// The most successors beside `jobs` jobs, where a round may have `most_jobs` in all. They take half
/// of the room that is left, so that the user can still submit other work, or type `farm add`.
pub fn room_for_successors(jobs: u64, most_jobs: u64) -> u64 {
    most_jobs.saturating_sub(jobs) / 2
}
