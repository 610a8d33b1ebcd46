//! What a job's first worker asks Slurm's controller. The cases go on while it waits for answers.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{Report, Worker};
use crate::background::Background;
use crate::case::Stop;
use crate::time::Timestamp;

/// How long an exit waits to be judged by the answer. Slurm's KILL usually comes 30 s after its TERM.
const PATIENCE: Duration = Duration::from_secs(8);
/// While cases keep dying of TERM, the controller is asked no more often than this.
const ASK_INTERVAL: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

type AskEnding = Arc<dyn Fn() -> Option<Stop> + Send + Sync>;

#[derive(Default)]
pub(super) struct Questions {
    ask_ending: Option<AskEnding>,
    /// Set on a job's other nodes, which the first worker tells why a signal came.
    is_told_of_ending: bool,
    on_warning: Option<Arc<dyn Fn(Signal) + Send + Sync>>,
    ending: Option<Background<Option<Stop>>>,
    ending_asked_at: Timestamp,
    /// Answers `None` if the controller could not say.
    deadline: Option<Background<Option<Option<Timestamp>>>>,
}

impl Questions {
    /// Asks whether the job is being ended, and why. A worker that cannot ask only notes the time.
    pub fn ask_about_ending(&mut self) {
        self.ending = self.ask_ending.clone().map(|ask| Background::start(move || ask()));
        self.ending_asked_at = Timestamp::now();
    }

    /// Whether the cause of the signal that has halted the worker may still come.
    pub fn awaits_cause(&self, now: Timestamp) -> bool {
        self.awaits_ending() || (self.is_told_of_ending && now - self.ending_asked_at < PATIENCE)
    }

    pub fn ask_about_ending_if_due(&mut self, now: Timestamp) {
        if now - self.ending_asked_at >= ASK_INTERVAL {
            self.ask_about_ending();
        }
    }

    pub fn pass_on(&self, warning: Signal) {
        if let Some(pass_on) = self.on_warning.clone() {
            Background::start(move || pass_on(warning));
        }
    }

    pub fn awaits_ending(&self) -> bool {
        self.ending.is_some()
    }

    pub fn poll_at(&self) -> Option<Timestamp> {
        (self.ending.is_some() || self.deadline.is_some()).then(|| Timestamp::now() + POLL_INTERVAL)
    }
}

impl Worker {
    /// Lets the worker learn why a signal has come, or why a case has died of one.
    pub fn explain_signals_by(&mut self, ask: impl Fn() -> Option<Stop> + Send + Sync + 'static) {
        self.questions.ask_ending = Some(Arc::new(ask));
    }

    /// Makes the worker wait for an order that says why a signal has come.
    pub fn expect_signals_explained(&mut self) {
        self.questions.is_told_of_ending = true;
    }

    /// Has the worker call `pass_on` in the background at each warning.
    pub fn pass_warnings_to(&mut self, pass_on: impl Fn(Signal) + Send + Sync + 'static) {
        self.questions.on_warning = Some(Arc::new(pass_on));
    }

    /// Replaces a guessed deadline with what `ask` returns, if that is anything.
    pub fn correct_deadline_by(
        &mut self,
        ask: impl FnOnce() -> Option<Option<Timestamp>> + Send + 'static,
    ) {
        self.questions.deadline = Some(Background::start(ask));
    }

    pub(super) fn take_answers(&mut self, now: Timestamp) {
        if let Some(deadline) = answer(&mut self.questions.deadline, Duration::ZERO).flatten() {
            self.reports.push(Report::Deadline(deadline));
        }
        if let Some(cause) = answer(&mut self.questions.ending, Duration::ZERO).flatten() {
            self.halt(cause);
        }
        if now - self.questions.ending_asked_at >= PATIENCE {
            self.questions.ending = None;
        }
    }

    /// Why the job is being ended, if that has been asked and the answer has not been taken yet.
    pub fn await_cause(&mut self) -> Option<Stop> {
        let patience = self.questions.ending_asked_at + PATIENCE - Timestamp::now();
        answer(&mut self.questions.ending, patience).flatten()
    }
}

/// Closes the question if it has been answered.
fn answer<T: Default + Send + 'static>(
    question: &mut Option<Background<T>>,
    patience: Duration,
) -> Option<T> {
    question.as_ref()?.result_within(patience).inspect(|_| *question = None)
}
