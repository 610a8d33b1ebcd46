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
    let (since, mut was_unknown, mut is_first_look) = (Instant::now(), false, true);
    let activity = loop {
        let activity = Activity::of(farm)?;
        if is_first_look && activity.is_untouched() {
            bail!(Problem::nothing_submitted());
        }
        if activity.is_over() {
            break activity;
        }
        if let (Some(cause), false) = (&activity.unknown, was_unknown) {
            slurm::require_sbatch()?;
            tracing::warn!("the state of the jobs is unknown, so the wait goes on: {cause}");
        }
        (was_unknown, is_first_look) = (activity.unknown.is_some(), false);
        std::thread::sleep((since.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    };
    let standing = Standing::given(farm, activity)?;
    status::print_with_failures(&standing)?;
    Ok(if standing.has_done_as_asked() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
