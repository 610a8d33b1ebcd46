//! Stops a round's successors for whatever would stop the next round.
//!
//! No process watches over a round. So each successor asks, before it runs a line of the job script,
//! whether it should have started. If not, it cancels those behind it too. The jobs that are running
//! go on, and the follow-up job then gives its verdict as after any round.

use anyhow::Result;
use tracing::{info, warn};

use crate::case::Outcome;
use crate::queue::{Activity, job_ends, pruning, spare_jobs};
use crate::state::job_records::{self, Run};
use crate::state::{Departure, JobRecords, Mark, Round, time_limits};
use crate::store::journal::{self, Record};
use crate::wording::count;

const CANCELLED: &str = "one of its jobs was cancelled";

/// Whether a job that has just begun should run its script.
pub fn may_start(round: &Round, run: Run) -> Result<bool> {
    if !round.plan.is_successor(run.task) {
        return Ok(true);
    }
    let leave = || job_records::note_departure(&round.files, run, Departure::Blameless);
    if let Some(reason) = reason_to_halt(round)? {
        info!("This job runs no case: {reason}.");
        leave()?;
        halt(round, &reason)?;
        return Ok(false);
    }
    let is_owed = || round.claims()?.map_or(Ok(true), |mut claims| claims.is_anything_owed());
    if is_owed()? || round.is_open()? {
        return Ok(true);
    }
    leave()?;
    if let Err(error) = spare_jobs::prune(round) {
        warn!("cannot prune the pending jobs: {error:#}");
    }
    // A pusher that has counted on this job has published by now.
    if is_owed()? {
        job_records::take_back_departure(&round.files, run)?;
        return Ok(true);
    }
    info!("No case is left for this job.");
    Ok(false)
}

/// Cancels the successors without waiting for the next of them to start. A cancelled job calls this.
pub fn halt_for_cancel(round: &Round) -> Result<()> {
    let is_first = round.files.marked(Mark::Halted).is_none() && !round.is_ended();
    if round.plan.rolling().is_some() && is_first { halt(round, CANCELLED) } else { Ok(()) }
}

fn halt(round: &Round, reason: &str) -> Result<()> {
    if round.files.marked(Mark::Halted).is_none() {
        round.files.mark(Mark::Halted, reason)?;
        round.log(&format!("cancelling the jobs that wait for their turn: {reason}"));
    }
    let activity = Activity::of(&round.farm)?;
    activity.require_known()?;
    pruning::prune_some(round, &activity.pending_successors(round))
}

fn reason_to_halt(round: &Round) -> Result<Option<String>> {
    if let Some(reason) = round.files.marked(Mark::Halted) {
        return Ok(Some(reason));
    }
    if round.is_ended() || round.is_stopped() {
        return Ok(Some("the farm has been stopped".into()));
    }
    // Only Slurm knows of a job that was cancelled in the queue. If it does not answer, the next
    // successor will ask again.
    let activity = Activity::at_a_glance(round)?;
    let records = JobRecords::read(&round.files)?;
    if round.files.marked(Mark::Cancelled).is_some()
        || (activity.unknown.is_none() && job_ends::shows_cancel(round, &records, &activity)?)
    {
        return Ok(Some(CANCELLED.into()));
    }

    let departures =
        records.departures().map(|(_, it)| it).filter(|it| *it != Departure::Blameless);
    let jobs = round.submission()?.jobs as usize;
    let in_vain = departures.take_while(|it| *it != Departure::Progress).take(jobs).count();
    Ok(if in_vain == 0 {
        None
    } else if round.files.worker_names()?.is_empty() {
        Some("no job has got as far as `farm work`".into())
    } else if in_vain == jobs {
        Some(format!("no case was finished by {} in a row", count(jobs, "job")))
    } else {
        is_hopeless(round, &records)?.then(|| "no job has finished a case".into())
    })
}

/// Whether a job has had all of its time in vain, and no other has done better. Waiting for N such
/// jobs would let as many successors waste their time too.
fn is_hopeless(round: &Round, records: &JobRecords) -> Result<bool> {
    let had_full_limit = |task| time_limits::is_full(round, records.last_run(task));
    // Each departure is a file, so the search ends at the first sign of progress.
    Ok(records.departures().all(|(_, it)| it != Departure::Progress)
        && records
            .departures()
            .any(|(task, it)| it != Departure::Blameless && had_full_limit(task))
        && !has_finished_a_case(round)?)
}

/// Whether any job of the round, running or not, has brought a case to an end.
fn has_finished_a_case(round: &Round) -> Result<bool> {
    let mut names = round.files.worker_names()?.into_iter();
    let mut has_finished = false;
    while !has_finished && let Some(name) = names.next() {
        journal::read(&round.files.journal(name), 0, |record| {
            has_finished |=
                matches!(record, Record::Ended(it) if it.outcome != Outcome::Interrupted);
        })?;
    }
    Ok(has_finished)
}
