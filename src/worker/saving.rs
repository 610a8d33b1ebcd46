//! Has the cases save their state before a halt ends them.
//!
//! With checkpoints a halt has three steps: the user's signal, TERM once the grace is over, and
//! KILL. The worker's deadline is early by that grace. [`super::savers`] finds whom to signal.

use std::time::Duration;

use nix::sys::signal::{SIGTERM, Signal};

use super::Worker;
use super::process::Stage;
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
        let is_elsewhere = self.ask_to_save();
        // At the time limit nothing presses, and a program may only be slow to set its handler.
        let all_get_grace =
            self.setup.saving.is_some() && (*stop == Stop::TimeLimit || is_elsewhere);
        let unready = self.processes.values().filter(|it| !it.is_saving && !all_get_grace);
        unready.for_each(|process| self.system.signal(process.group, SIGTERM));
    }

    /// Sends the checkpoint signal to the cases that have yet to get it. Returns whether they may
    /// have processes on other nodes, which then get it too.
    pub(super) fn ask_to_save(&mut self) -> bool {
        let Some(saving) = &self.setup.saving else { return false };
        // A case's first process may have died of Slurm's TERM, and left its program running.
        let may_save = |stage| matches!(stage, Stage::Running | Stage::InDoubt { .. });
        let unasked = self.processes.values().filter(|it| may_save(it.stage) && !it.is_saving);
        let unasked = Vec::from_iter(unasked.map(|process| (process.group, process.start.case)));
        if unasked.is_empty() {
            return false;
        }
        let asked = self.system.ask_to_save(&unasked, saving);
        self.processes.values_mut().for_each(|it| it.is_saving |= asked.contains(&it.start.case));
        self.slurm_calls.ask_other_nodes_to_save(saving)
    }

    /// Goes on with a halt in which cases have time to save.
    pub(super) fn review_saving(&mut self, now: Timestamp) {
        let Some(halt) = &mut self.halt else { return };
        if halt.saving.take_if(|it| now >= it.term_at).is_some() {
            self.end_saving();
        } else if let Some(saving) = halt.saving.as_mut().filter(|it| now >= it.ask_at) {
            saving.ask_at = now + ASK_INTERVAL;
            self.ask_to_save();
        }
    }

    fn end_saving(&mut self) {
        let Some(Saving { signal, .. }) = self.setup.saving else { return };
        let groups = Vec::from_iter(self.processes.values().map(|it| (it.group, it.is_saving)));
        for (group, is_saving) in groups {
            self.system.signal(group, SIGTERM);
            if !is_saving {
                self.add_to_stderr(group, format!("no process of this case catches {signal}"));
            }
        }
    }
}
