//! Puts the cases that have not succeeded in running order, and stores them for a round.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use crate::case::RoundNumber;
use crate::schedule::Rule;
use crate::state::{
    Chosen, Frozen, FrozenCase, Ledger, Plan, RoundFiles, Sections, Setbacks, State,
};
use crate::store::stats::SharedStats;
use crate::store::{claims, list};

/// Places in the frozen table, in the sections of [`Sections`].
#[derive(Default)]
pub struct Order {
    long: Vec<u32>,
    never_tried: Vec<u32>,
    again: Vec<u32>,
    apart: Vec<u32>,
    /// The cases in `apart` that need a whole job, and so come first in it.
    alone: HashSet<u32>,
    failed: Vec<u32>,
}

impl Order {
    /// Orders cases that have neither failed nor harmed a worker. Of those that were `interrupted`,
    /// the ones with a `head_start` go first, the greatest at the front.
    pub fn new(
        never_tried: Vec<u32>,
        interrupted: Vec<u32>,
        head_start: impl Fn(usize) -> Duration,
    ) -> Self {
        let is_long = |index: &u32| !head_start(*index as usize).is_zero();
        let (mut long, again): (Vec<_>, _) = interrupted.into_iter().partition(is_long);
        long.sort_by_cached_key(|index| Reverse(head_start(*index as usize)));
        Self { long, never_tried, again, ..Self::default() }
    }

    /// The order of a round for just these cases, which have all been tried.
    pub fn of_only(cases: &[usize]) -> Self {
        Self { again: cases.iter().map(|index| *index as u32).collect(), ..Self::default() }
    }

    /// Orders the cases that have not succeeded, except those that have been set aside since
    /// `origin`.
    pub fn of(
        ledger: &Ledger,
        setbacks: &Setbacks,
        origin: RoundNumber,
        rule: Rule,
    ) -> Result<Self> {
        let [mut never_tried, mut interrupted, mut apart, mut failed] = [const { Vec::new() }; 4];
        let table = ledger.table()?;
        let head_start = |index: usize| match table.get(index).id {
            case if !ledger.saved_time(case).is_zero() => Duration::MAX,
            case if rule == Rule::Auto => ledger.ran_for(case),
            _ => Duration::ZERO,
        };
        let (has_failed, mut failed_earlier) = (ledger.failed_since(origin), Vec::new());
        for (index, has_failed) in has_failed.into_iter().enumerate() {
            let section = match ledger.state(index) {
                State::Succeeded | State::Withdrawn => continue,
                _ if setbacks.is_too_large(index) => continue,
                State::NeverTried => &mut never_tried,
                State::Failed if has_failed => &mut failed,
                State::Failed => &mut failed_earlier,
                _ if setbacks.is_set_aside(index, origin) => continue,
                _ if setbacks.runs_apart(index) => &mut apart,
                _ if has_failed => &mut failed,
                State::Interrupted | State::Running => &mut interrupted,
            };
            section.push(index as u32);
        }
        let mut order = Self { apart, failed, ..Self::new(never_tried, interrupted, head_start) };
        order.again.append(&mut failed_earlier);
        order.alone.extend(order.apart.iter().filter(|at| setbacks.needs_whole_job(**at as usize)));
        order.apart.sort_by_key(|index| !order.alone.contains(index));
        Ok(order)
    }

    /// Keeps only the chosen cases, and those that have been pushed since they were chosen.
    pub fn limit_to(&mut self, chosen: Option<&Chosen>, table: &Frozen) {
        let Some(chosen) = chosen else { return };
        for section in [
            &mut self.long,
            &mut self.never_tried,
            &mut self.again,
            &mut self.apart,
            &mut self.failed,
        ] {
            section.retain(|&index| {
                index as usize >= table.len_at_start()
                    || chosen.contains(table.get(index as usize).id)
            });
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

    /// Leaves out the cases that would only be retried in passing.
    pub fn drop_failed(&mut self) {
        self.failed.clear();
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
        if !plan.config.workload.is_workflow() {
            let table = ledger.table()?;
            let line = |FrozenCase { id: case, command: text, .. }| {
                let (ran_for, past) = (ledger.ran_for(case), ledger.past(case, plan.origin));
                list::Line { case, ran_for, past: past.into(), text }
            };
            list::write(&files.list(), self.indices().map(|index| line(table.get(index))))?;
        }
        super::kept_folders::store(ledger, &plan.config, files)?;
        if let Some(layout) = plan.layout() {
            claims::create_tokens(&files.claims(), &layout)?;
            claims::create_count_of_pushed(&files.claims(), ledger.inbox().cases)?;
        }
        let is_auto = plan.config.cutoff == Rule::Auto;
        let stats = if is_auto { ledger.stats_with_failures()? } else { ledger.stats()? };
        SharedStats::create(files.evidence(), &stats)
    }

    /// The cases' indices in the table, in running order.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.parts().into_iter().flatten().map(|index| *index as usize)
    }

    fn parts(&self) -> [&[u32]; 5] {
        [&self.long, &self.never_tried, &self.again, &self.apart, &self.failed]
    }
}
