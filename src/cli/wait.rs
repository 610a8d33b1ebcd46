//! `farm wait`

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::status;
use crate::inspect::polling::Polling;
use crate::problem::Problem;
use crate::queue::{Activity, Queued};
use crate::rounds::Snapshot;
use crate::slurm;
use crate::state::Farm;

pub fn run(farm: &Farm) -> Result<ExitCode> {
    let (mut polling, mut explained) = (Polling::of(farm), BTreeSet::new());
    let (mut was_unknown, mut is_first_look) = (false, true);
    let activity = loop {
        let activity = Activity::of(farm)?;
        if is_first_look && activity.is_untouched() {
            bail!(Problem::nothing_submitted());
        }
        if activity.is_over() {
            break activity;
        }
        if !was_unknown && let Some(cause) = &activity.unknown {
            slurm::require_sbatch()?;
            tracing::warn!("the state of the jobs is unknown, so the wait goes on: {cause}");
        }
        (was_unknown, is_first_look) = (activity.unknown.is_some(), false);
        for queued in Queued::in_farm(&activity) {
            // Each explanation is printed once. Slurm's own reason varies, as when it lists nodes.
            if explained.insert((queued.role, queued.explanation)) {
                match &queued.fix {
                    Some(fix) => Problem::new(queued.sentence(), fix).warn(),
                    None => tracing::info!("{}", queued.sentence()),
                }
            }
        }
        polling.pause(&activity)?;
    };
    let snapshot = Snapshot::given(farm, activity)?;
    status::print_with_failures(&snapshot)?;
    Ok(if snapshot.has_done_as_asked() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
