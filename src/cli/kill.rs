//! `farm kill` and `farm prune`

use anyhow::Result;

use crate::queue::pruning;
use crate::rounds::cancel::{self, Killed};
use crate::state::Farm;
use crate::wording::count;

pub fn kill(farm: &Farm) -> Result<()> {
    match cancel::kill_all(farm)? {
        Killed { local_run: true, .. } => {
            say!("Stopped the local run. Finished cases stay finished.")
        }
        Killed { jobs: 0, .. } => say!("Nothing of this farm is running or queued."),
        Killed { jobs, .. } => {
            say!("Cancelled {}. Finished cases stay finished.", count(jobs, "job"))
        }
    }
    Ok(())
}

pub fn prune(farm: &Farm) -> Result<()> {
    say!("Cancelled {}.", count(pruning::prune_pending(farm)?, "pending job"));
    Ok(())
}
