//! How the event loop reaches the workers on a job's other nodes.

use crate::schedule::HostId;
use crate::time::Timestamp;
use crate::worker::{Instruction, Report};

/// The job's workers on other nodes.
pub trait RemoteWorkers {
    /// Queues an instruction, which goes out at the next exchange.
    fn send(&mut self, host: HostId, instruction: Instruction);

    fn send_to_all(&mut self, instruction: Instruction);

    /// Sends the queued instructions, and returns the reports that have come in.
    fn exchange(&mut self) -> Vec<Report>;

    /// When the next exchange is due.
    fn wake_at(&self) -> Option<Timestamp>;
}

/// Used by a job on one node, which has no remote workers.
pub struct NoRemoteWorkers;

impl RemoteWorkers for NoRemoteWorkers {
    fn send(&mut self, host: HostId, _: Instruction) {
        unreachable!("the scheduler was given no {host:?}");
    }

    fn send_to_all(&mut self, _: Instruction) {}

    fn exchange(&mut self) -> Vec<Report> {
        Vec::new()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        None
    }
}
