//! Keeps a worker's deadline up to date, and ends the cases when it comes.
//!
//! Slurm tells a job nothing when its time limit is changed. So the job's first worker asks: now
//! and then, whenever the scheduler is about to give something up, and just before the deadline.

use std::sync::Arc;
use std::time::Duration;

use super::slurm_calls::{ANSWER_PATIENCE, POLL_INTERVAL, answer};
use super::{Report, Worker};
use crate::background::Background;
use crate::case::Stop;
use crate::time::Timestamp;

/// How long before the deadline to ask: once early enough for a busy controller, and once at the
/// last moment.
const FINAL_CHECKS: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(1)];

/// `None` if the controller could not say, and `Some(None)` if the job has no deadline.
type Answer = Option<Option<Timestamp>>;

/// Asks Slurm for the deadline, in the background.
pub(super) struct DeadlineCheck {
    ask: Arc<dyn Fn() -> Answer + Send + Sync>,
    interval: Duration,
    asked_at: Timestamp,
    question: Option<Background<Answer>>,
    /// When to report the old deadline, if the question is still open by then.
    give_up_at: Option<Timestamp>,
    /// Whether the open question makes up for final checks that were missed. The cases are not
    /// ended until it is answered or given up.
    is_late: bool,
}

impl DeadlineCheck {
    fn start(&mut self, deadline: Option<Timestamp>, now: Timestamp) {
        if self.question.is_none() {
            let ask = self.ask.clone();
            self.question = Some(Background::start(move || ask()));
            self.give_up_at = Some(now + ANSWER_PATIENCE);
            self.is_late = deadline.is_some_and(|at| {
                self.asked_at < at - FINAL_CHECKS[0] && now >= at - FINAL_CHECKS[1]
            });
        }
        // A controller that has left a question open for so long is not waited for again.
        self.give_up_at.get_or_insert(now);
        self.asked_at = now;
    }

    /// Makes the next question due at once, since all answers so far are out of date.
    pub fn start_over(&mut self) {
        (self.question, self.asked_at) = (None, Timestamp::default());
    }

    fn due_at(&self, deadline: Option<Timestamp>) -> Timestamp {
        let final_checks = deadline.into_iter().flat_map(|at| FINAL_CHECKS.map(|ahead| at - ahead));
        final_checks.filter(|at| *at > self.asked_at).fold(self.asked_at + self.interval, Ord::min)
    }
}

impl Worker {
    /// Has the worker call `ask` in the background, at every `interval` from `known_at` on.
    pub fn update_deadline_by(
        &mut self,
        known_at: Timestamp,
        interval: Duration,
        ask: impl Fn() -> Answer + Send + Sync + 'static,
    ) {
        self.deadline_check = Some(DeadlineCheck {
            ask: Arc::new(ask),
            interval,
            asked_at: known_at,
            question: None,
            give_up_at: None,
            is_late: false,
        });
    }

    /// Makes a [`Report::Deadline`] follow within seconds, whether or not Slurm answers.
    pub fn check_deadline(&mut self) {
        match &mut self.deadline_check {
            Some(check) => check.start(self.setup.deadline, Timestamp::now()),
            None => self.reports.push(Report::Deadline(self.setup.deadline)),
        }
    }

    pub(super) fn move_deadline(&mut self, deadline: Option<Timestamp>) {
        if std::mem::replace(&mut self.setup.deadline, deadline) != deadline {
            self.note_times();
        }
    }

    pub(super) fn note_times(&mut self) {
        let noted = self.setup.recorder.note_times(self.suspended, self.setup.deadline);
        self.halt_on_error(noted);
    }

    /// Asks what is due, reports what has been answered, and halts if the deadline has come.
    pub(super) fn keep_deadline(&mut self, now: Timestamp) {
        if let Some(check) = self.deadline_check.as_mut().filter(|_| self.halt.is_none()) {
            if now >= check.due_at(self.setup.deadline) {
                check.start(self.setup.deadline, now);
            }
            let answer = answer(&mut check.question, Duration::ZERO);
            if answer.is_some() || check.give_up_at.is_some_and(|at| now >= at) {
                (check.give_up_at, check.is_late) = (None, false);
                self.move_deadline(answer.flatten().unwrap_or(self.setup.deadline));
                self.reports.push(Report::Deadline(self.setup.deadline));
            }
        }
        if self.halt_at().is_some_and(|at| now >= at) {
            self.halt(Stop::TimeLimit);
        }
    }

    /// When [`Self::keep_deadline`] next has something to do.
    pub(super) fn deadline_timer(&self) -> Option<Timestamp> {
        let check = self.deadline_check.as_ref().filter(|_| self.halt.is_none());
        let ask_at = check.map(|check| match check.question {
            Some(_) => Timestamp::now() + POLL_INTERVAL,
            None => check.due_at(self.setup.deadline),
        });
        ask_at.into_iter().chain(self.halt_at()).min()
    }

    /// When to end the cases for lack of time. A remote worker waits to be told instead, since
    /// only the job's first worker knows the deadline.
    fn halt_at(&self) -> Option<Timestamp> {
        let is_in_doubt = self.deadline_check.as_ref().is_some_and(|check| check.is_late);
        self.setup.deadline.filter(|_| self.halt.is_none() && !self.is_follower && !is_in_doubt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Timestamp {
        Timestamp::default() + Duration::from_secs(seconds)
    }

    fn known_at(seconds: u64) -> DeadlineCheck {
        DeadlineCheck {
            ask: Arc::new(|| None),
            interval: Duration::from_secs(400),
            asked_at: at(seconds),
            question: None,
            give_up_at: None,
            is_late: false,
        }
    }

    #[test]
    fn a_job_asks_now_and_then_and_twice_before_its_deadline() {
        let next = [0, 400, 800, 990].map(|asked| known_at(asked).due_at(Some(at(1000))));
        assert_eq!(next, [400, 800, 990, 999].map(at));
    }

    #[test]
    fn only_a_worker_that_missed_its_last_calls_waits_beyond_the_deadline() {
        for (known, now, waits) in [(0, 990, false), (990, 1001, false), (0, 1001, true)] {
            let mut check = known_at(known);
            check.start(Some(at(1000)), at(now));
            assert_eq!(check.is_late, waits, "known at {known}, asked at {now}");
        }
    }
}
