//! Has the cases save their state before a halt ends them.
//!
//! With checkpoints a halt has three steps: the user's signal, TERM once the grace is over, and
//! KILL. The worker's deadline is early by that grace. [`super::savers`] finds whom to signal.

use std::time::Duration;

use nix::sys::signal::{SIGTERM, Signal};

use super::Worker;
use super::process::{Process, Stage};
use crate::case::Stop;
use crate::time::Timestamp;

/// How often to look again for a process that is ready for the signal, in a case that had none.
const ASK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Saving {
    pub signal: Signal,
    pub grace: Duration,
    /// Tells the processes of this worker's cases from all others. See [`super::savers::VARIABLE`].
    pub mark: String,
}

#[derive(Clone, Copy)]
pub(super) struct TimeToSave {
    pub term_at: Timestamp,
    ask_at: Timestamp,
}

impl TimeToSave {
    pub fn from(now: Timestamp, grace: Duration) -> Self {
        Self { term_at: now + grace, ask_at: now + ASK_INTERVAL }
    }
}

impl Worker {
    /// Begins a halt: the cases that can save are told to, and the others get TERM.
    pub(super) fn tell_cases_to_stop(&mut self, stop: &Stop) {
        self.ask_to_save();
        if self.slurm_calls.has_asked_other_nodes {
            return;
        }
        // At the time limit nothing presses, and a program may only be slow to set its handler.
        if self.setup.saving.is_some() && *stop == Stop::TimeLimit {
            for process in self.processes.values_mut() {
                process.is_spared = !process.is_saving && matches!(process.stage, Stage::Running);
            }
        } else {
            self.terminate(|process| !process.is_saving);
        }
    }

    /// Sends the checkpoint signal to the cases that have yet to get it.
    pub(super) fn ask_to_save(&mut self) {
        let Some(saving) = &self.setup.saving else { return };
        // A case's first process may have died of Slurm's TERM, and left its program running.
        let may_save = |stage| matches!(stage, Stage::Running | Stage::InDoubt { .. });
        let unasked = self.processes.values().filter(|it| may_save(it.stage) && !it.is_saving);
        let unasked = Vec::from_iter(unasked.map(|process| (process.group, process.start.case)));
        if unasked.is_empty() {
            return;
        }
        let asked = self.system.ask_to_save(&unasked, saving);
        for process in self.processes.values_mut().filter(|it| asked.contains(&it.start.case)) {
            (process.is_saving, process.is_spared) = (true, false);
        }
        self.slurm_calls.ask_other_nodes_to_save(saving);
    }

    /// Goes on with a halt in which cases have time to save.
    pub(super) fn review_saving(&mut self, now: Timestamp) {
        let Some(halt) = &mut self.halt else { return };
        if halt.saving.take_if(|it| now >= it.term_at).is_some() {
            self.terminate(|_| true);
        } else if let Some(saving) = halt.saving.as_mut().filter(|it| now >= it.ask_at) {
            saving.ask_at = now + ASK_INTERVAL;
            self.ask_to_save();
        }
    }

    /// Sends TERM to these cases, and tells those that could not be asked to save.
    fn terminate(&mut self, is_meant: fn(&Process) -> bool) {
        let signal = self.setup.saving.as_ref().map(|saving| saving.signal);
        let signal = signal.filter(|_| !self.slurm_calls.has_asked_other_nodes);
        let mut unasked = Vec::new();
        for process in self.processes.values_mut().filter(|it| is_meant(it)) {
            self.system.signal(process.group, SIGTERM);
            process.is_spared = false;
            if !process.is_saving && matches!(process.stage, Stage::Running) {
                unasked.extend(signal.map(|signal| (process.group, signal)));
            }
        }
        for (group, signal) in unasked {
            self.add_to_stderr(group, format!("no process of this case catches {signal}"));
        }
    }
}
