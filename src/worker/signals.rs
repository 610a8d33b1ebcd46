//! Turns signals into events that the worker's loop reads from a descriptor.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

pub(super) const STOPPING: [Signal; 4] =
    [Signal::SIGTERM, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGHUP];

pub struct Signals(SignalFd);

impl Signals {
    /// Call this before any thread starts, MPI's included: threads inherit the mask, and one that
    /// does not block a signal swallows it.
    pub fn catch() -> Result<Self> {
        use Signal::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
        let mut caught = SigSet::from_iter([SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGTERM]);
        // SAFETY: these install no handler, so no code runs in a signal's context.
        let hangup = unsafe {
            // Ignoring this one, as a parent may have, would discard the cases' exit codes.
            signal(SIGCHLD, SigHandler::SigDfl)?;
            // Passing the limit on file size should be an error to report, like a full disk.
            signal(Signal::SIGXFSZ, SigHandler::SigIgn)?;
            signal(SIGHUP, SigHandler::SigIgn)?
        };
        // A blocked signal arrives even if it is ignored, which would defeat nohup.
        if !matches!(hangup, SigHandler::SigIgn) {
            caught.add(SIGHUP);
        }
        caught.thread_block()?;
        Ok(Self(SignalFd::with_flags(&caught, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?))
    }

    /// Whether a signal to stop is waiting to be taken.
    pub(super) fn ask_to_stop() -> bool {
        let mut waiting = *SigSet::empty().as_ref();
        // SAFETY: the set is initialised, and outlives the calls.
        let waiting = unsafe {
            nix::libc::sigpending(&mut waiting);
            SigSet::from_sigset_t_unchecked(waiting)
        };
        STOPPING.iter().any(|signal| waiting.contains(*signal))
    }

    pub(super) fn take(&self) -> Result<SigSet> {
        let mut arrived = SigSet::empty();
        while let Some(info) = self.0.read_signal()? {
            arrived.add(Signal::try_from(info.ssi_signo as i32)?);
        }
        Ok(arrived)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
