//! Decides why a job ended. The follow-up job, `--rounds`, `status` and the blame on cases all ask here.
//!
//! Slurm forgets a job five minutes after its end, so farm's own records must be enough. A requeue
//! gives a job another **run**, and each run has evidence of its own.

use crate::case::Stop;
use crate::slurm::FinalState;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobEnd {
    /// Its worker left by itself.
    Finished,
    TimedOut,
    /// Someone cancelled it while it ran or was suspended.
    Cancelled,
    /// Someone cancelled it before it began, or before it came back from a requeue.
    CancelledInQueue,
    /// farm cancelled it in the queue.
    Pruned,
    Preempted,
    Requeued,
    /// It left no cause, as when its node went down or its script failed.
    Died,
}

impl JobEnd {
    /// Whether it is a person's wish that the farm stop.
    pub fn is_cancel(self) -> bool {
        matches!(self, Self::Cancelled | Self::CancelledInQueue)
    }
}

/// All that is known of one run of a job that is no longer running.
#[derive(Debug, Default, Clone)]
pub struct RunEvidence {
    pub has_begun: bool,
    /// Its first worker closed its journal.
    pub has_closed: bool,
    /// What Slurm told the job at a signal, or else why its first worker stopped.
    pub cause: Option<Stop>,
    /// Slurm said at the signal that the job would go back to the queue.
    pub was_requeued: bool,
    /// A later run has begun.
    pub has_come_back: bool,
    /// It was suspended, and never resumed. Slurm ends such a job with KILL, so it records no cause.
    pub was_suspended: bool,
    /// farm meant to cancel the job in the queue.
    pub was_pruned: bool,
    /// How Slurm said that the job had ended, if it was asked in time.
    pub final_state: Option<FinalState>,
}

impl RunEvidence {
    /// Why the job ended, given that this was its last run.
    pub fn job_end(&self) -> JobEnd {
        let was_hit_starting = !self.has_closed && self.cause.is_none();
        match self.final_state {
            None | Some(FinalState::Cancelled) => match (self.was_pruned, self.was_in_queue()) {
                (true, true) => JobEnd::Pruned,
                // A suspended job goes back to the queue without a record.
                (true, false) if was_hit_starting || self.was_suspended => JobEnd::Pruned,
                (false, true) => JobEnd::CancelledInQueue,
                _ => self.run_end(),
            },
            Some(state) if self.was_in_queue() => self.as_slurm_says(state),
            Some(_) => self.run_end(),
        }
    }

    /// Why a worker of this run stopped, given the last reason in its journal. `None` means that it
    /// died, which counts against the cases that it was running.
    pub fn worker_stop(&self, own: Option<Stop>, has_closed: bool) -> Option<Stop> {
        if !Self::could_correct(own.as_ref()) {
            return own;
        }
        match self.run_end() {
            JobEnd::Cancelled => Some(Stop::Cancelled),
            JobEnd::Preempted => Some(Stop::Preempted),
            // Slurm also requeues a job whose node has gone down, perhaps through a case.
            JobEnd::Requeued if has_closed || self.was_suspended => Some(Stop::Requeued),
            // A live worker would have halted before the limit.
            JobEnd::TimedOut if own.is_some() || self.was_suspended => Some(Stop::TimeLimit),
            _ => own.map(|_| Stop::Signal),
        }
    }

    /// Whether the job's evidence can say more than a worker's own reason. A cancel is only what a
    /// worker assumes of an end for which squeue shows no cause yet.
    pub fn could_correct(own: Option<&Stop>) -> bool {
        matches!(own, None | Some(Stop::Signal | Stop::Cancelled))
    }

    /// Whether the job waited for its turn after this run, or in place of it.
    pub fn was_in_queue(&self) -> bool {
        !self.has_begun || self.was_requeued || self.cause == Some(Stop::Requeued)
    }

    fn run_end(&self) -> JobEnd {
        // Otherwise Slurm's last word is about what came after this run.
        let ended_job = !self.was_in_queue() && !self.was_pruned;
        if let Some(state) = self.final_state.filter(|_| ended_job) {
            return self.as_slurm_says(state);
        }
        match self.cause {
            Some(Stop::Cancelled) => JobEnd::Cancelled,
            Some(Stop::Preempted) => JobEnd::Preempted,
            Some(Stop::Requeued) => JobEnd::Requeued,
            _ if self.was_suspended && self.has_come_back => JobEnd::Requeued,
            _ if self.was_suspended => JobEnd::Cancelled,
            _ => self.by_itself(),
        }
    }

    fn as_slurm_says(&self, state: FinalState) -> JobEnd {
        match state {
            FinalState::Cancelled => JobEnd::Cancelled,
            FinalState::Preempted => JobEnd::Preempted,
            FinalState::TimedOut => JobEnd::TimedOut,
            FinalState::Other if self.was_in_queue() => JobEnd::Died,
            // A job may leave in the grace time of a preemption, and then counts as completed.
            FinalState::Other if self.cause == Some(Stop::Preempted) => JobEnd::Preempted,
            FinalState::Other => self.by_itself(),
        }
    }

    fn by_itself(&self) -> JobEnd {
        match self.cause {
            Some(Stop::TimeLimit) => JobEnd::TimedOut,
            _ if self.has_closed => JobEnd::Finished,
            _ => JobEnd::Died,
        }
    }
}

#[cfg(test)]
mod tests;
