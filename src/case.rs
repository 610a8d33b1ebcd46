//! The types that every part of farm shares: cases, rounds, and how an attempt ends.

use std::fmt;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use crate::time::Rounded;
use crate::wording::count;

/// Names a case for the life of its farm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CaseId(pub u64);

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Rounds count from 1.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RoundNumber(pub u32);

impl RoundNumber {
    /// Stands for what another manager did before farm took over.
    pub const IMPORTED: Self = Self(0);
    pub const FIRST: Self = Self(1);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for RoundNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How an attempt ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded,
    Failed(Failure),
    /// The attempt was stopped from outside. That says nothing about the case, so it runs again.
    Interrupted,
    /// The case has not failed, and is owed another attempt, which costs it none of its tries.
    Again(Again),
}

impl Outcome {
    /// Whether the case has succeeded or failed.
    pub fn is_result(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(_))
    }
}

/// How a case is to run again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Again {
    /// It ran out of memory, and is to have so many megabytes.
    WithMemory(u32),
    /// It outlasted its time or a whole job, and is to have so many seconds.
    WithSeconds(u32),
    /// It failed while something in its job ran out of memory. The next attempt shows what did.
    AsSuspect,
    /// It was told to save its state, and goes on from there.
    FromCheckpoint,
}

/// What a failed case did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Failure {
    Exit(i32),
    Signal(i32),
    /// It exited 0, but what it forwarded could not be read or written.
    Forwarding,
    /// It ran for longer than `case_timeout`.
    Timeout,
    /// Its `single_case.sh` should have appended a status, and did not.
    NoStatus,
    /// The kernel killed it, or one of its processes, for lack of memory.
    OutOfMemory,
    /// It ran for longer than the `walltime` of its module.
    Walltime,
    /// It exited 0 without a file that it should have written.
    MissingOutput,
    /// It ran for longer than the `time` of its own request.
    OwnTime,
    /// It exited 0, but its packed folder cannot be trusted to hold all that it wrote.
    Packing,
}

impl Failure {
    pub fn exit_code(self) -> Option<i32> {
        if let Self::Exit(code) = self { Some(code) } else { None }
    }

    pub fn signal(self) -> Option<i32> {
        match self {
            Self::Signal(number) => Some(number),
            Self::OutOfMemory => Some(Signal::SIGKILL as i32),
            _ => None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Exit(code) => write!(f, "exit code {code}"),
            Self::OutOfMemory => f.write_str("an out-of-memory kill"),
            Self::Walltime => f.write_str("a timeout (walltime)"),
            Self::OwnTime => f.write_str("a timeout (its own time)"),
            Self::MissingOutput => f.write_str("a missing output"),
            Self::Packing => f.write_str("a packing error"),
            Self::Forwarding => f.write_str("a forwarding error"),
            Self::Timeout => f.write_str("a timeout (case_timeout)"),
            Self::NoStatus => f.write_str("no status from single_case.sh"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(name) => write!(f, "signal {number} ({name})"),
                Err(_) => write!(f, "signal {number}"),
            },
        }
    }
}

/// Why a worker starts no more cases.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    NoCaseLeft,
    /// The next case would probably not end in time.
    Cutoff {
        left: Duration,
        /// How long the case is likely to need. It equals `left` if only "at least that" is known.
        needed: Duration,
    },
    TimeLimit,
    /// A signal that Slurm does not account for, such as Ctrl-C.
    Signal,
    Cancelled,
    Preempted,
    Requeued,
    /// `farm kill` or a newer round has closed this one.
    RoundClosed,
    /// The node looks broken.
    FailingAtOnce,
    /// The worker itself cannot go on, as when the disk is full.
    Error(String),
    /// As many cases have failed as were allowed to.
    TooManyFailures,
    /// The job has ended early, since holding it for the `running` cases would cost more than running
    /// them again.
    Released {
        running: u32,
    },
    Drained,
    /// The signal of the job's `--signal` has come. The running cases go on.
    Warned,
}

impl Stop {
    /// Whether the cases that this stop interrupted would have needed a longer job.
    pub fn is_for_lack_of_time(&self) -> bool {
        matches!(self, Self::TimeLimit | Self::Released { .. } | Self::Warned)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoCaseLeft => f.write_str("no case is left"),
            Self::Cutoff { left, needed } if needed == left => {
                write!(f, "cutoff: a case is likely to need at least the {} left", Rounded(*left))
            }
            Self::Cutoff { left, needed } => write!(
                f,
                "cutoff: a case is likely to need {}, and only {} is left",
                Rounded(*needed),
                Rounded(*left)
            ),
            Self::Released { running } => write!(
                f,
                "cutoff: holding the job for its last {} would cost more than running them again",
                count(*running, "case")
            ),
            Self::TimeLimit => f.write_str("the job reached its time limit"),
            Self::Signal => f.write_str("interrupted by a signal"),
            Self::Drained => f.write_str("drained with `farm drain`"),
            Self::Warned => f.write_str("the job got its warning signal (--signal)"),
            Self::Cancelled => f.write_str("the job was cancelled"),
            Self::Preempted => f.write_str("the job was preempted"),
            Self::Requeued => f.write_str("the job was requeued"),
            Self::RoundClosed => f.write_str("the round was cancelled or replaced"),
            Self::FailingAtOnce => f.write_str("its first cases all failed at once"),
            Self::TooManyFailures => f.write_str("too many cases have failed"),
            Self::Error(cause) => f.write_str(cause),
        }
    }
}
