//! What each rank finds out about its node, and the list of nodes that rank 0 makes of that.

use std::fs;

use anyhow::Result;
use nix::libc;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::PmcArgs;
use super::affinity::Cpus;
use crate::machine::node_name;
use crate::schedule::Host;
use crate::slurm;
use crate::worker::affinity;

/// What a rank tells rank 0 about its node.
#[derive(Serialize, Deserialize)]
pub struct RankInfo {
    pub node: String,
    cpus: u32,
    memory: u32,
    /// The CPUs that tasks can be bound to.
    cpu_numbers: Vec<usize>,
}

impl RankInfo {
    /// Looks at this rank's node. It also clears the rank's CPU and memory binding, unless
    /// `--keep-affinity` is given.
    pub fn detect(args: &PmcArgs) -> Result<Self> {
        let bound = affinity::current()?;
        affinity::set(&[bound.clone(), cpus_of_job()].concat())?;
        let cpu_numbers = affinity::current()?;
        if args.keep_affinity {
            affinity::set(&bound)?;
        } else {
            // SAFETY: the default policy takes no mask. It fails only where there is no NUMA.
            unsafe { libc::syscall(libc::SYS_set_mempolicy, libc::MPOL_DEFAULT, 0_usize, 0_usize) };
        }
        let (found, given) = (cpu_numbers.len() as u32, |n: Option<u32>| n.filter(|n| *n > 0));
        Ok(Self {
            node: node_name(),
            cpus: given(args.host_cpus).unwrap_or(found),
            memory: given(args.host_memory).unwrap_or_else(|| slurm::memory_on_node(found)),
            cpu_numbers,
        })
    }
}

/// The job's CPUs, taken from the launcher in case the job is confined by affinity, not by a
/// cpuset.
fn cpus_of_job() -> Vec<usize> {
    // A launcher's daemon that srun started may itself be bound to one core.
    let launcher = launcher().filter(|_| !slurm::is_in_step());
    launcher.and_then(|pid| affinity::of(pid).ok()).unwrap_or_else(affinity::all)
}

/// The nearest ancestor that is not part of this rank, as a wrapper script would be.
fn launcher() -> Option<Pid> {
    let parent = |pid: &Pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let number = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        number.trim().parse().ok().map(Pid::from_raw)
    };
    std::iter::successors(Some(Pid::parent()), parent).find(|pid| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let mut variables = environment.split(|byte| *byte == 0);
        !variables.any(|entry| entry.starts_with(b"PMIX_RANK=") || entry.starts_with(b"PMI_RANK="))
    })
}

/// One node, and the ranks on it that run tasks.
#[derive(Clone)]
pub struct NodeRanks {
    pub name: String,
    pub host: Host,
    /// In ascending order.
    pub ranks: Vec<usize>,
    pub cpus: Cpus,
}

/// Groups the ranks by node. The result's index is the `HostId`, so the first entry stands for rank
/// 0, and has no slot.
pub fn gather(mut infos: Vec<(usize, RankInfo)>, args: &PmcArgs) -> Vec<NodeRanks> {
    infos.sort_by(|(a, one), (b, other)| (&one.node, a).cmp(&(&other.node, b)));
    let node = |infos: &[(usize, RankInfo)]| {
        let RankInfo { node, cpus, memory, cpu_numbers } = &infos[0].1;
        NodeRanks {
            name: node.clone(),
            host: Host { cpus: *cpus, memory: *memory, ..Host::with_slots(infos.len() as u32) },
            ranks: infos.iter().map(|(rank, _)| *rank).collect(),
            cpus: Cpus::new(*cpus, cpu_numbers, args.set_affinity),
        }
    };
    let (name, host) = (String::new(), Host::with_slots(0));
    let leader = NodeRanks { name, host, ranks: Vec::new(), cpus: Cpus::default() };
    std::iter::once(leader).chain(infos.chunk_by(|a, b| a.1.node == b.1.node).map(node)).collect()
}
