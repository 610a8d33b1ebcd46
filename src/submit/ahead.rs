//! `--rounds K`: queues every round's jobs at the start, so that no job needs sbatch.

use std::fs;

use anyhow::{Context, Result};

use super::scripts::Scripts;
use super::{SbatchBuilder, send};
use crate::config::JobScript;
use crate::problem::Problem;
use crate::slurm::JobId;
use crate::state::{Role, Round};
use crate::wording::count;

/// Queues the later arrays, and the job of `final.sh`, behind `first`.
pub fn submit(origin: &Round, first: JobId) -> Result<Vec<(Role, JobId)>> {
    let (mut arrays, command) = (vec![first], origin.submission()?.args.resubmit_command());
    let last = queue(origin, &mut arrays).map_err(|error| {
        let queued = arrays.len();
        let problem = Problem::new(
            format!(
                "the first {queued} of the rounds will run, but no more are submitted: {error:#}"
            ),
            format!("when they have ended, type `{command}` for what is left, and for final.sh"),
        );
        origin.farm.log(&problem.with_help());
        problem
    })?;
    origin.farm.log(&format!("queued {} ahead", count(arrays.len() - 1, "round")));
    let later = arrays[1..].iter().map(|id| (Role::Cases, *id));
    Ok(later.chain(last.map(|id| (Role::Final, id))).collect())
}

fn queue(origin: &Round, arrays: &mut Vec<JobId>) -> Result<Option<JobId>> {
    let (farm, builder, submission) =
        (&origin.farm, SbatchBuilder::frozen_in(origin)?, origin.submission()?);
    for number in origin.plan.rounds_ahead() {
        let files = origin.files.ahead(number);
        let path = files.script(Role::Cases, &submission.tag);
        fs::create_dir_all(path.with_file_name("")).context("cannot write in .farm")?;
        let script = Scripts::new(farm, number, origin.number)?.ahead().job(&builder.script)?;
        let sbatch = builder.array(submission, path).after(arrays);
        arrays.push(send::submit(origin, &files.job_id(Role::Cases), &script, &sbatch)?);
    }
    let Some(path) = farm.final_script() else { return Ok(None) };
    let own = JobScript::read(&path)?;
    let script = Scripts::of(origin)?.ahead().final_job(&own)?;
    let sbatch =
        builder.final_job(&own.options, origin.files.script(Role::Final, &submission.tag))?;
    send::submit(origin, &origin.files.job_id(Role::Final), &script, &sbatch.after(arrays))
        .map(Some)
}
