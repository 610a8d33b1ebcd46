//! Keeps the time for which a worker was suspended out of its timeouts and runtimes.
//!
//! No signal tells of a suspension reliably: with cgroups, Slurm freezes the worker unannounced. So
//! a thread keeps looking at a [`Stopwatch`], to which a long gap between two looks is a suspension.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal::{SIGCONT, SIGTSTP};
use nix::sys::signal::{SigSet, killpg, raise};
use nix::unistd::Pid;

use super::process::Stage;
use super::{Report, Worker};
use crate::time::{Stopwatch, Timestamp};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Suspensions(Arc<Mutex<Stopwatch>>);

impl Suspensions {
    /// Starts the thread, which inherits the blocked signals and ends once the result is dropped.
    pub fn watch() -> Result<Self> {
        let stopwatch = Arc::new(Mutex::new(Stopwatch::start()));
        let shared = Arc::downgrade(&stopwatch);
        std::thread::Builder::new().spawn(move || {
            while shared.upgrade().map(|stopwatch| Self(stopwatch).total()).is_some() {
                std::thread::sleep(LOOK_INTERVAL);
            }
        })?;
        Ok(Self(stopwatch))
    }

    pub fn total(&self) -> Duration {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).suspended()
    }
}

impl Worker {
    /// The present time, with every timer put off by the suspensions before it.
    pub(super) fn now(&mut self) -> Timestamp {
        let now = Timestamp::now();
        let span = self.system.suspended() - self.suspended;
        if !span.is_zero() {
            self.put_off_by(span);
        }
        now
    }

    fn put_off_by(&mut self, span: Duration) {
        self.suspended += span;
        let put_off = |at: &mut Timestamp| *at = *at + span;
        for process in self.processes.values_mut() {
            if matches!(process.stage, Stage::Running | Stage::Overdue { exit: None, .. }) {
                process.suspended += span;
            }
            process.due.iter_mut().for_each(put_off);
            if let Stage::Overdue { kill_at: at, .. } | Stage::Leftovers { at, .. } =
                &mut process.stage
            {
                put_off(at);
            }
        }
        if let Some(halt) = &mut self.halt {
            put_off(&mut halt.kill_at);
            halt.saving.iter_mut().for_each(|saving| put_off(&mut saving.term_at));
        }
        // Slurm moves the job's end by as much, which the next answer will confirm.
        self.setup.deadline.iter_mut().for_each(put_off);
        self.deadline_check.iter_mut().for_each(|check| check.start_over());
        self.note_times();
        if !self.is_follower {
            self.reports.push(Report::Suspended(span));
        }
    }
}

/// Obeys a Ctrl-Z that this process has caught, and returns when it is continued. The terminal does
/// not signal the process `groups`, so they are stopped and continued from here.
pub(super) fn suspend_with(groups: &[Pid]) {
    let signal_groups = |signal| groups.iter().for_each(|group| _ = killpg(*group, signal));
    let ctrl_z = SigSet::from(SIGTSTP);
    signal_groups(SIGTSTP);
    // The signal has its usual effect as soon as it is let through.
    _ = raise(SIGTSTP).and(ctrl_z.thread_unblock()).and(ctrl_z.thread_block());
    signal_groups(SIGCONT);
}
