//! `farm wait`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::status;
use crate::farm::Farm;
use crate::lifecycle::activity::Activity;
use crate::lifecycle::standing::Standing;
use crate::problem::Problem;
use crate::slurm;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// Every user's `squeue` is served by one controller.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub fn run(farm: &Farm) -> Result<ExitCode> {
    let (since, mut was_unknown) = (Instant::now(), false);
    let activity = loop {
        let activity = Activity::of(farm)?;
        if activity.latest.is_none() {
            bail!(Problem::new("nothing has been submitted yet", "start with `farm submit N`"));
        }
        if activity.is_over() {
            break activity;
        }
        if let (Some(cause), false) = (&activity.unknown, was_unknown) {
            slurm::require_sbatch()?;
            tracing::warn!("the state of the jobs is unknown, so the wait goes on: {cause}");
        }
        was_unknown = activity.unknown.is_some();
        std::thread::sleep((since.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    };
    let standing = Standing::given(farm, activity)?;
    status::print_with_failures(&standing)?;
    Ok(if standing.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
