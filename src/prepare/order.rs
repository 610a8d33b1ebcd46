//! Puts the cases that have not succeeded in running order, and stores them for a round.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;

use crate::case::RoundNumber;
use crate::schedule::Rule;
use crate::state::chosen::Chosen;
use crate::state::frozen::Frozen;
use crate::state::ledger::{Ledger, State};
use crate::state::plan::{Plan, Sections};
use crate::state::round_files::RoundFiles;
use crate::state::setbacks::Setbacks;
use crate::store::list;
use crate::store::stats::SharedStats;

/// Places in the frozen table, in the sections of [`Sections`].
#[derive(Default)]
pub struct Order {
    long: Vec<u32>,
    never_tried: Vec<u32>,
    again: Vec<u32>,
    apart: Vec<u32>,
    /// Those of `apart` that need a whole job, and so come first in it.
    alone: HashSet<u32>,
    failed: Vec<u32>,
}

impl Order {
    /// Leaves out what has been set aside since `origin`.
    pub fn of(
        ledger: &Ledger,
        setbacks: &Setbacks,
        origin: RoundNumber,
        rule: Rule,
    ) -> Result<Self> {
        let mut order = Self::default();
        let table = ledger.table()?;
        let ran_for = |index: usize| ledger.ran_for(table.get(index).id);
        let (has_failed, mut failed_earlier) = (ledger.failed_since(origin), Vec::new());
        for (index, has_failed) in has_failed.into_iter().enumerate() {
            let section = match ledger.state(index) {
                State::Succeeded => continue,
                State::NeverTried => &mut order.never_tried,
                State::Failed if has_failed => &mut order.failed,
                State::Failed => &mut failed_earlier,
                _ if setbacks.is_set_aside(index, origin) => continue,
                _ if setbacks.runs_apart(index) => &mut order.apart,
                _ if has_failed => &mut order.failed,
                _ if rule == Rule::Auto && !ran_for(index).is_zero() => &mut order.long,
                State::Interrupted | State::Running => &mut order.again,
            };
            section.push(index as u32);
        }
        order.long.sort_by_cached_key(|index| Reverse(ran_for(*index as usize)));
        order.again.append(&mut failed_earlier);
        order.alone.extend(order.apart.iter().filter(|at| setbacks.needs_whole_job(**at as usize)));
        order.apart.sort_by_key(|index| !order.alone.contains(index));
        Ok(order)
    }

    pub fn limit_to(&mut self, chosen: Option<&Chosen>, table: &Frozen) {
        let Some(chosen) = chosen else { return };
        for section in [
            &mut self.long,
            &mut self.never_tried,
            &mut self.again,
            &mut self.apart,
            &mut self.failed,
        ] {
            section.retain(|index| chosen.contains(table.get(*index as usize).id));
        }
    }

    /// Counts blocked tasks, given in ascending order, with the failures that they wait for.
    pub fn hold_back(&mut self, blocked: &[usize]) {
        for section in [&mut self.long, &mut self.never_tried, &mut self.again, &mut self.apart] {
            self.failed.extend(
                section.extract_if(.., |at| blocked.binary_search(&(*at as usize)).is_ok()),
            );
        }
    }

    pub fn sections(&self) -> Sections {
        let [long, never_tried, again, apart, failed] = self.parts().map(|part| part.len() as u64);
        let alone = self.apart.iter().filter(|index| self.alone.contains(index)).count() as u64;
        Sections { long, never_tried, again, apart, alone, failed }
    }

    /// Gives other cases a turn, when those at the front have used up a round for nothing.
    pub fn shuffle(&mut self) {
        self.again.append(&mut self.long);
        fastrand::shuffle(&mut self.never_tried);
        fastrand::shuffle(&mut self.again);
    }

    /// Writes all that the round's workers read.
    pub fn store(&self, ledger: &Ledger, plan: &Plan, files: &RoundFiles) -> Result<()> {
        if plan.config.workflow.is_none() {
            let table = ledger.table()?;
            let cases = self
                .parts()
                .into_iter()
                .flatten()
                .map(|at| ledger.forecast_input(table, *at as usize));
            list::write(&files.list(), cases)?;
        }
        if let Some(layout) = plan.layout() {
            layout.create_tokens(&files.claims())?;
        }
        SharedStats::create(files.evidence(), &ledger.stats()?)
    }

    fn parts(&self) -> [&[u32]; 5] {
        [&self.long, &self.never_tried, &self.again, &self.apart, &self.failed]
    }
}
