//! Follows a deadline that can move, as when a time limit is raised or a job is suspended.
//!
//! The scheduler has its driver confirm the deadline before it gives the job up. If the deadline has
//! moved back, the cases that the [cutoff](super::cutoff) refused are tried again.

use std::time::Duration;

use super::{Scheduler, Ticket};
use crate::case::Stop;
use crate::time::Timestamp;

/// How long a deadline that has been confirmed is taken on trust.
const TRUSTED: Duration = Duration::from_secs(2);

/// The time that a job keeps for ending its cases and writing the journal: little of a short job,
/// and ample in a long one.
pub fn margin(limit: Duration) -> Duration {
    (limit / 200).clamp(Duration::from_secs(3), Duration::from_secs(120))
}

#[derive(Default)]
pub(super) struct EndTime {
    /// Until when the deadline needs no confirming. `None` where it cannot move.
    trusted_until: Option<Timestamp>,
    doubt: Doubt,
    /// Refused cases that no other job can take: retries, and the tasks of a workflow.
    pub refused: Vec<Ticket>,
}

/// How far a question about the deadline has got.
#[derive(Default, PartialEq)]
enum Doubt {
    #[default]
    None,
    /// The driver has yet to hear of it.
    Arisen,
    /// The driver has heard of it, and has yet to answer.
    Taken,
}

impl EndTime {
    /// Whether the deadline can be acted on. If not, the driver will be asked to confirm it.
    pub fn is_sure(&mut self, now: Timestamp) -> bool {
        let is_sure = self.trusted_until.is_none_or(|until| now < until);
        if !is_sure && !self.is_in_doubt() {
            self.doubt = Doubt::Arisen;
        }
        is_sure
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt != Doubt::None
    }
}

impl Scheduler {
    /// Makes the scheduler confirm its deadline before it gives the job up. The driver must then
    /// answer each [`Self::take_doubt`] with [`Self::set_deadline`].
    pub fn expect_deadline_to_move(&mut self) {
        self.end_time.trusted_until = Some(Timestamp::default());
    }

    /// Whether cases may be judged by the deadline. One that has passed must be confirmed first, and
    /// so must the first one of a job that may be short.
    pub(super) fn trusts_deadline(&mut self, now: Timestamp) -> bool {
        let is_a_guess =
            self.cutoff.may_be_short && self.end_time.trusted_until == Some(Timestamp::default());
        !(is_a_guess || self.cutoff.is_past_deadline(now)) || self.end_time.is_sure(now)
    }

    /// Whether the scheduler newly wants to know if the deadline still holds.
    pub fn take_doubt(&mut self) -> bool {
        let has_arisen = self.end_time.doubt == Doubt::Arisen;
        if has_arisen {
            self.end_time.doubt = Doubt::Taken;
        }
        has_arisen
    }

    /// Confirms the deadline, or moves it.
    pub fn set_deadline(&mut self, deadline: Option<Timestamp>, now: Timestamp) {
        (self.end_time.trusted_until, self.end_time.doubt) = (Some(now + TRUSTED), Doubt::None);
        let old = std::mem::replace(&mut self.cutoff.deadline, deadline);
        if old.is_some_and(|old| deadline.is_none_or(|new| new > old)) {
            self.take_back_refusals();
        }
        self.review_at = self.review_at.map(|_| now);
    }

    /// Leaves a suspension out of the job's life, and out of the runtimes of its cases.
    pub fn skip(&mut self, suspension: Duration) {
        self.cutoff.skip(suspension);
        // On waking, the job may have seen the old deadline pass, and refused cases for it.
        self.take_back_refusals();
    }

    fn take_back_refusals(&mut self) {
        self.stop.take_if(|stop| matches!(stop, Stop::Cutoff { .. }) && self.hosts.slots() > 0);
        if self.stop.is_some() {
            return;
        }
        self.refusal = None;
        for ticket in self.end_time.refused.drain(..) {
            self.retrying.extend((!self.keeps_cases).then_some(ticket.case));
            self.ready.push(ticket);
        }
        self.pace.found_work();
    }
}
