//! What a driver and the scheduler say to each other.

use std::time::Duration;

use super::{Devices, End, HostId, RuntimeStats, Ticket};
use crate::case::{CaseId, Outcome, Stop};

/// What a driver tells the scheduler.
#[derive(Debug)]
pub enum Event {
    /// A batch from the round's list. Its cases start in this order, unless they differ in size.
    Offered(Vec<Ticket>),
    /// Cases that are this job's to keep, such as those whose parents have succeeded.
    Ready(Vec<Ticket>),
    /// A claim found nothing, but another may.
    NothingYet,
    /// A claim found that every case has started.
    NothingLeft,
    /// There may be new cases, or a reason to stop waiting for them, so a claim is worth making now.
    News,
    /// A claim found cases, but none that is worth starting.
    NothingFits(Stop),
    Ended {
        case: CaseId,
        outcome: Outcome,
        runtime: Duration,
    },
    /// A host gave back a case that it had not started.
    Returned(CaseId),
    /// The runtimes that other jobs and earlier rounds have measured.
    Learned(RuntimeStats),
    Stop(Stop),
}

/// What the scheduler asks its driver to do.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// Get more cases, and answer with `Offered`, `Ready`, one of the `Nothing`s, or `Stop`.
    Claim(Demand),
    /// Give the case's line to [`super::Scheduler::admit`], which decides whether it has time to run.
    Describe(CaseId),
    Start {
        case: CaseId,
        host: HostId,
        gpus: Devices,
        /// Whether the host is full, so that the case must wait there for a slot.
        is_queued: bool,
    },
    /// The case has had its last attempt in this job.
    Settle {
        case: CaseId,
        outcome: Outcome,
    },
    /// Give these cases, if any, to other jobs, and stop showing this job as a holder of cases.
    Release(Vec<CaseId>),
    /// Give [`super::Scheduler::stats`] to the other jobs, and answer with `Learned`.
    ExchangeStats,
    /// End the running cases, which are not worth waiting for.
    Halt(Stop),
    Finish(Stop),
}

/// How many cases a claim should take, and from which end of a range.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Demand {
    /// The number that could start at once. A claim may find fewer.
    pub at_least: u64,
    pub at_most: u64,
    pub end: End,
    /// Whether the job will hand back at once what it does not start. See [`super::lookahead`].
    pub is_for_choosing: bool,
    /// Whether it holds such cases already, so that finding no more is not the end of the work.
    pub is_adding: bool,
}

impl Demand {
    pub fn new(at_least: u64, at_most: u64, end: End) -> Self {
        Self { at_least, at_most, end, is_for_choosing: false, is_adding: false }
    }
}
