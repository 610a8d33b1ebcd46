//! What a job's first worker asks Slurm's controller. The cases go on while it waits for answers.

use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{Saving, Worker};
use crate::background::Background;
use crate::case::Stop;
use crate::time::Timestamp;

/// How long an answer is waited for. Slurm's KILL usually comes 30 s after its TERM.
pub const ANSWER_PATIENCE: Duration = Duration::from_secs(8);
/// While cases keep dying of TERM, the controller is asked no more often than this.
const ASK_INTERVAL: Duration = Duration::from_secs(10);
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);

type AskEnding = Arc<dyn Fn() -> Option<Stop> + Send + Sync>;

#[derive(Default)]
pub(super) struct SlurmCalls {
    /// Asks why Slurm is ending the job, if it is.
    ask_ending: Option<AskEnding>,
    /// Has Slurm pass a warning to the job's steps.
    on_warning: Option<Arc<dyn Fn(Signal) + Send + Sync>>,
    /// Brings the checkpoint signal to the job's other nodes. It is used once.
    save_elsewhere: Option<Box<dyn FnOnce(Saving) + Send>>,
    /// Whether it has been used. No answer says whether a process there has caught the signal.
    pub has_asked_other_nodes: bool,
    /// The open question, if there is one.
    ending: Option<Background<Option<Stop>>>,
    ending_asked_at: Timestamp,
}

impl SlurmCalls {
    /// Asks whether the job is being ended, and why. A worker that cannot ask only notes the time.
    pub fn ask_about_ending(&mut self) {
        self.ending = self.ask_ending.clone().map(|ask| Background::start(move || ask()));
        self.ending_asked_at = Timestamp::now();
    }

    /// Whether the cause of the signal that has halted the worker may still come.
    pub fn awaits_cause(&self, is_follower: bool, now: Timestamp) -> bool {
        self.awaits_ending() || (is_follower && now - self.ending_asked_at < ANSWER_PATIENCE)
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

    pub fn ask_other_nodes_to_save(&mut self, saving: &Saving) {
        if let Some(ask) = self.save_elsewhere.take() {
            let saving = saving.clone();
            Background::start(move || ask(saving));
            self.has_asked_other_nodes = true;
        }
    }

    pub fn awaits_ending(&self) -> bool {
        self.ending.is_some()
    }

    pub fn poll_at(&self) -> Option<Timestamp> {
        self.ending.is_some().then(|| Timestamp::now() + POLL_INTERVAL)
    }
}

impl Worker {
    /// Lets the worker learn why a signal has come, or why a case has died of one.
    pub fn explain_signals_by(&mut self, ask: impl Fn() -> Option<Stop> + Send + Sync + 'static) {
        self.slurm_calls.ask_ending = Some(Arc::new(ask));
    }

    /// Makes this a remote worker, which is told when time is up and why a signal has come.
    #[cfg(feature = "mpi")]
    pub fn follow_first_worker(&mut self) {
        self.is_follower = true;
    }

    /// Has the worker call `pass_on` in the background at each warning.
    pub fn pass_warnings_to(&mut self, pass_on: impl Fn(Signal) + Send + Sync + 'static) {
        self.slurm_calls.on_warning = Some(Arc::new(pass_on));
    }

    /// Has the worker call `ask` in the background when it tells its cases to save.
    pub fn reach_other_nodes_by(&mut self, ask: impl FnOnce(Saving) + Send + 'static) {
        self.slurm_calls.save_elsewhere = Some(Box::new(ask));
    }

    pub(super) fn take_answers(&mut self, now: Timestamp) {
        if let Some(cause) = answer(&mut self.slurm_calls.ending, Duration::ZERO).flatten() {
            self.halt(cause);
        }
        if now - self.slurm_calls.ending_asked_at >= ANSWER_PATIENCE {
            self.slurm_calls.ending = None;
        }
    }

    /// Waits for the answer to an open question, and returns why the job is being ended.
    pub fn await_cause(&mut self) -> Option<Stop> {
        let patience = self.slurm_calls.ending_asked_at + ANSWER_PATIENCE - Timestamp::now();
        answer(&mut self.slurm_calls.ending, patience).flatten()
    }
}

/// Returns the answer if it comes within `patience`, and then closes the question.
pub(super) fn answer<T: Default + Send + 'static>(
    question: &mut Option<Background<T>>,
    patience: Duration,
) -> Option<T> {
    question.as_ref()?.result_within(patience).inspect(|_| *question = None)
}
