//! Finds the processes of a case that are to get the checkpoint signal, so that the user's program
//! gets it once and nothing dies of it.
//!
//! Only a process that catches the signal can be meant. Of those:
//!
//! - A launcher never gets it. `srun` and `mpirun` would pass it on to wrappers and helpers too.
//! - A program gets it unless one above it does. Its forked helpers have inherited its handler.
//! - A shell gets it only if nothing below it does. Its trap would most likely pass it on again.

use std::collections::{HashMap, HashSet};
use std::{env, fs};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};

use super::warning::{ProcessStatus, SHELLS, all_processes, ancestry, program_of, script_of};
use crate::case::CaseId;

/// Holds the worker's mark, a dot and the case's id. It finds the tasks of a case's `srun`, which are
/// not the case's descendants. srun passes on every `SLURM_*` variable, even under `--export=NONE`.
pub const VARIABLE: &str = "SLURM_FARM_CASE";
/// A process with another value of one of these is in a job or on a node that is not this one's.
const PLACE: [&str; 2] = ["SLURM_JOB_ID", "SLURMD_NODENAME"];
/// Programs that catch signals only to pass them on, to abort, or for an end of their own.
/// Some have a suffix after a dot.
#[rustfmt::skip]
const NEVER_MEANT: [&str; 16] = [
    "srun", "mpirun", "mpiexec", "orterun", "orted", "prte", "prted", "prterun", "hydra_pmi_proxy",
    "hydra_bstrap_pr", "slurmstepd", "timeout", "xargs", "make", "gmake", "parallel",
];

/// A process that catches the signal.
#[derive(Debug)]
struct Catcher {
    pid: Pid,
    is_shell: bool,
    /// The processes that have started it, directly or not.
    above: Vec<Pid>,
}

fn choose(catchers: &[Catcher]) -> impl Iterator<Item = Pid> {
    let gives_way = |it: &Catcher, other: &Catcher| {
        (!other.is_shell && it.above.contains(&other.pid))
            || (it.is_shell && other.above.contains(&it.pid))
    };
    let is_meant = move |it: &&Catcher| !catchers.iter().any(|other| gives_way(it, other));
    catchers.iter().filter(is_meant).map(|it| it.pid)
}

/// Signals the cases that lead these process groups. Returns those that had a process to signal.
pub(super) fn signal(cases: &[(Pid, CaseId)], signal: Signal, mark: &str) -> HashSet<CaseId> {
    let mut found = catchers(&HashMap::from_iter(cases.iter().copied()), signal, mark);
    found.retain(|case, _| cases.iter().any(|(_, wanted)| wanted == case));
    found.values().flat_map(|catchers| choose(catchers)).for_each(|pid| _ = kill(pid, signal));
    found.into_keys().collect()
}

/// Signals the processes that the cases of a worker on another node have on this one.
pub fn signal_marked(signal: Signal, mark: &str) {
    let found = catchers(&HashMap::new(), signal, mark);
    found.values().flat_map(|catchers| choose(catchers)).for_each(|pid| _ = kill(pid, signal));
}

fn catchers(
    groups: &HashMap<Pid, CaseId>,
    signal: Signal,
    mark: &str,
) -> HashMap<CaseId, Vec<Catcher>> {
    let all = all_processes();
    let in_group = |pid: &Pid| groups.get(&getpgid(Some(*pid)).ok()?).copied();
    let (mut found, mut above_srun) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    let mut tasks = HashSet::new();
    for (pid, status) in &all {
        let mut above = ancestry(*pid, &all);
        let as_descendant = above.iter().find_map(in_group);
        let Some(case) = as_descendant.or_else(|| marked_case(*pid, mark)) else { continue };
        tasks.extend(as_descendant.is_none().then_some(*pid));
        above.retain(|other| other != pid);
        if status.name == "srun" {
            above_srun.entry(case).or_default().extend(above);
        } else if let Some(is_shell) = catches(*pid, signal) {
            found.entry(case).or_default().push(Catcher { pid: *pid, is_shell, above });
        }
    }
    // Slurm's own daemon has started the tasks, on behalf of whatever has called srun.
    for (case, catchers) in &mut found {
        for task in catchers.iter_mut().filter(|it| tasks.contains(&it.pid)) {
            task.above.extend(above_srun.get(case).into_iter().flatten());
        }
    }
    found
}

fn marked_case(process: Pid, mark: &str) -> Option<CaseId> {
    let bytes = fs::read(format!("/proc/{process}/environ")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let value = |name| text.split('\0').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    let case = value(VARIABLE)?.strip_prefix(mark)?.strip_prefix('.')?.parse().ok()?;
    let is_here = PLACE.iter().all(|name| env::var(name).ok().as_deref() == value(name));
    is_here.then_some(CaseId(case))
}

/// If the process would act on the signal itself, returns whether it is a shell.
fn catches(process: Pid, signal: Signal) -> Option<bool> {
    let arguments = |process: Pid| fs::read(format!("/proc/{process}/cmdline")).ok();
    // The status is read last, so that a handler is never credited to a program executed since.
    let (program, own_arguments) = (program_of(process), arguments(process));
    let status = ProcessStatus::of(process)?;
    let is_ready = |pid, it: &ProcessStatus| it.is_ready_for(signal, &program, || script_of(pid));
    let is_shell = SHELLS.contains(&program.as_str());
    // A shell that has just forked has its parent's traps for a moment.
    let is_fork = || {
        own_arguments == arguments(status.parent)
            && ProcessStatus::of(status.parent).is_some_and(|it| is_ready(status.parent, &it))
    };
    let is_never_meant = status.name.split('.').next().is_some_and(|it| NEVER_MEANT.contains(&it));
    (is_ready(process, &status) && !is_never_meant && !(is_shell && is_fork())).then_some(is_shell)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes a chain of catchers, each started by the one before it: `s` is a shell, `p` a program.
    fn chosen_in(chain: &str) -> Vec<i32> {
        let catcher = |(kind, pid)| Catcher {
            pid: Pid::from_raw(pid),
            is_shell: kind == 's',
            above: (1..pid).map(Pid::from_raw).collect(),
        };
        choose(&Vec::from_iter(chain.chars().zip(1..).map(catcher))).map(Pid::as_raw).collect()
    }

    #[test]
    fn the_first_program_is_meant_or_else_the_last_shell() {
        let chosen = ["s", "ss", "sp", "spp", "ps", "sps"].map(chosen_in);
        assert_eq!(chosen, [[1], [2], [2], [2], [1], [2]]);
    }
}
