//! What `farm work` does inside a Slurm job: it becomes the worker, or starts the MPI executor.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tracing::{info, warn};

use super::jobs::submission_of;
use super::launcher::launcher;
use super::station::{Briefing, Station, stop_for};
use crate::case::{RoundNumber, Stop};
use crate::executor::Nobody;
use crate::farm::Farm;
use crate::farm::round::{Mark, Round, WorkerName};
use crate::problem::Problem;
use crate::slurm::{Allocation, Ending};
use crate::store::files::if_new;
use crate::time::Timestamp;
use crate::worker::{Environment, Signals};

/// Tells `farm-mpi` that it is a rank of a farm's job. The briefing's path follows.
pub const RANK_FLAG: &str = "--farm-rank";
/// Slurm's own KILL usually comes 30 s after its TERM, and ours must be on record by then.
const LONGEST_GRACE: Duration = Duration::from_secs(20);

/// The round and the job that the generated script is running.
fn this_job() -> Result<(Round, Allocation)> {
    let round = std::env::var("FARM_ROUND").ok().and_then(|number| number.parse().ok());
    let (Some(dir), Some(round), Some(allocation)) =
        (std::env::var_os("FARM_DIR"), round, Allocation::current()?)
    else {
        bail!(Problem::new(
            "`farm work` belongs in job_script.sh, in a job that `farm submit` made",
            "start jobs with `farm submit N`, or run the cases here with `farm run`",
        ));
    };
    Ok((Round::open(&Farm::find(Path::new(&dir))?, RoundNumber(round))?, allocation))
}

pub fn work() -> Result<ExitCode> {
    // The job script's TERM trap sets this.
    if std::env::var_os("FARM_SIGNALLED").is_some() {
        return Ok(ExitCode::SUCCESS);
    }
    let (round, allocation) = this_job()?;
    let (array, task) = allocation.array.context("this job is not one of the farm's array")?;
    let leader = WorkerName { task, restart: allocation.restarts, rank: 0 };
    let path = round.files.briefing(leader);
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    let Some(mut file) =
        if_new(file).with_context(|| format!("cannot write {}", path.display()))?
    else {
        // The job's first `farm work` fills all of its slots.
        return Ok(ExitCode::SUCCESS);
    };
    warn_of_oversubscription(&round, &allocation);
    let (deadline, grace) = deadline(&round, &allocation)?;
    let briefing = Briefing {
        farm_dir: round.farm.dir.clone(),
        round: round.number,
        allocation,
        array,
        leader,
        deadline,
        grace,
        environment: Environment::inherited(),
    };
    let station = Station { briefing, round };
    match &submission_of(&station.round)?.mpi_executor {
        None => work_alone(&station),
        Some(executor) => {
            file.write_all(&postcard::to_stdvec(&station.briefing)?)?;
            file.sync_data()?;
            let code = launch(&station, executor, &path);
            // Of no use now, and environments are large.
            file.set_len(0)?;
            code
        }
    }
}

pub(super) fn work_alone(station: &Station) -> Result<ExitCode> {
    let mut node = station.open(0, Signals::catch()?)?;
    let stop = station.lead(vec![node.host], &mut node.worker, &mut Nobody);
    node.worker.close(&stop)?;
    Ok(exit_code(&stop))
}

/// Failed cases are the farm's business, and must not end a job script under `set -e`.
pub(super) fn exit_code(stop: &Stop) -> ExitCode {
    match stop {
        Stop::Error(_) | Stop::FailingAtOnce => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

/// Run by the job script's TERM trap, which also sees a signal that comes before the worker does.
pub fn note_signal() -> Result<()> {
    let (round, allocation) = this_job()?;
    let Some(ending) = allocation.ending()? else { return Ok(()) };
    info!("stopped: {}", stop_for(ending));
    match ending {
        Ending::Cancelled => round.files.mark(Mark::Cancelled, &allocation.id.to_string()),
        _ => Ok(()),
    }
}

/// When running cases get TERM, and how much later KILL.
fn deadline(round: &Round, allocation: &Allocation) -> Result<(Option<Timestamp>, Duration)> {
    let (start, end): (Timestamp, Option<Timestamp>) = match allocation.times() {
        Ok(times) => (times.start.into(), times.end.map(Into::into)),
        Err(error) => {
            warn!("cannot learn when this job ends, so its time limit counts from now: {error:#}");
            let now = Timestamp::now();
            (now, submission_of(round)?.time_limit.map(|limit| now + limit))
        }
    };
    let margin = margin(end.map_or(Duration::MAX, |end| end - start));
    let deadline = end.map(|end| end - round.plan.config.time_reserve - margin);
    Ok((deadline, (margin * 2 / 3).min(LONGEST_GRACE)))
}

/// The time to end the cases and write the journal: little of a short job, and ample in a long one.
pub fn margin(limit: Duration) -> Duration {
    (limit / 200).clamp(Duration::from_secs(3), Duration::from_secs(120))
}

fn warn_of_oversubscription(round: &Round, allocation: &Allocation) {
    let config = &round.plan.config;
    if let (true, Some(cores)) = (config.whole_node, config.cores_per_node)
        && let Some(given) = allocation.cpus_per_node.iter().find(|given| **given < cores)
    {
        warn!("cores_per_node is {cores}, but Slurm gave this job a node with {given} CPUs");
    }
}

fn launch(station: &Station, executor: &Path, briefing: &Path) -> Result<ExitCode> {
    let config = &station.round.plan.config;
    let mut command = match station.nodes() {
        1 => Command::new(executor),
        nodes => {
            let mut command =
                launcher(config.launcher.as_deref().unwrap_or(&["mpirun".into()]), nodes);
            command.arg(executor);
            command
        }
    };
    let program = command.get_program().to_owned();
    let mut child =
        (command.arg(RANK_FLAG).arg(briefing).stdin(Stdio::null()).spawn()).map_err(|error| {
            Problem::new(
                format!("cannot start {}: {error}", program.display()),
                "load the MPI module in job_script.sh, or set `launcher` in farm.toml",
            )
        })?;
    // Slurm signals the ranks itself. The job script must wait here until they have finished.
    let _signals = Signals::catch()?;
    Ok(if child.wait()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_suits_a_minute_and_a_week() {
        let margin_of = |seconds| margin(Duration::from_secs(seconds)).as_secs();
        assert_eq!([60, 3600, 7 * 86_400].map(margin_of), [3, 18, 120]);
    }
}
