//! Runs Slurm's commands: unaffected by the user's defaults for them, and never for ever.

use std::env;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::problem::Problem;
use crate::timeout;

/// How long a command may take. A client gives up on a silent controller by itself, in about twice
/// `MessageTimeout` (10 s by default). But if the controller's rate limit holds it back, it retries
/// without end.
pub const TIMEOUT: Duration = Duration::from_secs(120);
/// sbatch gets longer, since it retries for two minutes while the controller's job table is full.
const SBATCH_TIMEOUT: Duration = Duration::from_secs(240);

/// Builds a command without the variables that set its defaults. `SQUEUE_STATES` would hide jobs,
/// for example, and `SCANCEL_STATE` would spare them.
pub fn new(program: &str) -> Command {
    let prefix = format!("{}_", program.to_uppercase());
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            command.env_remove(name);
        }
    }
    command
}

/// Returns the command's output, even if it failed. One that times out is killed by a signal.
pub fn run(command: &mut Command) -> Result<Output, Problem> {
    let limit = if command.get_program() == "sbatch" { SBATCH_TIMEOUT } else { TIMEOUT };
    run_within(command, limit)
}

fn run_within(command: &mut Command, limit: Duration) -> Result<Output, Problem> {
    seam!(slurm(command));
    timeout::output(command.stdin(Stdio::null()), limit).map_err(|error| {
        Problem::new(
            format!("cannot run {}: {error}", command.get_program().display()),
            "use a login node of the cluster, with Slurm's commands on PATH",
        )
    })
}

/// Runs `program`, and returns what it printed if it succeeded.
pub fn text(program: &str, args: &[&str]) -> Result<String, Problem> {
    Ok(String::from_utf8_lossy(&stdout(new(program).args(args))?).into())
}

/// Returns the bytes that the command printed, if it succeeded.
pub fn stdout(command: &mut Command) -> Result<Vec<u8>, Problem> {
    stdout_within(command, TIMEOUT)
}

pub fn stdout_within(command: &mut Command, limit: Duration) -> Result<Vec<u8>, Problem> {
    let output = run_within(command, limit)?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    // squeue exits 0, with an empty list, when it cannot look the user up.
    if output.status.success() && !stderr.contains("error: Invalid user") {
        Ok(output.stdout)
    } else {
        Err(failure(command, &output))
    }
}

pub fn failure(command: &Command, output: &Output) -> Problem {
    Problem::new(
        format!("{} failed: {}", command.get_program().display(), complaint(output)),
        "Slurm may be busy or down; try again when `squeue` answers",
    )
}

/// Why a command failed, in its own words if it had any.
pub fn complaint(output: &Output) -> String {
    // Sites' wrappers often complain on stdout.
    [&output.stderr, &output.stdout]
        .into_iter()
        .map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned())
        .find(|text| !text.is_empty())
        .unwrap_or_else(|| output.status.to_string())
}

pub fn unreadable(program: &str, printed: &[u8]) -> Problem {
    let start: String = String::from_utf8_lossy(printed).chars().take(200).collect();
    Problem::new(
        format!("cannot read the answer of {program}: {start:?}"),
        format!("check that the {program} on PATH is Slurm's own, or passes its options on"),
    )
}
