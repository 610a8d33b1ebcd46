//! The process that Slurm takes for a job's batch script, and therefore signals.
//!
//! It runs the real script, and relays signals to the worker at once. A shell could not: it runs
//! no trap while a command is in the foreground. It also records why the job was ended.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{SIGTERM, kill, killpg};
use nix::unistd::{Pid, getpgrp};
use tracing::{info, warn};

use super::job::ThisJob;
use super::recipe::Recipe;
use super::station::stop_for;
use crate::background::Background;
use crate::case::Stop;
use crate::farm::job_records::Note;
use crate::farm::round::Mark;
use crate::slurm::{self, Ending};
use crate::store::files;
use crate::worker::{Notice, Relay, Signals, warn_process};

/// Runs a job's script, which is `words`, and returns its exit code.
pub fn supervise(words: &[OsString]) -> Result<i32> {
    let job = ThisJob::find()?;
    let warning = slurm::warning_signal(&Recipe::frozen_in(&job.round)?.options);
    let signals = Signals::catch_in_batch_script(warning)?;
    if job.is_pruned()? {
        info!("This job was pruned as it started, so it runs no case.");
        return Ok(0);
    }
    let (mut script, mut calls) = (Command::new(&words[0]), Vec::new());
    script.args(&words[1..]);
    let code = run_script(script, &job.relay_name()?, signals, |notice| {
        let job = job.clone();
        match notice {
            Notice::Stop => calls.push(Background::start(move || _ = is_ending(&job))),
            // A cancel looks just the same, and a second TERM is what stops the relay.
            Notice::Warning(SIGTERM) => calls.push(Background::start(move || {
                if is_ending(&job) {
                    _ = kill(Pid::this(), SIGTERM);
                }
            })),
            Notice::Warning(_) => {}
            // Slurm stops this process two seconds from now, and may kill it in that state.
            Notice::Suspended => _ = files::touch(&job.note(Note::Suspended)),
            Notice::Resumed => _ = files::remove(&job.note(Note::Suspended)),
        }
    });
    // Each call has a time limit of its own.
    calls.iter().for_each(|call| _ = call.result_within(Duration::MAX));
    // Without cgroups, Slurm loses track of a `farm work &` that has not reached the relay yet.
    if getpgrp() == Pid::this() {
        _ = killpg(Pid::this(), SIGTERM);
    }
    code
}

/// Runs a script that gets the signals that it would have got from Slurm, and returns its exit code.
pub(super) fn run_script(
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
pub(super) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or_default())
}

fn is_ending(job: &ThisJob) -> bool {
    record_ending(job).inspect_err(|error| warn!("{error:#}")).is_ok_and(|stop| stop.is_some())
}

/// Asks Slurm why it is ending the job, if it is, and keeps the cause, which Slurm will soon forget.
pub fn record_ending(job: &ThisJob) -> Result<Option<Stop>> {
    let ending = job.allocation.ending().context("cannot learn why this job is ending")?;
    let Some(ending) = ending else { return Ok(None) };
    let stop = stop_for(ending);
    info!("signal from Slurm: {stop}");
    if ending == Ending::PreemptedAndRequeued {
        files::touch(&job.note(Note::Requeued))?;
    }
    files::write_json(&job.note(Note::Ending), &stop)?;
    if ending == Ending::Cancelled {
        job.round.files.mark(Mark::Cancelled, "")?;
    }
    Ok(Some(stop))
}
