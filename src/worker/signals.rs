//! Turns signals into events that a loop reads from a descriptor.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::Result;
use nix::libc;
use nix::sys::signal::Signal::{
    self, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
    SIGXFSZ,
};
use nix::sys::signal::{SigHandler, SigSet, kill, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

const STOPPING: [Signal; 4] = [SIGTERM, SIGINT, SIGQUIT, SIGHUP];
/// These are warnings in any job, as `scancel --signal` may send them unannounced.
pub const USER_SIGNALS: [Signal; 2] = [SIGUSR1, SIGUSR2];

/// What the signals that have arrived since the last look mean.
#[derive(Debug, Default, PartialEq)]
pub struct Arrived {
    pub child_ended: bool,
    pub continued: bool,
    pub suspended: bool,
    /// The signal that asked this process to stop.
    pub stop: Option<Signal>,
    /// Signals that are meant for the cases, and end nothing.
    pub warnings: Vec<Signal>,
}

pub struct Signals {
    descriptor: SignalFd,
    /// The signal of the job's `--signal`.
    warning: Option<Signal>,
    relayed_warnings: (Sender<Signal>, Receiver<Signal>),
}

impl Signals {
    /// Blocks the signals that a worker acts on, so that they arrive through the descriptor.
    ///
    /// Call this before any thread starts, MPI's included: threads inherit the mask, and one that
    /// does not block a signal swallows it.
    #[cfg(feature = "mpi")]
    pub fn catch() -> Result<Self> {
        Self::catch_with(&[], None)
    }

    /// Also catches Ctrl-Z, so that the worker of a local run can stop its cases along with itself.
    pub fn catch_at_terminal() -> Result<Self> {
        Self::catch_with(&[SIGTSTP], None)
    }

    /// Also catches USR1, USR2 and `warning`, as warnings. If `warning` is TERM, only the first
    /// TERM counts as one, and the caller must find out whether Slurm is in fact ending the job.
    pub fn catch_in_job(warning: Option<Signal>) -> Result<Self> {
        Self::catch_with(&USER_SIGNALS, warning)
    }

    /// As [`Self::catch_in_job`], and also catches the TSTP by which Slurm announces a suspension.
    pub fn catch_in_batch_script(warning: Option<Signal>) -> Result<Self> {
        Self::catch_with(&[SIGUSR1, SIGUSR2, SIGTSTP], warning)
    }

    /// Catches nothing, for a worker whose system is simulated.
    #[cfg(test)]
    pub fn none() -> Result<Self> {
        let descriptor = SignalFd::with_flags(&SigSet::empty(), SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { descriptor, warning: None, relayed_warnings: channel() })
    }

    fn catch_with(others: &[Signal], warning: Option<Signal>) -> Result<Self> {
        let mut caught = SigSet::from_iter([SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGTERM]);
        caught.extend(others.iter().copied().chain(warning));
        // SAFETY: these install no handler, so no code runs in a signal's context.
        let hangup = unsafe {
            // Ignoring this one, as a parent may have, would discard the cases' exit codes.
            signal(SIGCHLD, SigHandler::SigDfl)?;
            // Passing the limit on file size should be an error to report, like a full disk.
            signal(SIGXFSZ, SigHandler::SigIgn)?;
            // HUP is put back as it was, since a script cannot trap a signal that starts ignored.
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
        Ok(Self { descriptor, warning, relayed_warnings: channel() })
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
        Self::any_is_waiting(&STOPPING)
    }

    pub(super) fn any_is_waiting(signals: &[Signal]) -> bool {
        let mut waiting = *SigSet::empty().as_ref();
        // SAFETY: the set is initialised, and outlives the calls.
        let waiting = unsafe {
            libc::sigpending(&mut waiting);
            SigSet::from_sigset_t_unchecked(waiting)
        };
        signals.iter().any(|signal| waiting.contains(*signal))
    }

    /// Returns a function by which another thread can make any signal arrive as a warning.
    pub(super) fn warner(&self) -> impl Fn(Signal) + Send + use<> {
        let sender = self.relayed_warnings.0.clone();
        move |signal| {
            _ = sender.send(signal);
            // SIGCHLD wakes the loop, and does no harm when no child has ended.
            _ = kill(Pid::this(), SIGCHLD);
        }
    }

    pub(super) fn take(&mut self) -> Result<Arrived> {
        let mut signals = SigSet::empty();
        while let Some(info) = self.descriptor.read_signal()? {
            signals.add(Signal::try_from(info.ssi_signo as i32)?);
        }
        let mut arrived = meaning(signals, self.warning);
        self.warning.take_if(|it| *it == SIGTERM && signals.contains(SIGTERM));
        arrived.warnings.extend(self.relayed_warnings.1.try_iter());
        Ok(arrived)
    }
}

/// The signals that this process handles or ignores, and a case must not. One that the user's `nohup`
/// or `trap` has ignored stays so.
pub(super) fn not_for_cases() -> impl Iterator<Item = libc::c_int> {
    let never_ignored = [SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ].map(|it| it as libc::c_int);
    (1..=libc::SIGRTMAX()).filter(move |signal| {
        // SAFETY: zeroes are a valid `sigaction`, and the call only writes to it.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        action != libc::SIG_DFL && (action != libc::SIG_IGN || never_ignored.contains(signal))
    })
}

fn meaning(signals: SigSet, warning: Option<Signal>) -> Arrived {
    let is_warning = |signal: &Signal| USER_SIGNALS.contains(signal) || Some(*signal) == warning;
    Arrived {
        child_ended: signals.contains(SIGCHLD),
        continued: signals.contains(SIGCONT),
        suspended: signals.contains(SIGTSTP) && !is_warning(&SIGTSTP),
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
    fn the_users_signal_is_a_warning() {
        for (signal, warning, is_warning) in [
            (SIGTERM, None, false),
            (SIGTERM, Some(SIGUSR1), false),
            (SIGTERM, Some(SIGTERM), true),
            (SIGINT, None, false),
            (SIGINT, Some(SIGINT), true),
            (SIGUSR2, None, true),
        ] {
            let Arrived { stop, warnings, .. } = meaning(signal.into(), warning);
            let expected = if is_warning { (None, vec![signal]) } else { (Some(signal), vec![]) };
            assert_eq!((stop, warnings), expected, "{signal}, {warning:?}");
        }
    }
}
