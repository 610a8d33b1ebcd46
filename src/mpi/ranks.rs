//! The conversation between rank 0, which assigns cases, and the ranks that only run them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::link::{LONG_PAUSE, Link, SHORT_PAUSE};
use crate::case::Stop;
use crate::executor::RemoteWorkers;
use crate::schedule::HostId;
use crate::time::Timestamp;
use crate::worker::{Instruction, Report, Worker};

pub const LEADER: usize = 0;

#[derive(Serialize, Deserialize)]
enum ToRank {
    Instructions(Vec<Instruction>),
    Dismissed(Stop),
}

#[derive(Serialize, Deserialize)]
enum ToLeader {
    Reports(Vec<Report>),
    /// The rank's last message. MPI must not be finalized while any is on its way.
    Leaving,
}

/// The other ranks, as rank 0 sees them. A `HostId` here is a rank's number.
pub struct Ranks<'a> {
    link: &'a mut Link,
    outbox: BTreeMap<usize, Vec<Instruction>>,
    sent_to_all: Vec<Instruction>,
    /// Whether to poll often. It is set where ranks queue no cases, and so idle after each report.
    pub is_eager: bool,
}

impl<'a> Ranks<'a> {
    pub fn new(link: &'a mut Link) -> Self {
        Self { link, outbox: BTreeMap::new(), sent_to_all: Vec::new(), is_eager: false }
    }

    /// Tells every rank why the job is over, and waits until all have left.
    pub fn dismiss(self, stop: &Stop) {
        let mut present = self.link.size() - 1;
        for rank in 1..=present {
            self.link.send(rank, &ToRank::Dismissed(stop.clone()));
        }
        while present > 0 {
            present -= usize::from(matches!(self.link.receive(), (_, ToLeader::Leaving)));
        }
    }
}

impl RemoteWorkers for Ranks<'_> {
    fn send(&mut self, host: HostId, instruction: Instruction) {
        self.outbox.entry(host.0).or_default().push(instruction);
    }

    fn send_to_all(&mut self, instruction: Instruction) {
        // Each rank reports a halt or a warning back, which must not send it round again.
        if !self.sent_to_all.contains(&instruction) {
            (1..self.link.size()).for_each(|rank| self.send(HostId(rank), instruction.clone()));
            // A deadline may move back to where it has been.
            self.sent_to_all.retain(|earlier| !matches!(earlier, Instruction::Deadline(_)));
            self.sent_to_all.push(instruction);
        }
    }

    fn exchange(&mut self) -> Vec<Report> {
        for (rank, instructions) in std::mem::take(&mut self.outbox) {
            self.link.send(rank, &ToRank::Instructions(instructions));
        }
        let mut reports = Vec::new();
        while let Some((_, ToLeader::Reports(more))) = self.link.try_receive() {
            reports.extend(more);
        }
        reports
    }

    fn wake_at(&self) -> Option<Timestamp> {
        let all_ring = self.link.ranks_that_ring() == self.link.size() - 1;
        let shortest = if self.is_eager && !all_ring { SHORT_PAUSE } else { LONG_PAUSE };
        Some(Timestamp::now() + self.link.pause(shortest))
    }
}

/// The loop of every rank but 0. It runs what rank 0 assigns, and returns why the job is over.
/// It closes the worker before it leaves, so that rank 0 finds this rank's files complete.
pub fn follow(link: &mut Link, mut worker: Worker) -> Result<Stop> {
    worker.follow_first_worker();
    loop {
        while let Some((_, message)) = link.try_receive() {
            match message {
                ToRank::Instructions(instructions) => {
                    instructions.into_iter().for_each(|instruction| worker.obey(instruction))
                }
                ToRank::Dismissed(stop) => {
                    worker.close(&stop)?;
                    link.send(LEADER, &ToLeader::Leaving);
                    return Ok(stop);
                }
            }
        }
        let must_poll = worker.is_waiting() && link.ranks_that_ring() == 0;
        let pause = link.pause(if must_poll { SHORT_PAUSE } else { LONG_PAUSE });
        let reports = worker.turn(Some(Timestamp::now() + pause));
        if !reports.is_empty() {
            link.send(LEADER, &ToLeader::Reports(reports));
        }
    }
}
