//! `farm repair`

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::problem::Problem;
use crate::queue::Activity;
use crate::state::Farm;
use crate::upkeep::repair;

pub fn run(farm: &Farm) -> Result<()> {
    let _lock = farm.lock();
    require_over(farm)?;
    let rebuilt = repair::rebuild(farm)?;
    for file in &rebuilt {
        say!("Rebuilt {}.", file.display());
    }
    match rebuilt.is_empty() {
        true => say!("The farm has all that its next round needs."),
        false => say!("Next: farm status"),
    }
    Ok(())
}

/// Refuses while the farm is live. If the latest round's plan is lost, `farm wait` and `farm kill`
/// do not work, so the help names `scancel` or `kill` instead.
fn require_over(farm: &Farm) -> Result<()> {
    if let Ok(activity) = Activity::of(farm) {
        return activity.require_over();
    }
    let activity = Activity::as_of(farm, None)?;
    activity.require_known()?;
    activity.require_own_or_root()?;
    // The newest jobs come first, since cancelling a job starts any that depend on it.
    let ids = BTreeSet::from_iter(activity.live_jobs().map(|it| it.job.id));
    let ids = Vec::from_iter(ids.iter().rev().map(ToString::to_string));
    let command = match &activity.owner {
        Some(owner) => format!("`kill {}` on {}", owner.pid, owner.host),
        None if ids.is_empty() => return Ok(()),
        None => format!("`scancel {}`", ids.join(" ")),
    };
    bail!(Problem::new(
        "this farm is still live, and can be repaired only when it has ended",
        format!("wait for that, or type {command}"),
    ))
}
