//! Judges how attempts ended, and ends them when the job must stop.
//!
//! Slurm signals a case's `srun` tasks itself, and without cgroups every process, in no useful
//! order. So a case can die of the job's end before its worker hears of it. An exit that looks
//! like that is "in doubt": it is recorded only after a moment, in which the worker's own signal
//! may still come.

use std::fmt::Display;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal::{self, SIGINT, SIGKILL, SIGTERM};
use nix::unistd::Pid;

use super::more::Suspect;
use super::process::{Beginning, Exit, Process, Remark, Stage, died_of};
use super::saving::TimeToSave;
use super::suspension::suspend_with;
use super::{Packing, Report, Setup, Worker};
use crate::case::{Again, CaseId, Failure, Outcome, Stop};
use crate::problem::in_one_line;
use crate::store::journal::Record;
use crate::time::Timestamp;

/// How long an exit stays in doubt.
const DOUBT: Duration = Duration::from_secs(1);
/// Time for a case's background processes to finish by themselves, as a `tee` would.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);
/// How often the cases that are ending are looked at. Only a case's first process signals its exit.
const REVIEW_INTERVAL: Duration = Duration::from_millis(20);
/// Enough reads to empty the largest pipe. A leftover process could keep it filled for ever.
const MOST_FINAL_READS: usize = 17;

pub(super) struct Halt {
    pub kill_at: Timestamp,
    /// Set while the cases have time to save, before their TERM.
    pub saving: Option<TimeToSave>,
    cause: Stop,
}

impl Worker {
    pub(super) fn take_signals(&mut self) -> Result<()> {
        let arrived = self.system.take_signals()?;
        if arrived.suspended {
            suspend_with(&Vec::from_iter(self.processes.keys().copied()));
        }
        let now = self.now();
        // Slurm sends CONT to all of a job's steps before it sends TERM to any.
        if arrived.continued {
            self.doubt_until = now + DOUBT;
        }
        match (arrived.stop, &mut self.halt) {
            // A second Ctrl-C cuts the grace time short.
            (Some(SIGINT), Some(halt)) => {
                halt.kill_at = now;
                self.setup.packing.iter().for_each(Packing::give_up);
            }
            (Some(_), None) => self.halt(Stop::Signal),
            // The same signal may have reached the cases.
            (Some(_), Some(_)) => self.processes.values_mut().for_each(|it| it.is_spared = false),
            _ => {}
        }
        // Warnings come before exits, since the same signal may have reached a case by another way.
        arrived.warnings.into_iter().for_each(|signal| self.warn(signal));
        if arrived.child_ended {
            while let Some((group, mut exit, remark)) = self.system.reap() {
                match remark {
                    Some(Remark::Stderr(line)) => self.remark_on(group, &line),
                    Some(Remark::NoStart(error)) => {
                        exit.outcome = Outcome::Interrupted;
                        self.halt_on_error(Err(error));
                    }
                    None => {}
                }
                // The job may have been suspended while the exit before this one was recorded.
                let at = self.now();
                self.exited(group, Exit { at, ..exit });
            }
        }
        Ok(())
    }

    /// Why the worker is ending its cases, if it is.
    pub fn halt_cause(&self) -> Option<&Stop> {
        self.halt.as_ref().map(|halt| &halt.cause)
    }

    /// Halts the worker if `result` is an error.
    pub(super) fn halt_on_error(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.halt(Stop::Error(in_one_line(&error)));
        }
    }

    /// Ends the running cases. A later call does nothing, unless it gives the cause of a signal.
    pub(super) fn halt(&mut self, stop: Stop) {
        let (now, is_unexplained) = (Timestamp::now(), stop == Stop::Signal);
        match &mut self.halt {
            None => {
                let saving = self.setup.saving.as_ref().map(|it| TimeToSave::from(now, it.grace));
                let kill_at = saving.map_or(now, |it| it.term_at) + self.setup.grace;
                self.halt = Some(Halt { kill_at, saving, cause: stop.clone() });
                self.review_at = Some(now);
                self.announce(stop.clone());
                self.tell_cases_to_stop(&stop);
                self.setup.packing.iter().for_each(Packing::stop_filling);
                if is_unexplained {
                    self.slurm_calls.ask_about_ending();
                }
            }
            Some(halt) if halt.cause == Stop::Signal && !is_unexplained => {
                halt.cause = stop.clone();
                self.announce(stop);
            }
            Some(_) => {}
        }
    }

    fn announce(&mut self, stop: Stop) {
        // An error is ignored, since a journal that cannot be written may be the very cause.
        _ = self.setup.recorder.note(&Record::Halting(Timestamp::now(), stop.clone()));
        self.reports.push(Report::Halted(stop));
    }

    /// Passes a warning to the running cases, once.
    pub(super) fn warn(&mut self, signal: Signal) {
        if self.halt.is_some() || self.warnings.contains(&signal) {
            return;
        }
        self.warnings.push(signal);
        if self.setup.saving.as_ref().is_some_and(|saving| saving.signal == signal) {
            self.ask_to_save();
        } else {
            let running = self.processes.values().filter(|it| matches!(it.stage, Stage::Running));
            let warned = self.system.warn(&running.map(|process| process.group).collect(), signal);
            self.processes.values_mut().for_each(|it| it.is_warned |= warned.contains(&it.group));
            self.slurm_calls.pass_on(signal);
        }
        let noted = self.setup.recorder.note(&Record::Halting(Timestamp::now(), Stop::Warned));
        self.halt_on_error(noted);
        self.reports.push(Report::Warned(signal as i32));
    }

    /// Sends TERM to the cases that have passed their timeout.
    pub(super) fn end_overdue(&mut self, now: Timestamp) {
        for process in self.processes.values_mut().filter(|p| matches!(p.stage, Stage::Running)) {
            let Some(due) = process.due.filter(|_| self.halt.is_none()) else { continue };
            if now < due {
                self.timeout_at = Some(self.timeout_at.map_or(due, |at| at.min(due)));
            } else {
                self.system.signal(process.group, SIGTERM);
                process.stage = Stage::Overdue { exit: None, kill_at: now + self.setup.grace };
                self.review_at = Some(now);
            }
        }
    }

    /// Ends one case alone, as a timeout would.
    pub(super) fn withdraw(&mut self, case: CaseId, now: Timestamp) {
        if let Some(at) = self.queue.iter().position(|(assignment, _)| assignment.case == case) {
            self.queue.remove(at);
            self.reports.push(Report::Returned(case));
        }
        self.packed.withdraw(case);
        let mut running = self.processes.values_mut().filter(|p| matches!(p.stage, Stage::Running));
        if let Some(process) = running.find(|it| it.start.case == case && self.halt.is_none()) {
            self.system.signal(process.group, SIGTERM);
            process.stage = Stage::Overdue { exit: None, kill_at: now + self.setup.grace };
            (process.is_withdrawn, self.review_at) = (true, Some(now));
        }
    }

    /// Ends a case's stderr with a line on its exit, unless the worker itself has caused that.
    fn remark_on(&mut self, group: Pid, line: &str) {
        self.drain(group);
        let Some(process) = self.processes.get_mut(&group) else { return };
        if matches!(process.stage, Stage::Running) && (self.halt.is_none() || process.is_spared) {
            let captured = process.add_line_to_stderr(line, &mut *self.setup.recorder);
            self.halt_on_error(captured);
        }
    }

    fn exited(&mut self, group: Pid, mut exit: Exit) {
        let Some(process) = self.processes.get_mut(&group) else { return };
        if let Stage::Overdue { exit: end, .. } = &mut process.stage {
            let outcome = match process.is_withdrawn {
                true => Outcome::Interrupted,
                false => self.setup.allowance.after_timeout(&process.request),
            };
            *end = Some(Exit { outcome, ..exit });
            return;
        }
        match self.setup.recorder.judge(&process.start, exit.outcome) {
            Ok(outcome) => exit.outcome = self.mind_memory(group, Exit { outcome, ..exit }),
            Err(error) => self.halt(Stop::Error(format!("{error:#}"))),
        }
        let Some(process) = self.processes.get_mut(&group) else { return };
        // A case that leaves at a warning, with its work unfinished, has done as it was asked.
        if process.is_warned
            && matches!(exit.outcome, Outcome::Failed(Failure::Exit(_) | Failure::Signal(_)))
        {
            exit.outcome = Outcome::Interrupted;
        }
        if process.is_saving {
            exit.outcome = Outcome::Again(Again::FromCheckpoint);
        }
        let is_halted = self.halt.is_some() && !process.is_spared;
        if is_halted || exit.looks_terminated() || exit.at < self.doubt_until {
            process.stage = Stage::InDoubt { exit, until: exit.at + DOUBT };
            self.review_at = Some(exit.at);
        } else {
            self.conclude(group, exit);
        }
    }

    /// Returns an attempt's outcome, given what the kernel has killed for lack of memory.
    fn mind_memory(&mut self, group: Pid, exit: Exit) -> Outcome {
        let (Outcome::Failed(_), Some(process)) = (exit.outcome, self.processes.get(&group)) else {
            return exit.outcome;
        };
        let Setup { allowance, host, .. } = &self.setup;
        if allowance.memory.is_some() {
            let Beginning { memory_kills, alone_as, is_second_try } = process.beginning;
            if self.system.memory_kills() > memory_kills {
                let (held, peak) = (process.request.memory, (exit.peak_memory_kib >> 10) as u32);
                let was_alone = alone_as == Some(self.attempts);
                let suspect = Suspect { held, peak, was_alone, is_second_try };
                return allowance.after_kill(suspect, host.memory);
            }
        } else if died_of(exit.outcome, SIGKILL)
            && self.system.memory_kills() > self.explained_kills
        {
            self.explained_kills += 1;
            return Outcome::Failed(Failure::OutOfMemory);
        }
        exit.outcome
    }

    /// Takes each case that is ending to its next stage, if the time for that has come.
    pub(super) fn review(&mut self, now: Timestamp) {
        self.review_saving(now);
        let kill_at = self.halt.as_ref().map(|halt| halt.kill_at);
        let out_of_grace = kill_at.is_some_and(|at| now >= at);
        let awaits_cause = self.halt_cause() == Some(&Stop::Signal)
            && self.slurm_calls.awaits_cause(self.is_follower, now);
        for group in Vec::from_iter(self.processes.keys().copied()) {
            let Some(process) = self.processes.get_mut(&group) else { continue };
            if out_of_grace {
                self.system.signal(group, SIGKILL);
            }
            match process.stage {
                Stage::Running => {}
                Stage::Overdue { exit, kill_at } => {
                    let is_late = out_of_grace || now >= kill_at;
                    if is_late {
                        self.system.signal(group, SIGKILL);
                    }
                    if let Some(exit) = exit.filter(|_| is_late || self.system.is_empty(group)) {
                        self.conclude(group, exit);
                    }
                }
                // The case may run again as soon as it is reported, so all of it must be gone.
                Stage::InDoubt { exit, .. } | Stage::Delivering { exit }
                    if kill_at.is_some() && !process.is_spared =>
                {
                    // Readers of the journal need the cause first, to blame the time limit.
                    if (out_of_grace || self.system.is_empty(group)) && !awaits_cause {
                        self.conclude(group, exit);
                    }
                }
                Stage::InDoubt { exit, until } if now >= until => {
                    // Preemption with a grace time ends a case's `srun` minutes before the job.
                    if exit.looks_terminated() {
                        self.slurm_calls.ask_about_ending_if_due(now);
                    }
                    if !(exit.looks_terminated() && self.slurm_calls.awaits_ending()) {
                        self.conclude(group, exit);
                    }
                }
                Stage::InDoubt { .. } | Stage::Delivering { .. } => {}
                Stage::Leftovers { .. } if out_of_grace || self.system.is_empty(group) => {
                    self.drain(group);
                    self.processes.remove(&group);
                }
                Stage::Leftovers { signal, at } if now >= at => {
                    self.system.signal(group, signal);
                    process.stage =
                        Stage::Leftovers { signal: SIGKILL, at: now + self.setup.grace };
                    if signal == SIGKILL {
                        self.processes.remove(&group);
                    }
                }
                Stage::Leftovers { .. } => {}
            }
        }
        let halting = self.halt.is_some();
        if self.processes.values().any(|p| halting || !matches!(p.stage, Stage::Running)) {
            self.review_at = Some(now + REVIEW_INTERVAL);
        }
    }

    /// Captures the output that is left in a case's pipes.
    fn drain(&mut self, group: Pid) {
        for pipe in 0..self.processes.get(&group).map_or(0, |process| process.pipes.len()) {
            _ = (0..MOST_FINAL_READS).all(|_| self.capture(group, pipe));
        }
    }

    /// Records an attempt's end, unless it has processes to stop or data to forward first.
    fn conclude(&mut self, group: Pid, exit: Exit) {
        self.drain(group);
        let Some(process) = self.processes.get_mut(&group) else { return };
        let is_halted = self.halt.is_some() && !process.is_spared;
        // A retry must not run beside what the failed attempt has left in the background, and a
        // folder must not be packed while that writes.
        if (exit.outcome != Outcome::Succeeded || self.setup.packing.is_some())
            && !is_halted
            && !matches!(process.stage, Stage::Overdue { .. })
            && !self.system.is_empty(group)
        {
            process.stage = Stage::Overdue { exit: Some(exit), kill_at: exit.at + LEFTOVER_GRACE };
            self.review_at.get_or_insert(exit.at);
            return;
        }
        let (forwards, outputs) = (process.forwards.take(), std::mem::take(&mut process.outputs));
        if exit.outcome != Outcome::Succeeded || is_halted {
            return self.record_end(group, exit);
        }
        if let Err(error) = outputs.publish() {
            return self.fail_after_exit(group, exit, Failure::MissingOutput, error);
        }
        match forwards {
            Err(error) => self.fail_after_exit(group, exit, Failure::Forwarding, error),
            Ok(parts) if parts.iter().all(Vec::is_empty) => self.record_end(group, exit),
            Ok(parts) => {
                process.stage = Stage::Delivering { exit };
                self.reports.push(Report::Forward(process.start.case, parts));
            }
        }
    }

    pub(super) fn delivered(&mut self, case: CaseId, result: Result<(), String>) {
        let waiting = self.processes.values().find_map(|process| match process.stage {
            Stage::Delivering { exit } if process.start.case == case => Some((process.group, exit)),
            _ => None,
        });
        let Some((group, exit)) = waiting else { return };
        match result {
            Ok(()) => self.record_end(group, exit),
            Err(cause) => self.fail_after_exit(group, exit, Failure::Forwarding, cause),
        }
    }

    /// Records a failure for a case that has exited 0, and adds the cause to its stderr.
    fn fail_after_exit(&mut self, group: Pid, exit: Exit, failure: Failure, cause: impl Display) {
        self.add_to_stderr(group, cause);
        self.record_end(group, Exit { outcome: Outcome::Failed(failure), ..exit });
    }

    pub(super) fn add_to_stderr(&mut self, group: Pid, cause: impl Display) {
        let Some(process) = self.processes.get_mut(&group) else { return };
        let captured = process.add_to_stderr(cause, &mut *self.setup.recorder);
        self.halt_on_error(captured);
    }

    fn record_end(&mut self, group: Pid, exit: Exit) {
        let Some(mut process) = self.processes.remove(&group) else { return };
        let at = (exit.at - process.suspended).max(process.start.at);
        // Even exit code 0 proves nothing once the case has been told to stop.
        let outcome = match self.halt_cause().filter(|_| !process.is_spared) {
            None => exit.outcome,
            Some(_) if process.is_withdrawn => Outcome::Interrupted,
            Some(_) if process.is_saving || self.slurm_calls.has_asked_other_nodes => {
                Outcome::Again(Again::FromCheckpoint)
            }
            // With checkpoints no case gets a longer job.
            Some(Stop::TimeLimit) if self.setup.saving.is_none() => {
                let window = self.setup.deadline.unwrap_or(at) - (self.opened_at + self.suspended);
                self.setup.allowance.after_cut_off(&process.request, at - process.start.at, window)
            }
            Some(_) => Outcome::Interrupted,
        };
        let released = self.system.release(process.start.slot);
        let end = Exit { at, outcome, ..exit };
        if self.setup.packing.is_some() {
            self.halt_on_error(released);
            return self.pack(process, end);
        }
        let ended = Record::Ended(process.ended(end, self.setup.recorder.output_position()));
        let noted = released.and_then(|()| self.setup.recorder.note(&ended));
        let outcome = if noted.is_ok() { outcome } else { Outcome::Interrupted };
        self.halt_on_error(noted);
        self.report_end(&mut process, Exit { outcome, ..end });

        if !self.system.is_empty(group) {
            process.stage = Stage::Leftovers { signal: SIGTERM, at: exit.at + LEFTOVER_GRACE };
            self.processes.insert(group, process);
            self.review_at.get_or_insert(exit.at + REVIEW_INTERVAL);
        }
    }

    /// Tells the scheduler of an attempt's end, and frees what the attempt held.
    pub(super) fn report_end(&mut self, process: &mut Process, Exit { at, outcome, .. }: Exit) {
        let (case, runtime) = (process.start.case, at - process.start.at);
        self.reports.push(Report::Ended { case, outcome, runtime });
        self.free_slots.push(process.start.slot);
        self.setup.cpus_to_pin.append(&mut process.cpus);
    }
}
