//! Works out a round that the user starts, from the table as it now is. Changes nothing.

use anyhow::Result;
use tracing::{info, warn};

use super::order::Order;
use crate::case::{CaseId, RoundNumber};
use crate::farm::config::Config;
use crate::farm::edits::{self, Edits};
use crate::farm::frozen::Frozen;
use crate::farm::ledger::{Ledger, State};
use crate::farm::plan::{Plan, Submission};
use crate::farm::round::{Round, RoundFiles};
use crate::farm::table::Table;
use crate::farm::{Farm, lint};
use crate::problem::Problem;
use crate::time::Timestamp;
use crate::words::{cases, count};

const MANY_CASE_DIRS: u64 = 10_000;

/// What to do with cases whose lines were changed after they had succeeded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Changed {
    Rerun,
    KeepResults,
}

/// Is given such cases, and may ask the user.
pub type Chooser<'a> = &'a dyn Fn(&[CaseId]) -> Result<Changed>;

pub struct Prepared {
    pub number: RoundNumber,
    pub config: Config,
    ledger: Ledger,
    pub(super) order: Order,
    /// With no case to run, a round is still due to record an edit or to run `final.sh`.
    pub is_due: bool,
}

impl Prepared {
    /// Nothing of the `latest` round may still be alive.
    pub fn new(
        farm: &Farm,
        config: Config,
        latest: Option<&Round>,
        choose: Chooser,
    ) -> Result<Self> {
        let number = latest.map_or(RoundNumber::FIRST, |round| round.number.next());
        let (frozen, edits) = freeze(farm, &config, latest, number)?;
        let mut ledger = Ledger::read(farm, frozen, |_, _| false)?;
        apply(&edits, &mut ledger, number, choose)?;

        let order = Order::of(&ledger, number);
        let sections = order.sections();
        if config.case_dirs && sections.never_tried > MANY_CASE_DIRS {
            warn!(
                "{}",
                Problem::new(
                    format!("{} will each get a directory", count(sections.never_tried, "case")),
                    "that many can use up a file quota; `case_dirs = false` in farm.toml makes none",
                )
                .with_help()
            );
        }
        let final_is_due =
            farm.final_script().is_some() && !latest.is_some_and(Round::final_succeeded);
        let is_due = sections.total() > 0 || !edits.is_empty() || final_is_due;
        Ok(Self { number, config, ledger, order, is_due })
    }

    pub fn plan(&self, submission: Option<Submission>) -> Plan {
        Plan {
            created: Timestamp::now(),
            origin: self.number,
            config: self.config.clone(),
            sections: self.order.sections(),
            before: self.ledger.counts(),
            barren_rounds: 0,
            submission,
        }
    }

    pub fn store(&self, plan: &Plan, files: &RoundFiles) -> Result<()> {
        self.ledger.table.write(&files.table())?;
        self.order.store(&self.ledger, plan, files)
    }
}

fn freeze(
    farm: &Farm,
    config: &Config,
    latest: Option<&Round>,
    number: RoundNumber,
) -> Result<(Frozen, Edits)> {
    let previous = latest.map(|round| Frozen::read(&round.origin().table())).transpose()?;
    let table = Table::read(&farm.dir, config.table_ids, previous.as_ref())?;
    for problem in lint::check_paths(&farm.dir, &table, config)? {
        warn!("{}", problem.with_help());
    }
    Ok(edits::freeze(&table, previous.as_ref(), number))
}

fn apply(edits: &Edits, ledger: &mut Ledger, number: RoundNumber, choose: Chooser) -> Result<()> {
    let kinds = [("added", &edits.added), ("removed", &edits.removed), ("changed", &edits.changed)];
    for (verb, ids) in kinds.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        info!("table.dat: {verb} {}", cases(ids));
    }
    let has_succeeded = |id: &CaseId| {
        ledger.table.index_of(*id).is_some_and(|index| ledger.state(index) == State::Succeeded)
    };
    let (succeeded, mut afresh): (Vec<_>, Vec<_>) =
        edits.changed.iter().copied().partition(has_succeeded);
    if !succeeded.is_empty() && choose(&succeeded)? == Changed::Rerun {
        afresh.extend(succeeded);
    }
    ledger.forget_results(&afresh, number);
    Ok(())
}
