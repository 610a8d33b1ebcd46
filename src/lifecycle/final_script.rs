//! Runs `final.sh` once every case has succeeded: as a job, or here after a local run.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::jobs;
use super::recipe::Recipe;
use crate::farm::job_script::JobScript;
use crate::farm::round::{Mark, Role, Round};
use crate::farm::scripts;
use crate::slurm::JobId;
use crate::store::files::{self, if_new};

/// Returns nothing if there is no `final.sh`, or if the round has had it.
pub fn submit(round: &Round, recipe: &Recipe) -> Result<Option<JobId>> {
    let Some(script) = freeze(round)? else { return Ok(None) };
    let (copy, exit_file) = (round.files.final_script(), round.files.mark_file(Mark::FinalExit));
    let paths = jobs::ScriptPaths::of(round)?;
    let wrapper = scripts::final_job(&paths.context(), &script, &copy, &exit_file)?;
    let path = round.files.script(Role::Final, &jobs::submission_of(round)?.tag);
    let id = jobs::submit(
        round,
        &round.files.job_id(Role::Final),
        &wrapper,
        &recipe.final_job(&script.options, path)?,
    )
    .context("cannot submit final.sh")?;
    round.farm.log(&format!("round {}: submitted final.sh, as job {id}", round.number));
    Ok(Some(id))
}

/// Returns its exit code.
pub fn run_here(round: &Round) -> Result<i32> {
    if freeze(round)?.is_none() {
        return Ok(0);
    }
    tracing::info!("Every case has succeeded. Running final.sh.");
    let status = (Command::new(round.files.final_script()).stdin(Stdio::null()))
        .current_dir(&round.farm.dir)
        .envs([("FARM_DIR", &round.farm.dir), ("PWD", &round.farm.dir)])
        .status()
        .context("cannot run final.sh")?;
    let code = status.code().unwrap_or(128 + status.signal().unwrap_or_default());
    round.files.mark(Mark::FinalExit, &code.to_string()).map(|()| code)
}

/// Making the copy is what claims the round's one run, even for a follow-up job that is requeued.
fn freeze(round: &Round) -> Result<Option<JobScript>> {
    let Some(path) = round.farm.final_script() else { return Ok(None) };
    let script = JobScript::read(&path)?;
    let copy =
        File::options().write(true).create_new(true).mode(0o700).open(round.files.final_script());
    let Some(mut copy) = if_new(copy)? else { return Ok(None) };
    files::write(&mut copy, script.text().as_bytes()).context("cannot copy final.sh")?;
    Ok(Some(script))
}
