//! Submits `final.sh` as a job.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};

use super::scripts::Scripts;
use super::{SbatchBuilder, send};
use crate::config::JobScript;
use crate::slurm::JobId;
use crate::state::{Role, Round};
use crate::store::files::{self, if_new};

/// Submits the job. Returns nothing if there is no `final.sh`, or if the round has had it.
pub fn submit(round: &Round, builder: &SbatchBuilder) -> Result<Option<JobId>> {
    let Some(script) = freeze(round)? else { return Ok(None) };
    let wrapper = Scripts::of(round)?.final_job(&script)?;
    let path = round.files.script(Role::Final, &round.submission()?.tag);
    let sbatch = builder.final_job(&script.options, path)?;
    let id = send::submit(round, &round.files.job_id(Role::Final), &wrapper, &sbatch)
        .context("cannot submit final.sh")?;
    round.log(&format!("submitted final.sh, as job {id}"));
    Ok(Some(id))
}

/// Copies `final.sh` into the round, unless there is none or the copy exists. Only whoever makes
/// the copy runs the script, so a follow-up job that is requeued cannot submit it twice.
pub fn freeze(round: &Round) -> Result<Option<JobScript>> {
    let Some(path) = round.farm.final_script() else { return Ok(None) };
    let script = JobScript::read(&path)?;
    let copy =
        File::options().write(true).create_new(true).mode(0o700).open(round.files.final_script());
    let Some(mut copy) = if_new(copy)? else { return Ok(None) };
    files::write(&mut copy, script.text().as_bytes()).context("cannot copy final.sh")?;
    Ok(Some(script))
}
