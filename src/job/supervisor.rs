//! The process that Slurm takes for a job's batch script, and therefore signals.
//!
//! It runs the real script, and relays signals to the worker at once. A shell could not: it runs
//! no trap while a command is in the foreground. It also records why the job was ended.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{SIGTERM, kill, killpg};
use nix::unistd::{Pid, getpgrp};
use tracing::{info, warn};

use super::context::stop_for;
use super::this_job::ThisJob;
use crate::background::Background;
use crate::case::Stop;
use crate::format::journal;
use crate::rounds::successors;
use crate::slurm::{self, Ending};
use crate::state::{Departure, Mark, Note, job_records};
use crate::store::{files, fresh};
use crate::submit::SbatchBuilder;
use crate::worker::script::run_script;
use crate::worker::{Notice, Signals};

/// Runs a job's script, which is `words`, and returns its exit code.
pub fn supervise(words: &[OsString]) -> Result<i32> {
    let job = ThisJob::find()?;
    let warning = slurm::warning_signal(&SbatchBuilder::frozen_in(&job.round)?.options);
    let signals = Signals::catch_in_batch_script(warning)?;
    if !may_start(&job)? {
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
    if let Err(error) = note_departure(&job) {
        warn!("{error:#}");
    }
    // Without cgroups, Slurm loses track of a `farm work &` that has not reached the relay yet.
    if getpgrp() == Pid::this() {
        _ = killpg(Pid::this(), SIGTERM);
    }
    code
}

/// Whether the job should run its script at all.
pub fn may_start(job: &ThisJob) -> Result<bool> {
    if job.is_pruned()? {
        info!("This job was pruned as it started, so it runs no case.");
        return Ok(false);
    }
    successors::may_start(&job.round, job.leader.into())
}

/// Says that the job has left, if its worker has not: the script may have failed, or the worker died.
pub fn note_departure(job: &ThisJob) -> Result<()> {
    let (round, run) = (&job.round, job.leader.into());
    if round.plan.config.workload.is_workflow() || fresh::exists(&job.note(Note::Left)) {
        return Ok(());
    }
    let ending = files::read_json::<journal::Stop>(&job.note(Note::Ending))?.map(Stop::from);
    let departure = match ending {
        Some(Stop::Preempted | Stop::Requeued) => Departure::Blameless,
        _ if fresh::exists(&round.files.journal(job.leader)) => Departure::NoProgress,
        _ => Departure::NoWorker(job.allocation.id.0),
    };
    job_records::note_departure(&round.files, run, departure)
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
    files::write_json(&job.note(Note::Ending), &journal::Stop::from(stop.clone()))?;
    if ending == Ending::Cancelled {
        job.round.files.mark(Mark::Cancelled, "")?;
        // Otherwise the next successor to start will do so.
        _ = successors::halt_for_cancel(&job.round).inspect_err(|error| warn!("{error:#}"));
    }
    Ok(Some(stop))
}
