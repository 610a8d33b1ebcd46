//! Keeps a farm's snapshot up to date, at little cost to Slurm and to the file system.

use std::time::Duration;

use anyhow::Result;

use super::polling::SLURM_INTERVAL;
use crate::queue::Activity;
use crate::rounds::Snapshot;
use crate::state::Farm;
use crate::time::Timestamp;

pub struct Watch {
    pub snapshot: Snapshot,
    /// When Slurm was last asked about the jobs.
    pub asked_at: Timestamp,
}

impl Watch {
    pub fn start(farm: &Farm) -> Result<Self> {
        Ok(Self { snapshot: Snapshot::of(farm)?, asked_at: Timestamp::now() })
    }

    /// Sleeps, and then reads what the journals have gained. Slurm is asked only twice a minute.
    pub fn after(self, pause: Duration) -> Result<Self> {
        std::thread::sleep(pause);
        let is_local = self.snapshot.activity.is_local_run;
        let asks = is_local || Timestamp::now() - self.asked_at >= SLURM_INTERVAL;
        let activity = asks.then(|| Activity::of(&self.snapshot.farm)).transpose()?;
        let asked_at = if asks { Timestamp::now() } else { self.asked_at };
        Ok(Self { snapshot: self.snapshot.refreshed(activity)?, asked_at })
    }
}
