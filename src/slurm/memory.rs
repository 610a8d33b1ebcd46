//! How much memory this process's job may use on a node.

/// In megabytes, where the job has `cpus`. Outside a job, or without a limit, all that there is.
pub fn memory_on_node(cpus: u32) -> u32 {
    // To Slurm, zero means all.
    let megabytes = |name| std::env::var(name).ok()?.parse::<u64>().ok().filter(|mb| *mb > 0);
    let installed = || nix::sys::sysinfo::sysinfo().map_or(u64::MAX, |info| info.ram_total() >> 20);
    let given = megabytes("SLURM_MEM_PER_NODE")
        .or_else(|| Some(megabytes("SLURM_MEM_PER_CPU")?.saturating_mul(cpus.into())));
    given.unwrap_or_else(installed).try_into().unwrap_or(u32::MAX)
}
