//! Sends each task to a free rank of the node that the scheduler has chosen.

use std::collections::{BTreeSet, HashMap};

use super::node::NodeRanks;
use crate::case::CaseId;
use crate::executor::RemoteWorkers;
use crate::mpi::Ranks;
use crate::schedule::HostId;
use crate::time::Timestamp;
use crate::worker::{Instruction, Report};

pub struct RankPool<'a, 'link> {
    ranks: &'a mut Ranks<'link>,
    /// The idle ranks of each node, by `HostId`.
    free: Vec<BTreeSet<usize>>,
    /// The node and the rank of each running task.
    busy: HashMap<CaseId, (HostId, usize)>,
}

impl<'a, 'link> RankPool<'a, 'link> {
    pub fn new(ranks: &'a mut Ranks<'link>, nodes: &[NodeRanks]) -> Self {
        let free = nodes.iter().map(|node| node.ranks.iter().copied().collect()).collect();
        Self { ranks, free, busy: HashMap::new() }
    }
}

impl RemoteWorkers for RankPool<'_, '_> {
    fn send(&mut self, host: HostId, instruction: Instruction) {
        let rank = match &instruction {
            Instruction::Run(assignment) => {
                let rank = self.free[host.0].pop_first().expect("the host has a free slot");
                self.busy.insert(assignment.case, (host, rank));
                rank
            }
            Instruction::Delivered(case, _) | Instruction::Withdraw(case) => {
                match self.busy.get(case) {
                    Some((_, rank)) => *rank,
                    None => return,
                }
            }
            Instruction::Halt(_) | Instruction::Warn(_) | Instruction::Deadline(_) => {
                return self.send_to_all(instruction);
            }
        };
        self.ranks.send(HostId(rank), instruction);
    }

    fn send_to_all(&mut self, instruction: Instruction) {
        self.ranks.send_to_all(instruction);
    }

    fn exchange(&mut self) -> Vec<Report> {
        let reports = self.ranks.exchange();
        for report in &reports {
            if let Report::Ended { case, .. } | Report::Returned(case) = report
                && let Some((host, rank)) = self.busy.remove(case)
            {
                self.free[host.0].insert(rank);
            }
        }
        reports
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.ranks.wake_at()
    }
}
