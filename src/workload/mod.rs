//! The cases that the user has now written down, as a table or as a DAG.

pub mod changed;
pub mod dag;
pub mod edits;
mod find;
pub mod model;
pub mod selection;
pub mod table;

use std::path::Path;

use anyhow::{Result, bail};

use self::changed::Chooser;
use self::dag::{Dag, stored};
use self::edits::Edits;
use self::model::Model;
use self::model::resume::Start;
use self::selection::{ModelFlags, Selection};
use self::table::Table;
use crate::case::RoundNumber;
use crate::config::Config;
use crate::problem::Problem;
use crate::state::Farm;
use crate::state::frozen::Frozen;
use crate::state::round::Round;

pub enum Listing {
    Table(Table),
    Dag(Dag),
    Model(Box<Start>),
}

pub struct Cases {
    pub listing: Listing,
    /// With the ids that they would have in the next round.
    pub frozen: Frozen,
    pub edits: Edits,
}

/// Reads the farm's settings. `cluster` is Slurm's name for this cluster, if Slurm has been asked.
pub fn load_config(farm_dir: &Path, cluster: Option<&str>) -> Result<Config> {
    Config::load(farm_dir, cluster, find::find)
}

impl Cases {
    /// Of a model, those of the last round's task or else the first.
    pub fn read(farm: &Farm, config: &Config, latest: Option<&Round>) -> Result<Self> {
        let first_task = (config.has_model && latest.is_none())
            .then(|| Model::read(&farm.dir.join(config.listing_path())));
        let task = first_task.transpose()?.map(|model| model.tasks[0].name.clone());
        let selection = Selection {
            model_flags: ModelFlags { task, ..ModelFlags::default() },
            ..Selection::default()
        };
        Self::selected(farm, config, latest, &selection, Chooser::KEEP_RESULTS)
    }

    /// `choose` is asked only for a model, whose cases depend on the answer.
    pub fn selected(
        farm: &Farm,
        config: &Config,
        latest: Option<&Round>,
        selection: &Selection,
        choose: Chooser,
    ) -> Result<Self> {
        let kind = |config: &Config| (config.workflow.is_some(), config.has_model);
        if latest.is_some_and(|round| kind(&round.plan.config) != kind(config)) {
            bail!(Problem::new(
                "this farm has changed between a table, a DAG and a model, so its results no longer apply",
                "change it back, or start over with `farm clean`",
            ));
        }
        let Selection { only, redo, sample, model_flags } = selection;
        if config.has_model {
            if only.is_some() || sample.is_some() {
                bail!(Problem::new(
                    "--only and --sample do not apply to a model",
                    "write a task that wants less, and name it with --task"
                ));
            }
            let (start, frozen) =
                Start::new(farm, config, latest, (model_flags, redo.as_deref()), choose)?;
            return Ok(Self {
                listing: Listing::Model(Box::new(start)),
                frozen,
                edits: Edits::default(),
            });
        }
        if (&model_flags.task, model_flags.by, model_flags.plan) != (&None, None, None) {
            bail!(Problem::new(
                "--task, --by and --plan are for a model, and this farm has none",
                "write one as model.xml or model.toml"
            ));
        }
        let number = latest.map_or(RoundNumber::FIRST, |round| round.number.next());
        let previous = latest.map(|round| Frozen::read(&round.origin().table())).transpose()?;
        let Some(path) = &config.workflow else {
            let table = Table::read(&farm.dir, config.table_ids, previous.as_ref())?;
            let (frozen, edits) = edits::freeze(&table, previous.as_ref(), number);
            return Ok(Self { listing: Listing::Table(table), frozen, edits });
        };
        let dag = Dag::read(&farm.dir.join(path))?;
        if dag.len() == 0 {
            bail!(Problem::new(
                format!("{} has no tasks", path.display()),
                "add a line such as `TASK first echo hello`"
            ));
        }
        let old = latest.map(|round| stored::before_edit(round, &dag)).transpose()?.flatten();
        let (frozen, edits) = edits::freeze_tasks(&dag, old.as_ref(), previous.as_ref(), number);
        let listing = Listing::Dag(dag);
        Ok(Self { listing, frozen, edits })
    }

    /// Those of a farm that has had no round.
    pub fn unrecorded(farm: &Farm) -> Result<Frozen> {
        Ok(Self::read(farm, &load_config(&farm.dir, None)?, None)?.frozen)
    }
}
