//! Joins a round's records with what Slurm still remembers, to say why each of its jobs ended.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Activity;
use crate::state::{JobEnd, JobRecords, Ledger, Mark, Round, RunEvidence, WorkerName};

/// Why each of the round's jobs ended, by array index. Call it once none runs. A job that is still
/// queued has no end.
pub fn of(round: &Round, ledger: &Ledger, activity: &Activity) -> Result<BTreeMap<u32, JobEnd>> {
    let Some(submission) = &round.plan.submission else { return Ok(BTreeMap::new()) };
    let (records, jobs) = (JobRecords::read(&round.files)?, activity.array_elements(round.number));
    let tasks =
        BTreeSet::from_iter((1..=submission.array_size()).chain(round.files.added_tasks()?));
    let end_of = |task| {
        let (run, job) = (records.last_run(task), jobs.get(&task));
        if job.is_some_and(|job| job.is_queued()) {
            return None;
        }
        let leader =
            ledger.worker(round.number, WorkerName { task, restart: run.restart, rank: 0 });
        let known = records.evidence(run, leader.map(|leader| leader.own_account()));
        let final_state = job.and_then(|job| job.final_state()).or(known.final_state);
        Some((task, RunEvidence { final_state, ..known }.job_end()))
    };
    Ok(tasks.into_iter().filter_map(end_of).collect())
}

/// Whether someone has cancelled a job of a round that is still running, as far as that can be told
/// without the journals. `activity` must be older than `records`.
pub fn shows_cancel(round: &Round, records: &JobRecords, activity: &Activity) -> Result<bool> {
    let jobs = activity.array_elements(round.number);
    let is_cancelled = |task: u32| {
        let job = jobs.get(&task);
        let known = records.evidence(records.last_run(task), None);
        let final_state = job.and_then(|job| job.final_state()).or(known.final_state);
        !job.is_some_and(|job| job.is_live())
            && RunEvidence { final_state, ..known }.job_end().is_cancel()
    };
    Ok((1..=round.submission()?.array_size()).chain(round.files.added_tasks()?).any(is_cancelled))
}

/// Whether someone cancelled any of the round's jobs, which releases the jobs that wait for them too.
pub fn any_was_cancelled(round: &Round, ledger: &Ledger, activity: &Activity) -> Result<bool> {
    let by_older_release = round.files.marked(Mark::Cancelled).is_some_and(|id| !id.is_empty());
    Ok(by_older_release || of(round, ledger, activity)?.values().any(|end| end.is_cancel()))
}
