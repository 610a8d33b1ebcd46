//! What a job does at its end: it hands on the cases that it has cut off, says that it has left,
//! and prunes the jobs that are no longer needed.
//!
//! A push may race with that. The pusher publishes, and then looks for a job that has not left. The
//! job says that it has left, and then reads the inbox. So at least one of them sees the other.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::{Ranges, TableSource};
use crate::case::{CaseId, Outcome, Stop};
use crate::queue::spare_jobs;
use crate::schedule::{ListEntry, had_whole_job};
use crate::state::{Departure, job_records, time_limits};
use crate::time::Timestamp;

/// How long a job that is leaving waits for each of its calls to Slurm's controller.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a job has achieved.
pub struct Account {
    began: Timestamp,
    has_succeeded: bool,
    has_failed: bool,
    /// For each attempt that was interrupted, its runtime and the job's age at its end.
    interrupted: HashMap<CaseId, (Duration, Duration)>,
    has_left: bool,
}

impl Account {
    pub fn new() -> Self {
        let (has_succeeded, has_failed, interrupted, has_left) = Default::default();
        Self { began: Timestamp::now(), has_succeeded, has_failed, interrupted, has_left }
    }

    pub fn ended(&mut self, case: CaseId, outcome: Outcome, runtime: Duration) {
        match outcome {
            Outcome::Succeeded => self.has_succeeded = true,
            Outcome::Failed(_) => self.has_failed = true,
            Outcome::Interrupted => {
                self.interrupted.insert(case, (runtime, Timestamp::now() - self.began));
            }
        }
    }

    fn has_run_nothing(&self) -> bool {
        !self.has_succeeded && !self.has_failed && self.interrupted.is_empty()
    }

    fn departure(&self, stop: &Stop, is_anything_owed: bool) -> Departure {
        // Failures on a worker that gave up say more about the worker than about the cases.
        if self.has_succeeded || (self.has_failed && *stop != Stop::FailingAtOnce) {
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
        if self.account.has_left {
            return self.release_claims();
        }
        // The follow-up job makes up for whatever fails here.
        let handed_on = self.hand_on(stop);
        self.release_claims()?;
        let is_owed =
            handed_on.and_then(|()| self.read_inbox()).and_then(|()| self.is_anything_owed());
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
            false
                if self.round.plan.is_successor(self.me.task) && self.account.has_run_nothing() =>
            {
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

    /// Offers the cases that this job has cut off to the round's other jobs, the longest first.
    fn hand_on(&mut self, stop: &Stop) -> Result<()> {
        let Ranges::Shared(claims) = &mut self.ranges else { return Ok(()) };
        if self.round.plan.rolling().is_none() || !stop.is_for_lack_of_time() {
            return Ok(());
        }
        let had_full_limit = *stop == Stop::TimeLimit && time_limits::is_full(self.round, self.me);
        let [_, _, _, apart, failed] = self.round.plan.sections.ranges();
        let mut cases = Vec::new();
        for (case, (place, entry)) in self.held.drain() {
            let Some(&(ran, window)) = self.account.interrupted.get(&case) else { continue };
            // The follow-up job judges the cases that are too long, or that have their own rules.
            let is_ordinary = !apart.contains(&place) && !failed.contains(&place);
            if is_ordinary && !(had_full_limit && had_whole_job(ran, window)) {
                cases.push(ListEntry { ran_for: entry.ran_for.max(ran), ..entry });
            }
        }
        if cases.is_empty() {
            return Ok(());
        }
        cases.sort_by_key(|entry| (Reverse(entry.ran_for), entry.case));
        claims.hand_back(self.segments.add_cut_off(self.me, &cases)?)
    }
}
