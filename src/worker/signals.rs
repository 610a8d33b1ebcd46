//! Turns signals into events that a loop reads from a descriptor.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal::{
    self, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ,
};
use nix::sys::signal::{SigHandler, SigSet, kill, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

const STOPPING: [Signal; 4] = [SIGTERM, SIGINT, SIGQUIT, SIGHUP];
/// These are warnings in any job, as `scancel --signal` may send them unannounced.
pub const USER_SIGNALS: [Signal; 2] = [SIGUSR1, SIGUSR2];
/// To end a job, Slurm sends CONT to each of its steps and then TERM. A warning comes alone.
const FROM_CONT_TO_TERM: Duration = Duration::from_secs(5);

/// What the signals since the last look have meant.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Arrived {
    pub child_ended: bool,
    pub continued: bool,
    /// The signal that asked this process to stop.
    pub stop: Option<Signal>,
    /// Signals that are meant for the cases, and end nothing.
    pub warnings: Vec<Signal>,
}

pub struct Signals {
    descriptor: SignalFd,
    /// The signal of the job's `--signal`.
    warning: Option<Signal>,
    continued_at: Option<Instant>,
    relayed_warnings: (Sender<Signal>, Receiver<Signal>),
}

impl Signals {
    /// Call this before any thread starts, MPI's included: threads inherit the mask, and one that
    /// does not block a signal swallows it.
    pub fn catch() -> Result<Self> {
        Self::catch_with(SigSet::empty(), None)
    }

    /// The same in a farm's job, where USR1, USR2 and `warning` are warnings.
    pub fn catch_in_job(warning: Option<Signal>) -> Result<Self> {
        Self::catch_with(USER_SIGNALS.into_iter().chain(warning).collect(), warning)
    }

    fn catch_with(mut caught: SigSet, warning: Option<Signal>) -> Result<Self> {
        caught.extend([SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGTERM]);
        // SAFETY: these install no handler, so no code runs in a signal's context.
        let hangup = unsafe {
            // Ignoring this one, as a parent may have, would discard the cases' exit codes.
            signal(SIGCHLD, SigHandler::SigDfl)?;
            // Passing the limit on file size should be an error to report, like a full disk.
            signal(SIGXFSZ, SigHandler::SigIgn)?;
            // This only looks: a script cannot trap a signal that it inherits as ignored.
            let hangup = signal(SIGHUP, SigHandler::SigIgn)?;
            signal(SIGHUP, hangup)?;
            hangup
        };
        // A blocked signal arrives even if it is ignored, which would defeat nohup.
        if !matches!(hangup, SigHandler::SigIgn) {
            caught.add(SIGHUP);
        }
        caught.thread_block()?;
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        let descriptor = SignalFd::with_flags(&caught, flags)?;
        Ok(Self { descriptor, warning, continued_at: None, relayed_warnings: channel() })
    }

    /// Makes a program start with its signals as they were before this process caught them.
    pub(super) fn restore_for(command: &mut Command) {
        // SAFETY: both calls are safe between fork and exec, and install no handler.
        unsafe {
            command.pre_exec(|| {
                signal(SIGXFSZ, SigHandler::SigDfl)?;
                Ok(SigSet::empty().thread_set_mask()?)
            })
        };
    }

    /// Whether a signal to stop is waiting to be taken.
    pub fn ask_to_stop() -> bool {
        let mut waiting = *SigSet::empty().as_ref();
        // SAFETY: the set is initialised, and outlives the calls.
        let waiting = unsafe {
            nix::libc::sigpending(&mut waiting);
            SigSet::from_sigset_t_unchecked(waiting)
        };
        STOPPING.iter().any(|signal| waiting.contains(*signal))
    }

    /// Returns a function by which another thread can make any signal arrive as a warning.
    pub(super) fn warner(&self) -> impl Fn(Signal) + Send + use<> {
        let sender = self.relayed_warnings.0.clone();
        move |signal| {
            _ = sender.send(signal);
            // This wakes the loop, and a child's end that did not happen does no harm.
            _ = kill(Pid::this(), SIGCHLD);
        }
    }

    pub(super) fn take(&mut self) -> Result<Arrived> {
        let mut signals = SigSet::empty();
        while let Some(info) = self.descriptor.read_signal()? {
            signals.add(Signal::try_from(info.ssi_signo as i32)?);
        }
        if signals.contains(SIGCONT) {
            self.continued_at = Some(Instant::now());
        }
        let follows_cont = self.continued_at.is_some_and(|at| at.elapsed() < FROM_CONT_TO_TERM);
        let mut arrived = meaning(signals, self.warning, follows_cont);
        arrived.warnings.extend(self.relayed_warnings.1.try_iter());
        Ok(arrived)
    }
}

fn meaning(signals: SigSet, warning: Option<Signal>, follows_cont: bool) -> Arrived {
    let warning = warning.filter(|signal| !(*signal == SIGTERM && follows_cont));
    let is_warning = |signal: &Signal| USER_SIGNALS.contains(signal) || Some(*signal) == warning;
    Arrived {
        child_ended: signals.contains(SIGCHLD),
        continued: signals.contains(SIGCONT),
        stop: signals.iter().find(|signal| STOPPING.contains(signal) && !is_warning(signal)),
        warnings: signals.iter().filter(is_warning).collect(),
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_signal_is_a_warning_unless_slurm_is_ending_the_job() {
        for (signal, warning, follows_cont, is_warning) in [
            (SIGTERM, None, false, false),
            (SIGTERM, Some(SIGUSR1), false, false),
            (SIGTERM, Some(SIGTERM), false, true),
            (SIGTERM, Some(SIGTERM), true, false),
            (SIGINT, None, false, false),
            (SIGINT, Some(SIGINT), true, true),
            (SIGUSR2, None, true, true),
        ] {
            let Arrived { stop, warnings, .. } = meaning(signal.into(), warning, follows_cont);
            let expected = if is_warning { (None, vec![signal]) } else { (Some(signal), vec![]) };
            assert_eq!((stop, warnings), expected, "{signal}, {warning:?}, {follows_cont}");
        }
    }
}
