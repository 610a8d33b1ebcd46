//! The cases that the user has now written down, as a table or as a DAG.

use anyhow::{Result, bail};

use super::Farm;
use super::config::Config;
use super::edits::{self, Edits};
use super::frozen::Frozen;
use super::round::Round;
use super::table::Table;
use crate::case::RoundNumber;
use crate::dag::Dag;
use crate::problem::Problem;

pub enum Listing {
    Table(Table),
    Dag(Dag),
}

pub struct Cases {
    pub listing: Listing,
    /// With the ids that they would have in the next round.
    pub frozen: Frozen,
    pub edits: Edits,
}

impl Cases {
    pub fn read(farm: &Farm, config: &Config, latest: Option<&Round>) -> Result<Self> {
        if latest.is_some_and(|round| round.plan.config.dag.is_some() != config.dag.is_some()) {
            bail!(Problem::new(
                "this farm has changed between a table and a DAG, so its results no longer apply",
                "change it back, or start over with `farm clean`",
            ));
        }
        let number = latest.map_or(RoundNumber::FIRST, |round| round.number.next());
        let previous = latest.map(|round| Frozen::read(&round.origin().table())).transpose()?;
        let listing = match &config.dag {
            Some(path) => Listing::Dag(Dag::read(&farm.dir.join(path))?),
            None => Listing::Table(Table::read(&farm.dir, config.table_ids, previous.as_ref())?),
        };
        let (frozen, edits) = match &listing {
            Listing::Table(table) => edits::freeze(table, previous.as_ref(), number),
            Listing::Dag(dag) if dag.len() == 0 => bail!(Problem::new(
                format!("{} has no tasks", config.listing_path().display()),
                "add a line such as `TASK first echo hello`",
            )),
            Listing::Dag(dag) => edits::freeze_tasks(dag, previous.as_ref(), number),
        };
        Ok(Self { listing, frozen, edits })
    }

    /// Those of a farm that has had no round.
    pub fn unrecorded(farm: &Farm) -> Result<Frozen> {
        Ok(Self::read(farm, &Config::load(&farm.dir)?, None)?.frozen)
    }
}
