//! How much memory this process's job may use on a node.

use std::env;
use std::time::Duration;

use super::partition::memory_of_node;
use crate::background::Background;
use crate::request::megabytes;

/// How long to wait for sinfo. The cases wait too, and the installed memory is a fair substitute.
const PATIENCE: Duration = Duration::from_secs(2);

/// The job's megabytes on this node, where it has `cpus`. Outside a job, or without a limit, it is
/// all that the node has.
pub fn memory_on_node(cpus: u32) -> u32 {
    let ask = || {
        let node = env::var("SLURMD_NODENAME").ok()?;
        Background::start(move || memory_of_node(&node)).result_within(PATIENCE)?
    };
    memory_of_job(cpus).or_else(ask).unwrap_or_else(installed_memory)
}

/// Like [`memory_on_node`], but with no call to the controller, so it may be a little too high.
pub fn rough_memory_on_node(cpus: u32) -> u32 {
    memory_of_job(cpus).unwrap_or_else(installed_memory)
}

fn memory_of_job(cpus: u32) -> Option<u32> {
    seam!(memory_of_job());
    // To Slurm, zero means all.
    let amount = |name| megabytes(&env::var(name).ok()?).filter(|amount| *amount > 0);
    let gpus = || env::var("SLURM_GPUS_ON_NODE").ok()?.parse().ok();
    (amount("SLURM_MEM_PER_NODE"))
        .or_else(|| Some(amount("SLURM_MEM_PER_GPU")?.saturating_mul(gpus()?)))
        .or_else(|| Some(amount("SLURM_MEM_PER_CPU")?.saturating_mul(cpus)))
}

fn installed_memory() -> u32 {
    let installed = nix::sys::sysinfo::sysinfo().map_or(u64::MAX, |info| info.ram_total() >> 20);
    installed.try_into().unwrap_or(u32::MAX)
}
