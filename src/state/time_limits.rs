//! The time limit that a job really had, which `--time-min` or `scontrol update` may have changed.

use std::time::Duration;

use anyhow::Result;

use super::job_records::Run;
use super::{Note, Round, WorkerName};
use crate::slurm::TimeLimit;
use crate::store::{files, fresh};

/// The time limit that the round's jobs were submitted with.
pub fn asked(round: &Round) -> Option<Duration> {
    round.plan.submission.as_ref()?.time_limit
}

/// Records the time limit that Slurm has told the worker's job. Most jobs have what they asked for,
/// and need no file.
pub fn note(round: &Round, worker: WorkerName, limit: TimeLimit) -> Result<()> {
    let path = Note::TimeLimit.path(&round.files, worker.into());
    if limit.as_duration() != asked(round).unwrap_or(Duration::MAX) || fresh::exists(&path) {
        files::write_json(&path, &limit.to_string())?;
    }
    Ok(())
}

/// The last time limit that this run of a job knew of.
pub fn of(round: &Round, run: impl Into<Run>) -> Option<Duration> {
    let noted = files::read_json::<String>(&Note::TimeLimit.path(&round.files, run.into()));
    match noted.ok().flatten().and_then(|text| text.parse().ok()) {
        Some(TimeLimit::Limited(limit)) => Some(limit),
        Some(TimeLimit::Unlimited) => None,
        None => asked(round),
    }
}

/// Whether this run of a job has all the time that its round asked for, as far as it knows.
pub fn is_full(round: &Round, run: impl Into<Run>) -> bool {
    of(round, run).is_none_or(|limit| asked(round).is_some_and(|asked| limit >= asked))
}

/// Whether the worker's job has less time than its round asked for, as far as `--time-min` allows.
/// A case that such a job cuts off is never too long, since the next job may have all of its time.
pub fn was_shortened(round: &Round, worker: WorkerName) -> bool {
    let least = round.plan.submission.as_ref().and_then(|submission| submission.least_time);
    let Some(least) = least else { return false };
    let shorter = least..asked(round).unwrap_or(Duration::MAX);
    of(round, worker).is_some_and(|limit| shorter.contains(&limit))
}
