//! What a job does at its end: it hands on the cases that it has cut off, says that it has left,
//! and prunes the jobs that are no longer needed.
//!
//! A push may race with that. The pusher publishes, and then looks for a job that has not left. The
//! job says that it has left, and then reads the inbox. So at least one of them sees the other.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;

use super::{Held, Ranges, TableSource};
use crate::case::{Outcome, Stop};
use crate::queue::spare_jobs;
use crate::schedule::{ListEntry, had_whole_job};
use crate::state::{Departure, job_records, time_limits};
use crate::time::Timestamp;

/// How long a job that is leaving waits for each of its calls to Slurm's controller.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a job has achieved.
pub struct Account {
    began: Timestamp,
    /// Whether a case has succeeded, saved its state, or shown that it needs more.
    has_advanced: bool,
    has_failed: bool,
    has_run_a_case: bool,
    has_left: bool,
}

/// How an attempt has ended.
#[derive(Clone, Copy)]
pub struct Ending {
    outcome: Outcome,
    runtime: Duration,
    age_of_job: Duration,
}

impl Account {
    pub fn new() -> Self {
        let (has_advanced, has_failed, has_run_a_case, has_left) = Default::default();
        Self { began: Timestamp::now(), has_advanced, has_failed, has_run_a_case, has_left }
    }

    pub fn ended(&mut self, outcome: Outcome, runtime: Duration) -> Ending {
        self.has_run_a_case = true;
        self.has_advanced |= matches!(outcome, Outcome::Succeeded | Outcome::Again(_));
        self.has_failed |= matches!(outcome, Outcome::Failed(_));
        Ending { outcome, runtime, age_of_job: Timestamp::now() - self.began }
    }

    fn departure(&self, stop: &Stop, is_anything_owed: bool) -> Departure {
        // Failures on a worker that gave up say more about the worker than about the cases.
        if self.has_advanced || (self.has_failed && *stop != Stop::FailingAtOnce) {
            Departure::Progress
        } else if !is_anything_owed || is_from_outside(stop) {
            Departure::Blameless
        } else {
            Departure::NoProgress
        }
    }
}

fn is_from_outside(stop: &Stop) -> bool {
    use Stop::{Cancelled, Drained, Preempted, Requeued, RoundClosed, Signal};
    matches!(stop, Signal | Cancelled | Preempted | Requeued | RoundClosed | Drained)
}

impl TableSource<'_> {
    /// Leaves for lack of cases. Returns false if some have been pushed at the last moment.
    pub(super) fn try_to_leave(&mut self) -> Result<bool> {
        let known = self.arrivals.inbox().position().cases;
        // The pruning comes first, so that a pusher cannot count on a job that is then pruned.
        self.leave(&Stop::NoCaseLeft, false)?;
        self.read_inbox()?;
        self.account.has_left = self.arrivals.inbox().position().cases == known;
        if !self.account.has_left {
            job_records::take_back_departure(&self.round.files, self.me.into())?;
        }
        Ok(self.account.has_left)
    }

    /// Ends the job's part in the round, however it has stopped.
    pub(super) fn close(mut self, stop: &Stop) -> Result<()> {
        // The follow-up job makes up for whatever fails here.
        let handed_on = self.hand_on(stop);
        self.release_claims()?;
        if self.account.has_left && matches!(handed_on, Ok(false)) {
            return Ok(());
        }
        let is_owed =
            handed_on.and_then(|_| self.read_inbox()).and_then(|()| self.is_anything_owed());
        if let Err(error) = is_owed.and_then(|is_owed| self.leave(stop, is_owed)) {
            tracing::warn!("cannot pass this job's work on: {error:#}");
        }
        Ok(())
    }

    fn release_claims(&mut self) -> Result<()> {
        match &mut self.ranges {
            Ranges::Shared(claims) => claims.release(),
            Ranges::Own { .. } => Ok(()),
        }
    }

    fn leave(&mut self, stop: &Stop, is_anything_owed: bool) -> Result<()> {
        let departure = self.account.departure(stop, is_anything_owed);
        job_records::note_departure(&self.round.files, self.me.into(), departure)?;
        self.await_calls();
        match is_anything_owed {
            _ if self.round.plan.rolling().is_none() => {}
            true => self.call_slurm(spare_jobs::open_place),
            false if is_from_outside(stop) => {}
            // It may have had the place of a job that died, which only Slurm can tell from a busy one.
            false if self.round.plan.is_successor(self.me.task) && !self.account.has_run_a_case => {
                self.call_slurm(spare_jobs::prune);
            }
            false => self.call_slurm(spare_jobs::close_place),
        }
        self.await_calls();
        Ok(())
    }

    fn await_calls(&mut self) {
        self.calls.drain(..).for_each(|call| _ = call.result_within(PATIENCE));
    }

    /// Whether a place is in a section whose cases the follow-up job must judge: those that run apart,
    /// and those that have failed before.
    pub(super) fn has_own_rules(&self, place: u64) -> bool {
        let [_, _, _, apart, failed] = self.round.plan.sections.ranges();
        apart.contains(&place) || failed.contains(&place)
    }

    /// Offers the cases that are owed another attempt to the round's other jobs, the longest first.
    /// Returns whether there were any.
    fn hand_on(&mut self, stop: &Stop) -> Result<bool> {
        let held = std::mem::take(&mut self.held).into_values();
        let mut cases = Vec::from_iter(held.filter_map(|held| self.to_hand_on(held, stop)));
        cases.sort_by_key(|entry| (Reverse(entry.ran_for), entry.case));
        match &mut self.ranges {
            Ranges::Shared(claims) if !cases.is_empty() => {
                claims.hand_back(self.segments.add_cut_off(self.me, &cases)?).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Returns the entry under which a job like this one could go on with the case, if one could.
    fn to_hand_on(&self, Held { place, entry, last }: Held, stop: &Stop) -> Option<ListEntry> {
        let Ending { outcome, runtime, age_of_job } = last?;
        let fits = self.requests.fits(&self.requests.of_line(&entry.line, entry.past));
        if !fits || !self.requests.may_resume(entry.past) || self.has_own_rules(place) {
            return None;
        }
        match outcome {
            Outcome::Interrupted if stop.is_for_lack_of_time() => {
                let is_too_long = *stop == Stop::TimeLimit
                    && had_whole_job(runtime, age_of_job)
                    && time_limits::is_full(self.round, self.me);
                let ran_for = entry.ran_for.max(runtime);
                (self.round.plan.rolling().is_some() && !is_too_long)
                    .then_some(ListEntry { ran_for, ..entry })
            }
            Outcome::Interrupted | Outcome::Again(_) => Some(entry),
            Outcome::Succeeded | Outcome::Failed(_) => None,
        }
    }
}
