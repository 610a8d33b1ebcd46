//! Where a farm's core-hours went.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ledger::WorkerLog;
use crate::case::Outcome;
use crate::store::journal::Ended;
use crate::time::Timestamp;

/// The core-hours of the attempts that have ended.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Spent {
    pub useful: f64,
    pub failed: f64,
    /// Of attempts that were interrupted.
    pub killed: f64,
}

impl Spent {
    pub fn add(&mut self, ended: &Ended) {
        *match ended.outcome {
            Outcome::Succeeded => &mut self.useful,
            Outcome::Failed(_) => &mut self.failed,
            Outcome::Interrupted => &mut self.killed,
        } += core_hours(ended.start.cpus, ended.runtime());
    }
}

/// The core-hours that workers have held, from their start to their end.
#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Usage {
    #[serde(flatten)]
    pub spent: Spent,
    pub running: f64,
    pub idle: f64,
}

impl Usage {
    pub fn of<'a>(workers: impl IntoIterator<Item = &'a WorkerLog>) -> Self {
        let mut usage = Self::default();
        for worker in workers {
            let Some(opened) = &worker.opened else { continue };
            let until = if worker.alive { Timestamp::now() } else { worker.last_record_at };
            let life = worker.time_until(until).unwrap_or_default();
            let open = worker.runtimes_at(until).map(|(start, ran)| core_hours(start.cpus, ran));
            let (open, Spent { useful, failed, killed }) =
                (open.fold(0.0, |sum, one| sum + one), worker.spent);
            *if worker.alive { &mut usage.running } else { &mut usage.spent.killed } += open;
            usage.spent.useful += useful;
            usage.spent.failed += failed;
            usage.spent.killed += killed;
            let held = core_hours(opened.cpus, life);
            usage.idle += (held - useful - failed - killed - open).max(0.0);
        }
        usage
    }

    pub fn parts(&self) -> [(&'static str, f64); 5] {
        let Self { spent: Spent { useful, failed, killed }, running, idle } = *self;
        [
            ("useful", useful),
            ("failed", failed),
            ("killed", killed),
            ("idle", idle),
            ("running", running),
        ]
    }

    pub fn held(&self) -> f64 {
        self.parts().iter().map(|(_, hours)| hours).sum()
    }
}

fn core_hours(cpus: u32, time: Duration) -> f64 {
    f64::from(cpus) * time.as_secs_f64() / 3600.0
}
