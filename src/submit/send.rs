//! Submits a round's jobs: the array that runs cases, and the job that follows it up.

use std::path::Path;

use anyhow::{Result, bail};

use super::SbatchBuilder;
use super::scripts::Scripts;
use crate::case::RoundNumber;
use crate::problem::{self, Problem};
use crate::slurm::{self, JobId, Sbatch, SubmitError};
use crate::state::{Farm, Mark, Role, Round, Submission};
use crate::store::{files, fresh};
use crate::wording::count;

pub fn needs_follow_up(farm: &Farm, submission: &Submission) -> bool {
    submission.args.has_follow_up(farm.final_script().is_some())
}

/// Submits the array. If Slurm refuses it, the round is taken back.
pub fn submit_array(round: &Round, builder: &SbatchBuilder) -> Result<JobId> {
    let submission @ Submission { jobs, tag, .. } = round.submission()?;
    let sbatch = builder.array(submission, round.files.script(Role::Cases, tag));
    let script = Scripts::of(round)?.job(&builder.script)?;
    let id =
        submit(round, &round.files.job_id(Role::Cases), &script, &sbatch).inspect_err(|_| {
            if !fresh::exists(&sbatch.script) {
                _ = round.discard();
            }
        })?;
    let (cases, jobs) = (count(round.plan.sections.total(), "case"), count(*jobs, "job"));
    round.log(&format!("submitted {jobs} for {cases}, as array {id}"));
    Ok(id)
}

pub fn submit_follow_up(round: &Round, builder: &SbatchBuilder, arrays: &[JobId]) -> Result<JobId> {
    let (submission, array) = (round.submission()?, arrays[0]);
    let sbatch =
        builder.follow_up(round.files.script(Role::FollowUp, &submission.tag))?.after(arrays);
    let script = Scripts::of(round)?.follow_up()?;
    submit(round, &round.files.job_id(Role::FollowUp), &script, &sbatch).map_err(|error| {
        let command = submission.args.resubmit_command();
        let problem = Problem::new(
            format!(
                "array {array} is submitted and will run, but its follow-up job is not, so no \
                 further round or final.sh will come after it: {}",
                problem::in_one_line(&error)
            ),
            format!(
                "once Slurm will take another job, type `{command}`, even while the array runs"
            ),
        );
        _ = round.files.mark(Mark::Verdict, &problem.with_help());
        problem.into()
    })
}

/// Writes the script, submits it and records the id. The script stays only if a job may exist.
pub fn submit(round: &Round, id_file: &Path, script: &str, sbatch: &Sbatch) -> Result<JobId> {
    // Slurm before 23.02 fails a job, without a word, if the folder for its output is missing.
    files::create_folders(&round.farm.job_output())?;
    files::replace(&sbatch.script, script.as_bytes())?;
    let id = sbatch.submit().map_err(|error| match error {
        SubmitError::Unknown(problem) => problem,
        SubmitError::Refused(problem) => {
            _ = files::remove(&sbatch.script);
            problem
        }
    })?;
    // The job can be found by its script, so it must not be disowned for want of this record.
    if let Err(error) = files::write_json(id_file, &id) {
        tracing::warn!("{error:#}");
    }
    // `farm kill` writes its mark and then looks in the queue, so one of us sees the other.
    let rounds =
        (round.plan.origin.0..=round.number.0).map(|n| round.farm.files_of(RoundNumber(n)));
    if rounds.into_iter().any(|files| files.marked(Mark::Killed).is_some()) {
        slurm::cancel(&[id])?;
        bail!("job {id} was cancelled at once, because of `farm kill`");
    }
    Ok(id)
}
