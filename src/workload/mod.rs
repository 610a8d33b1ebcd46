//! What are the farm's cases? This reads them, gives them ids, selects among them and offers them
//! to a job, for each kind of [`Workload`].
//!
//! Each kind has a folder with a [`Listing`], for preparing a round, and a [`Source`], for running one.
//! A new kind needs such a folder and a variant of the enum. The compiler then shows each `match`
//! that it must join: here, beside the enum, and where the plan is stored.

mod changed;
pub mod dag;
pub mod edits;
mod find;
mod listing;
pub mod model;
mod requests;
mod run_mode;
pub mod selection;
pub mod table;

use std::collections::HashMap;
use std::mem::discriminant;
use std::path::Path;

use anyhow::{Result, bail};

pub use self::changed::{Changed, EditPolicy};
pub use self::listing::{Cases, Listing, Reading};
pub use self::requests::with_share_of_memory;
pub use self::run_mode::RunMode;
pub use self::selection::{ModelFlags, Selected, Selection};
use self::table::Table;
use crate::case::{CaseId, Stop};
use crate::compat::meta;
use crate::config::{Config, UncheckedConfig, Workload};
use crate::executor::Source;
use crate::problem::Problem;
use crate::schedule::Host;
use crate::state::{Farm, Frozen, Ledger, Round, Setbacks, State, WorkerName};

impl Workload {
    /// Reads the user's file, and freezes its cases with the ids that they will have in the next round.
    /// A table's lines come with them, for their checks. They are not part of the listing, so that
    /// their memory can be freed before the round is built.
    pub fn read(&self, reading: Reading) -> Result<(Cases, Option<Table>)> {
        let kind_before = reading.latest.map(|round| discriminant(&round.plan.config.workload));
        if kind_before.is_some_and(|kind| kind != discriminant(self)) {
            bail!(Problem::new(
                "this farm has changed between a table, a DAG and a model, so its results no longer apply",
                "change it back, or start over with `farm clean`",
            ));
        }
        match self {
            Self::Table => table::listing::read(reading),
            Self::Dag(_) => Ok((dag::listing::read(reading)?, None)),
            Self::Model(_) => Ok((model::resume::read(reading)?, None)),
        }
    }

    /// Opens the source of the round's cases for the job that `leader` leads, lets `run` empty it,
    /// and closes it.
    pub fn offer(
        &self,
        round: &Round,
        leader: WorkerName,
        hosts: &[Host],
        run: impl FnOnce(&mut dyn Source) -> Stop,
    ) -> Result<Stop> {
        match self {
            Self::Table => table::source::offer(round, leader, hosts, run),
            Self::Dag(_) => dag::source::offer(round, hosts, run),
            Self::Model(_) => model::source::offer(round, hosts, run),
        }
    }

    /// The round's cases that give their own number of tries, each with that number.
    pub fn own_tries(&self, round: &Round) -> Result<HashMap<CaseId, u32>> {
        match self {
            Self::Table | Self::Model(_) => Ok(HashMap::new()),
            Self::Dag(_) => dag::listing::own_tries(round),
        }
    }

    /// The pending cases that wait behind one that has failed or is set aside, in ascending order.
    pub fn blocked(
        &self,
        round: &Round,
        ledger: &Ledger,
        setbacks: &Setbacks,
    ) -> Result<Vec<usize>> {
        let behind = match self {
            Self::Table => return Ok(Vec::new()),
            Self::Dag(_) => dag::listing::behind,
            Self::Model(_) => model::resume::behind,
        };
        let has_failed = ledger.failed_since(round.plan.origin);
        let blocks = |case: &usize| match ledger.state(*case) {
            State::Failed => has_failed[*case],
            _ => setbacks.is_set_aside(*case, round.plan.origin),
        };
        let blockers = Vec::from_iter((0..ledger.len()).filter(blocks));
        if blockers.is_empty() { Ok(blockers) } else { behind(round, ledger, &blockers) }
    }
}

/// Reads the farm's settings. `cluster` is Slurm's name for this cluster, if Slurm has been asked.
pub fn load_config(farm_dir: &Path, cluster: Option<&str>) -> Result<Config> {
    let mut unchecked = UncheckedConfig::read(farm_dir, cluster, find::find)?;
    meta::settings::translate(farm_dir, &mut unchecked)?;
    unchecked.finish(farm_dir)
}

/// The cases as they now stand, for a command that starts no round.
pub fn present_cases(
    farm: &Farm,
    config: &Config,
    latest: Option<&Round>,
) -> Result<(Cases, Option<Table>)> {
    let selection = &Selection::default();
    config.workload.read(Reading { farm, config, latest, selection, only_looks: true })
}

/// The cases of a farm that has had no round.
pub fn unrecorded_cases(farm: &Farm) -> Result<Frozen> {
    Ok(present_cases(farm, &load_config(&farm.dir, None)?, None)?.0.frozen)
}
