//! The running cluster, reached through `scripts/realistic-cluster`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::{Process, Reply, in_repository};

/// The folder, on this machine, of the cluster's logs.
pub static LOGS: LazyLock<PathBuf> = LazyLock::new(|| {
    let status = Process::spawn(script().arg("status")).finish();
    assert!(status.status.success(), "run these tests with scripts/test-realistic\n{status}");
    status.stdout.trim().into()
});

/// The folder, on the cluster, with this build of farm, its wrappers and the tests' own scripts.
pub static PROGRAMS: LazyLock<String> = LazyLock::new(|| {
    let scripts = ["bin", "tests/realistic/support/bin"]
        .into_iter()
        .flat_map(|folder| in_repository(folder).read_dir().unwrap());
    let mut programs = Vec::from_iter(scripts.map(|entry| entry.unwrap().path()));
    programs.extend([env!("CARGO_BIN_EXE_farm"), env!("CARGO_BIN_EXE_farm-mpi")].map(Into::into));
    programs.sort();
    Process::spawn(script().arg("install").args(programs)).finish().succeeds().stdout.trim().into()
});

/// Runs a line of bash on a host: `login`, `n1`, `n2`, `fs` or `ctl`, or `root@` one of them.
#[track_caller]
pub fn on(host: &str, line: &str) -> Reply {
    Process::spawn(&mut command_on(host, line)).finish()
}

/// Runs Slurm's own commands as the user, on the controller, where they are not slowed by emulation.
#[track_caller]
pub fn slurm(line: &str) -> Reply {
    on("ctl", line)
}

pub fn command_on(host: &str, line: &str) -> Command {
    let mut command = script();
    command.args(["on", host, line]);
    command
}

fn script() -> Command {
    Command::new(in_repository("scripts/realistic-cluster"))
}
