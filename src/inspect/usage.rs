//! Where a farm's core-hours went.

use serde::Serialize;

use crate::state::WorkerLog;
use crate::state::ledger::spent::{Spent, core_hours};

/// The core-hours that workers have held, from their start to their end.
/// The names of the fields are keys in `farm status --json`.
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
            let until = worker.last_seen();
            let life = worker.time_until(until).unwrap_or_default();
            let unfinished =
                worker.runtimes_at(until).map(|(start, ran)| core_hours(start.cpus, ran));
            let (unfinished, Spent { useful, failed, killed }) =
                (unfinished.fold(0.0, |sum, one| sum + one), worker.spent);
            let of_unfinished =
                if worker.alive { &mut usage.running } else { &mut usage.spent.killed };
            *of_unfinished += unfinished;
            usage.spent.useful += useful;
            usage.spent.failed += failed;
            usage.spent.killed += killed;
            let held = core_hours(opened.cpus, life);
            usage.idle += (held - useful - failed - killed - unfinished).max(0.0);
        }
        usage
    }

    /// The core-hours by their use. Those of running cases are left out if there are none.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let Self { spent: Spent { useful, failed, killed }, running, idle } = *self;
        let ended = [("useful", useful), ("failed", failed), ("killed", killed), ("idle", idle)];
        ended.into_iter().chain((running > 0.0).then_some(("running", running)))
    }

    pub fn held(&self) -> f64 {
        self.parts().map(|(_, hours)| hours).sum()
    }
}
