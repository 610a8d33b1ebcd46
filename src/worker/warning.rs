//! Passes the signal of a job's `--signal` to the processes that are ready for it.
//!
//! A warning must end nothing, but most signals kill a process that does not handle them: the
//! shell around a program, or the `tee` after it. `/proc` tells which processes do.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use nix::sys::signal::{SIGINT, SIGSYS, Signal, kill};
use nix::unistd::{Pid, getpgid};

use super::signals::USER_SIGNALS;

/// These launchers hand USR1 and USR2 on to their tasks, and take other signals as an order to abort.
const LAUNCHERS: [&str; 5] = ["srun", "mpirun", "mpiexec", "orterun", "prte"];
/// These shells block signals while they fork, and never in order to wait for one.
pub(super) const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "tcsh", "zsh"];

pub(super) struct ProcessStatus {
    pub parent: Pid,
    pub name: String,
    is_launcher: bool,
    has_one_thread: bool,
    /// Masks with a bit for each signal.
    caught: u64,
    blocked: u64,
}

impl ProcessStatus {
    pub fn of(process: Pid) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{process}/status")).ok()?))
    }

    fn parse(text: &str) -> Option<Self> {
        let field = |name| text.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
        let mask = |name| u64::from_str_radix(field(name)?, 16).ok();
        let name = field("Name:")?;
        Some(Self {
            parent: Pid::from_raw(field("PPid:")?.parse().ok()?),
            name: name.into(),
            is_launcher: LAUNCHERS.iter().any(|launcher| name.starts_with(launcher)),
            has_one_thread: field("Threads:")? == "1",
            caught: mask("SigCgt:")?,
            blocked: mask("SigBlk:")?,
        })
    }

    /// Whether the process, which runs `program`, would live through the signal and act on it.
    pub fn is_ready_for(
        &self,
        signal: Signal,
        program: &str,
        script: impl FnOnce() -> String,
    ) -> bool {
        let has = |mask: u64, signal: Signal| mask >> (signal as i32 - 1) & 1 == 1;
        // Nothing handles SYS on purpose, so a mask with that one in it has them all.
        if has(self.caught, signal) {
            // With an EXIT trap, bash catches every fatal signal, only to run that trap and die.
            // It always catches INT. Whether it has a trap then shows only in its script.
            let is_unclear = program == "bash" && (has(self.caught, SIGSYS) || signal == SIGINT);
            return !is_unclear || names(&script(), signal);
        }
        // A program may block a signal to read it later. Many block all for a moment, to spawn.
        let is_spawning =
            SHELLS.contains(&program) || (self.has_one_thread && has(self.blocked, SIGSYS));
        has(self.blocked, signal) && !is_spawning
    }
}

fn is_ready_for(signal: Signal, process: Pid, status: &ProcessStatus) -> bool {
    status.is_ready_for(signal, &program_of(process), || script_of(process))
}

/// The name of the file that a process executes. For a script, that is its interpreter.
pub(super) fn program_of(process: Pid) -> String {
    let file = fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
    file.file_name().unwrap_or_default().to_string_lossy().into()
}

pub(super) fn all_processes() -> HashMap<Pid, ProcessStatus> {
    let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|it| it.file_name());
    let processes = names.filter_map(|name| name.to_str()?.parse().ok().map(Pid::from_raw));
    processes.filter_map(|pid| Some((pid, ProcessStatus::of(pid)?))).collect()
}

/// A process, its parent, and so on.
pub(super) fn ancestry(process: Pid, all: &HashMap<Pid, ProcessStatus>) -> Vec<Pid> {
    let ancestry = std::iter::successors(Some(process), |pid| Some(all.get(pid)?.parent));
    ancestry.take(all.len()).take_while(|it| it.as_raw() > 0).collect()
}

/// The arguments of a bash, and the text of the script that it is running.
pub(super) fn script_of(bash: Pid) -> String {
    let file = PathBuf::from(format!("/proc/{bash}/fd/255"));
    // Reading from a pipe would take the script away from bash.
    let files =
        [format!("/proc/{bash}/cmdline").into()].into_iter().chain(file.is_file().then_some(file));
    let bytes = Vec::from_iter(files.flat_map(fs::read).flatten());
    String::from_utf8_lossy(&bytes).into()
}

/// Whether the script has a `trap` line that names the signal, or names it just after a quote, as
/// the last line of a longer trap does.
fn names(script: &str, signal: Signal) -> bool {
    let lines = script.split(['\n', '\0']).filter(|line| !line.trim_start().starts_with('#'));
    let ends = lines.filter_map(|line| line.split_once("trap ").or(line.rsplit_once(['\'', '"'])));
    let mut words = ends.flat_map(|(_, end)| end.split(|c: char| !c.is_ascii_alphanumeric()));
    let name = signal.as_str();
    words.any(|word| [name, &name[3..]].iter().any(|it| it.eq_ignore_ascii_case(word)))
}

/// Warns one process, if it handles the signal.
pub fn warn_process(process: Pid, signal: Signal) {
    if ProcessStatus::of(process).is_some_and(|status| is_ready_for(signal, process, &status)) {
        _ = kill(process, signal);
    }
}

/// Warns the processes in and below these process groups. Returns the groups that had one to warn.
pub(super) fn warn_groups(groups: &HashSet<Pid>, signal: Signal) -> HashSet<Pid> {
    let (all, mut warned) = (all_processes(), HashSet::new());
    for (pid, status) in &all {
        let ancestry = ancestry(*pid, &all);
        let group_of = |pid: &Pid| getpgid(Some(*pid)).ok().filter(|it| groups.contains(it));
        let Some(group) = ancestry.iter().find_map(group_of) else { continue };
        if !is_ready_for(signal, *pid, status) {
            continue;
        }
        warned.insert(group);

        let is_launched = USER_SIGNALS.contains(&signal)
            && ancestry[1..].iter().any(|above| {
                all.get(above).is_some_and(|it| it.is_launcher) && group_of(above).is_some()
            });
        let would_abort = status.is_launcher && !USER_SIGNALS.contains(&signal);
        if !is_launched && !would_abort {
            _ = kill(*pid, signal);
        }
    }
    warned
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "Name:\tsrun\nPPid:\t7\nThreads:\t1\nSigBlk:\t0800\nSigCgt:\t0200\n";

    fn awaited_by(status: &ProcessStatus, program: &str) -> Vec<Signal> {
        let is_ready = |signal: &Signal| status.is_ready_for(*signal, program, String::new);
        Vec::from_iter(Signal::iterator().filter(is_ready))
    }

    #[test]
    fn a_signal_that_is_caught_or_blocked_is_awaited() {
        let status = ProcessStatus::parse(SAMPLE).unwrap();
        assert_eq!(awaited_by(&status, "srun"), USER_SIGNALS);
        assert!(status.is_launcher && status.parent.as_raw() == 7);
    }

    #[test]
    fn one_that_is_blocked_only_for_a_fork_is_not() {
        let status = ProcessStatus::parse(SAMPLE).unwrap();
        assert_eq!(awaited_by(&status, "dash"), [Signal::SIGUSR1]);
        assert_eq!(awaited_by(&ProcessStatus { blocked: !0, ..status }, "make"), [Signal::SIGUSR1]);
    }

    #[test]
    fn a_trap_is_told_from_other_mentions_of_the_signal() {
        for script in
            ["trap save USR1", "trap 'a; b' INT sigusr1", "trap '\n  save\n  exit' SIGUSR1\n"]
        {
            assert!(names(script, Signal::SIGUSR1), "{script}");
        }
        for script in [
            "#SBATCH --signal=B:USR1\ntrap tidy EXIT",
            "trap x USR12\0./a\0USR1",
            "# trap save USR1",
        ] {
            assert!(!names(script, Signal::SIGUSR1), "{script}");
        }
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text(SAMPLE, |text| ProcessStatus::parse(text).is_some());
    }
}
