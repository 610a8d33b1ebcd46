//! Runs `final.sh` once every case has succeeded, in its own job or after a local run.

use std::process::{Command, Stdio};

use anyhow::Result;
use nix::sys::signal::SIGTERM;

use crate::config::JobScript;
use crate::slurm;
use crate::state::{Ledger, Mark, Round};
use crate::store::inbox::Inbox;
use crate::store::{files, fresh};
use crate::submit::final_job::freeze;
use crate::worker::script::{exit_code, run_script};
use crate::worker::{Relay, Signals};

/// What a shell reports of a command that it cannot start.
const NOT_STARTED: i32 = 127;

/// Copies `final.sh` into the round, runs it from this process, and returns its exit code.
pub fn run_here(round: &Round) -> Result<i32> {
    // A job that has been requeued finds the copy of its first run.
    files::remove_if_there(&round.files.final_script())?;
    run_once(round)
}

/// Like [`run_here`], but does nothing if another process has been first.
pub fn run_once(round: &Round) -> Result<i32> {
    if freeze(round)?.is_none() {
        return Ok(0);
    }
    tracing::info!("Every case has succeeded. Running final.sh.");
    run_copy(round)
}

/// What the job of `final.sh` does. Returns the script's exit code.
pub fn run_in_job(round: &Round) -> Result<i32> {
    if is_still_due(round)? {
        return run_copy(round);
    }
    round.log("final.sh does not run, since cases were pushed while its job was in the queue");
    Ok(0)
}

/// Whether every case has still succeeded, as was found earlier. Only a push can have changed that.
pub fn is_still_due(round: &Round) -> Result<bool> {
    let has_push = |mut inbox: Inbox| -> Result<bool> {
        Ok(inbox.catch_up()?.iter().any(|message| message.push().is_some()))
    };
    if !has_push(round.inbox())? {
        return Ok(true);
    }
    let ledger = Ledger::of(round)?;
    let has_next = fresh::exists(&round.farm.files_of(round.number.next()).plan());
    Ok(!has_next && ledger.counts().all_succeeded() && !has_push(round.farm.inbox(ledger.inbox()))?)
}

/// Runs the round's copy, which may be in any language, and records and returns its exit code.
fn run_copy(round: &Round) -> Result<i32> {
    seam!(run_final_script(round));
    // Should this run be killed, the code of the run before a requeue must not pass for its own.
    round.files.unmark(Mark::FinalExit)?;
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
