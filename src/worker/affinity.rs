//! Which CPUs the worker, and so the cases that it starts, may run on.

use anyhow::{Context, Result};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// Every CPU that there could be. The kernel keeps a request for them within the job's cpuset.
pub fn all() -> Vec<usize> {
    (0..CpuSet::count()).collect()
}

pub fn of(process: Pid) -> Result<Vec<usize>> {
    let set = sched_getaffinity(process).context("cannot read the CPU affinity")?;
    Ok(all().into_iter().filter(|cpu| set.is_set(*cpu) == Ok(true)).collect())
}

pub fn current() -> Result<Vec<usize>> {
    of(THIS_THREAD)
}

pub fn set(cpus: &[usize]) -> Result<()> {
    set_of(THIS_THREAD, cpus)
}

pub fn set_of(process: Pid, cpus: &[usize]) -> Result<()> {
    sched_setaffinity(process, &set_from(cpus)?).context("cannot set the CPU affinity")
}

pub(super) fn set_from(cpus: &[usize]) -> Result<CpuSet> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|cpu| set.set(*cpu))?;
    Ok(set)
}

/// Pins this thread for the moment of a spawn. The child inherits that, and needs no slow `fork`.
pub struct Pin(Vec<usize>);

impl Pin {
    pub fn to(cpus: &[usize]) -> Result<Option<Self>> {
        if cpus.is_empty() {
            return Ok(None);
        }
        let before = current()?;
        set(cpus)?;
        Ok(Some(Self(before)))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        _ = set(&self.0);
    }
}
