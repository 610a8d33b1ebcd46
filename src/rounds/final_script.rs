//! Runs `final.sh` once every case has succeeded, in its own job or after a local run.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::SIGTERM;

use crate::config::JobScript;
use crate::slurm;
use crate::state::{Mark, Round};
use crate::store::files;
use crate::submit::final_job::freeze;
use crate::worker::script::{exit_code, run_script};
use crate::worker::{Relay, Signals};

/// What a shell reports of a command that it cannot start.
const NOT_STARTED: i32 = 127;

/// Copies `final.sh` into the round, runs it from this process, and returns its exit code.
pub fn run_here(round: &Round) -> Result<i32> {
    // A job that has been requeued finds the copy of its first run.
    remove_if_there(&round.files.final_script())?;
    if freeze(round)?.is_none() {
        return Ok(0);
    }
    tracing::info!("Every case has succeeded. Running final.sh.");
    run_copy(round)
}

/// Runs the round's copy, which may be in any language, and records and returns its exit code.
pub fn run_copy(round: &Round) -> Result<i32> {
    seam!(run_final_script(round));
    // Should this run be killed, the code of the run before a requeue must not pass for its own.
    remove_if_there(&round.files.mark_file(Mark::FinalExit))?;
    let mut script = Command::new(round.files.final_script());
    script.stdin(Stdio::null()).env("FARM_DIR", &round.farm.dir);
    let code = if round.plan.submission.is_some() {
        let warning = slurm::warning_signal(&JobScript::read(&round.files.final_script())?.options);
        // The script gets TERM whether that warns it or ends it.
        let signals = Signals::catch_in_job(warning.filter(|it| *it != SIGTERM))?;
        run_script(script, &Relay::new_name(), signals, |_| {})
    } else {
        script.current_dir(&round.farm.dir).env("PWD", &round.farm.dir);
        script.status().map(exit_code).map_err(Into::into)
    };
    let code = code.unwrap_or_else(|error| {
        tracing::error!("cannot run final.sh; check its #! line: {}", error.root_cause());
        NOT_STARTED
    });
    round.files.mark(Mark::FinalExit, &code.to_string()).map(|()| code)
}

fn remove_if_there(path: &Path) -> Result<()> {
    files::if_exists(files::remove(path)).map(drop).with_context(|| files::cannot_write(path))
}
