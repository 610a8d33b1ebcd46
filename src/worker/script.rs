//! Runs a job's script under a relay, which passes Slurm's signals on to it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use nix::sys::signal::{SIGTERM, kill};

use super::{Notice, Relay, Signals, warn_process};

/// Runs a script that gets the signals that it would have got from Slurm, and returns its exit code.
pub fn run_script(
    script: Command,
    relay: &str,
    signals: Signals,
    mut on_notice: impl FnMut(Notice),
) -> Result<i32> {
    let program = script.get_program().to_owned();
    let status = Relay::open(relay, signals)?.run(script, |notice, script| {
        match (notice, script) {
            (Notice::Stop, Some(script)) => _ = kill(script, SIGTERM),
            (Notice::Warning(signal), Some(script)) => warn_process(script, signal),
            (Notice::Suspended | Notice::Resumed, _) | (_, None) => {}
        }
        on_notice(notice);
    });
    status.map(exit_code).with_context(|| format!("cannot run {}", program.display()))
}

/// As a shell would report it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or_default())
}
