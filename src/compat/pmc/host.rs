//! What a rank finds out about its host, and the hosts that rank 0 makes of that.

use std::fs;

use anyhow::Result;
use nix::libc;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::Options;
use super::affinity::Cpus;
use crate::machine::node_name;
use crate::schedule::Host;
use crate::slurm;
use crate::worker::affinity;

/// Where a rank is.
#[derive(Serialize, Deserialize)]
pub struct Seat {
    pub host: String,
    cpus: u32,
    memory: u32,
    /// The CPUs that tasks can be bound to.
    cpu_numbers: Vec<usize>,
}

impl Seat {
    /// Also clears this rank's binding, unless the options keep it.
    pub fn take(options: &Options) -> Result<Self> {
        let bound = affinity::current()?;
        affinity::set(&[bound.clone(), cpus_of_job()].concat())?;
        let cpu_numbers = affinity::current()?;
        if options.keep_affinity {
            affinity::set(&bound)?;
        } else {
            // SAFETY: the default policy takes no mask. It fails only where there is no NUMA.
            unsafe { libc::syscall(libc::SYS_set_mempolicy, libc::MPOL_DEFAULT, 0_usize, 0_usize) };
        }
        let (found, given) = (cpu_numbers.len() as u32, |n: Option<u32>| n.filter(|n| *n > 0));
        Ok(Self {
            host: node_name(),
            cpus: given(options.host_cpus).unwrap_or(found),
            memory: given(options.host_memory).unwrap_or_else(|| slurm::memory_on_node(found)),
            cpu_numbers,
        })
    }
}

/// Those of the launcher, in case the job is confined by affinity and not by a cpuset.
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

#[derive(Clone)]
pub struct Node {
    pub name: String,
    pub host: Host,
    /// In ascending order.
    pub ranks: Vec<usize>,
    pub cpus: Cpus,
}

/// The nodes by `HostId`. The first stands for rank 0, and has no slot.
pub fn gather(mut seats: Vec<(usize, Seat)>, options: &Options) -> Vec<Node> {
    seats.sort_by(|(a, one), (b, other)| (&one.host, a).cmp(&(&other.host, b)));
    let node = |seats: &[(usize, Seat)]| {
        let Seat { host, cpus, memory, cpu_numbers } = &seats[0].1;
        Node {
            name: host.clone(),
            host: Host { cpus: *cpus, memory: *memory, ..Host::with_slots(seats.len() as u32) },
            ranks: seats.iter().map(|(rank, _)| *rank).collect(),
            cpus: Cpus::new(*cpus, cpu_numbers, options.set_affinity),
        }
    };
    let (name, host) = (String::new(), Host::with_slots(0));
    let leader = Node { name, host, ranks: Vec::new(), cpus: Cpus::default() };
    std::iter::once(leader).chain(seats.chunk_by(|a, b| a.1.host == b.1.host).map(node)).collect()
}
