//! `farm kill` and `farm prune`

use anyhow::Result;

use crate::case::CaseId;
use crate::queue::pruning;
use crate::rounds::cancel::{self, Killed};
use crate::rounds::withdraw::{self, Withdrawn};
use crate::state::Farm;
use crate::wording::{count, ranges};

#[derive(clap::Args)]
pub struct Args {
    /// End or withdraw only these cases, such as 3,7,10-20; `resubmit --only` brings them back
    #[arg(long, value_name = "IDS")]
    pub only: Option<String>,
}

pub fn kill(farm: &Farm, args: &Args) -> Result<()> {
    if let Some(list) = &args.only {
        return kill_only(farm, list);
    }
    match cancel::kill_all(farm)? {
        Killed { local_run: true, .. } => {
            say!("Stopped the local run. Finished cases stay finished.")
        }
        Killed { jobs: 0, has_closed: true, .. } => say!("The farm had no job, and is now closed."),
        Killed { jobs: 0, .. } => say!("Nothing of this farm is running or queued."),
        Killed { jobs, .. } => {
            say!("Cancelled {}. Finished cases stay finished.", count(jobs, "job"))
        }
    }
    Ok(())
}

fn kill_only(farm: &Farm, list: &str) -> Result<()> {
    let Withdrawn { cases, succeeded } = withdraw::withdraw(farm, list)?;
    let listed = |ids: &[CaseId]| ranges(ids.iter().map(|id| id.0));
    match cases.len() {
        0 => say!("No case was left to withdraw."),
        many => say!("Withdrew {}: {}", count(many, "case"), listed(&cases)),
    }
    if !succeeded.is_empty() {
        say!("Kept {} that had succeeded: {}", count(succeeded.len(), "case"), listed(&succeeded));
    }
    Ok(())
}

pub fn prune(farm: &Farm) -> Result<()> {
    say!("Cancelled {}.", count(pruning::prune_pending(farm)?, "pending job"));
    Ok(())
}
