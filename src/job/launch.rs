//! Runs the MPI executor for `farm work`, and lets the ranks hear of a signal before their launcher.
//!
//! A launcher answers TERM by killing the ranks, which have yet to end their cases and record
//! that. So signals go round it: through a relay on each node, which the rank there follows.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::context::JobContext;
use super::launcher::launcher;
use crate::background::Background;
use crate::case::Stop;
use crate::problem::Problem;
use crate::worker::script::exit_code;
use crate::worker::{Relay, Signals, srun};

/// Tells `farm-mpi` that it is a rank of a farm's job. The path of the job's `JobInfo` follows.
pub const RANK_FLAG: &str = "--farm-rank";

/// The programs that `mpirun` starts on each node with `srun`, and that start the ranks there.
const DAEMONS: [&str; 4] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"];
/// Holds the name of the relay that a shield is to open.
const RELAY_VARIABLE: &str = "FARM_RELAY";
/// Holds the folder in which farm stands in for `srun`.
const SRUN_FOLDER: &str = "FARM_SRUN_FOLDER";
/// How many bytes of a launcher's complaint to quote. Its first words are the cause, and the rest
/// the consequences.
const COMPLAINT: u64 = 600;
/// How long to wait for the end of the launcher's stderr, which a daemon that it has left behind
/// may hold open.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub(super) fn run(
    context: &JobContext,
    executor: &Path,
    info: &Path,
    signals: Signals,
) -> Result<ExitCode> {
    let mut command = Command::new(executor);
    let mut _srun_folder = None;
    if let nodes @ 2.. = context.nodes() {
        command = launcher(&context.round.plan.config.launcher_words(), nodes);
        command.arg(executor);
        _srun_folder = Some(stand_in_for_srun(&mut command)?);
    }
    let (stderr, writer) = io::pipe()?;
    command.arg(RANK_FLAG).arg(info).env(RELAY_VARIABLE, &context.info.relay);
    command.stdin(Stdio::null()).stderr(writer).process_group(0);
    let program = command.get_program().display().to_string();
    let complaint = Background::start(move || copy_to_stderr(stderr).unwrap_or_default());

    let mut relay = Relay::open(&context.info.relay, signals)?;
    let status = relay.run(command, |_, _| {});
    let complaint = complaint.result_within(LAST_WORDS).unwrap_or_default();
    let problem = match status {
        // Being ended is no failure, and must not end a job script under `set -e`.
        Ok(status) if status.success() || relay.is_stopping() => return Ok(ExitCode::SUCCESS),
        Ok(_) if context.has_opened()? => return Ok(ExitCode::FAILURE),
        Ok(status) => Problem::new(
            format!("{program} failed ({status}) before any case started: {complaint}"),
            "check the MPI module in job_script.sh, and `launcher` in farm.toml",
        ),
        Err(error) => Problem::new(
            format!("cannot start {program}: {error}"),
            "load the MPI module in job_script.sh, or set `launcher` in farm.toml",
        ),
    };
    context.record_without_worker(Stop::Error(format!("{}; {}", problem.message, problem.help)))?;
    Err(problem.into())
}

/// Copies the launcher's stderr to ours, and returns the start of it as one line.
fn copy_to_stderr(mut pipe: PipeReader) -> io::Result<String> {
    let (mut start, mut buffer) = (Vec::new(), [0; 1 << 13]);
    while let length @ 1.. = pipe.read(&mut buffer)? {
        (&buffer[..length]).take(COMPLAINT - start.len() as u64).read_to_end(&mut start)?;
        // The launcher must not block or die because the job's output cannot be written.
        _ = io::stderr().write_all(&buffer[..length]);
    }
    let start = String::from_utf8_lossy(&start);
    let words = start.split_whitespace().filter(|word| !word.starts_with("-----"));
    Ok(Vec::from_iter(words).join(" "))
}

/// Makes the launcher find farm when it looks for `srun`, for as long as the result is kept.
fn stand_in_for_srun(launcher: &mut Command) -> Result<tempfile::TempDir> {
    let folder = srun::folder_for_links()?;
    std::os::unix::fs::symlink(env::current_exe()?, folder.path().join("srun"))?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([folder.path().into()].into_iter().chain(env::split_paths(&path)))?;
    launcher.env("PATH", path).env(SRUN_FOLDER, folder.path());
    Ok(folder)
}

/// If a launcher has started this process as its `srun`, becomes the real one.
pub fn srun_for_launcher() -> Option<Result<ExitCode>> {
    let (mut words, folder) = (env::args_os(), env::var_os(SRUN_FOLDER)?);
    Path::new(&words.next()?).ends_with("srun").then(|| shielded_srun(words.collect(), &folder))
}

/// Puts `farm shield` before the daemon that `srun` is to start.
fn shielded_srun(mut words: Vec<OsString>, folder: &OsStr) -> Result<ExitCode> {
    let is_daemon = |word: &OsString| DAEMONS.iter().any(|name| Path::new(word).ends_with(name));
    if let Some(at) = words.iter().position(is_daemon) {
        words.splice(at..at, [env::current_exe()?.into(), "shield".into(), "--".into()]);
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).filter(|dir| *dir != folder))?;
    Err(Command::new("srun").args(words).env("PATH", path).exec()).context("cannot run srun")
}

/// Runs a launcher's daemon, and returns its exit code. Slurm's signals go to the ranks below it.
pub fn shield(daemon: &OsStr, arguments: &[OsString]) -> Result<i32> {
    let mut command = Command::new(daemon);
    command.args(arguments);
    let name = env::var(RELAY_VARIABLE).unwrap_or_else(|_| Relay::new_name());
    let status = Relay::open(&name, Signals::catch_in_job(None)?)?.run(command, |_, _| {});
    status.map(exit_code).with_context(|| format!("cannot run {}", daemon.display()))
}
