//! Prepares a user's round of a model.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};

use super::record::Record;
use super::survey::Survey;
use super::{Goal, Purpose, Wish, frozen_in};
use crate::case::{CaseId, RoundNumber};
use crate::farm::config::Config;
use crate::farm::edits::{Changed, Chooser, Question};
use crate::farm::frozen::Frozen;
use crate::farm::ledger::Ledger;
use crate::farm::round::{Round, RoundFiles};
use crate::farm::{Farm, selection};
use crate::model::run::{Files, Run};
use crate::model::{Model, Module};
use crate::problem::Problem;
use crate::store::growth::{Growth, GrowthLog};
use crate::store::{files, fresh};
use crate::words::count;

pub struct Start {
    pub model: Model,
    pub goal: Goal,
    answers: Vec<Growth>,
    /// Whether the model differs from the last round's.
    pub is_edited: bool,
}

impl Start {
    /// `choose` is asked about successes whose commands have changed.
    pub fn new(
        farm: &Farm,
        config: &Config,
        latest: Option<&Round>,
        (wish, redo): (&Wish, Option<&str>),
        choose: Chooser,
    ) -> Result<(Self, Frozen)> {
        let model = Model::read(&farm.dir.join(config.listing_path()))?;
        let ledger = ledger_after(farm, latest)?;
        let record = latest.map_or_else(
            || Record::without_answers(&ledger),
            |round| Record::read(round, &ledger),
        )?;
        let before = latest.map(frozen_in).transpose()?.flatten();
        let is_edited = before.as_ref().is_none_or(|(old, _)| old.text != model.text);
        let (task, last) = wish.task_after(&model, before.as_ref())?;
        let last = last.filter(|_| !is_edited);
        let goal = match last {
            Some(goal) if (wish.by, wish.plan) == (None, None) => goal.clone(),
            _ => Goal::choose(&model, (wish, Purpose::Run), before.as_ref(), &ledger)?.0,
        };

        let wanted = model.tasks[task].wanted.iter().map(|it| Files::of(&model.parameters[*it]));
        let wanted = wanted.filter(|_| latest.is_some()).flat_map(|files| files.paths());
        let lost = HashSet::from_iter(fresh::missing(&farm.dir, wanted));
        let planner = goal.planner(&model);
        let survey = |stale| Survey::new(goal.run(&planner, config), &record, stale, &lost);
        let mut nodes = survey(to_redo(record.table, redo)?);
        let changed = nodes.changed();
        let ids = Vec::from_iter(changed.iter().map(|index| record.table.get(*index).id));
        let file = config.listing_path().display();
        if !ids.is_empty()
            && choose(Question::Open(&format!(
                "{file}: {} had succeeded before the edit",
                record.table.describe(&ids)
            )))? == Changed::Rerun
        {
            nodes = survey(nodes.stale.into_iter().chain(changed).collect());
        }

        let round = latest.map_or(RoundNumber::FIRST, |round| round.number.next());
        let resumes = last.is_some_and(|last| last.plan == goal.plan) && nodes.stale.is_empty();
        let untouched = nodes.untouched(&planner, &goal);
        let table = nodes.table(round, |name| resumes || untouched.contains(Run::step_in(name)));
        let answers = BTreeMap::from_iter(
            record.answers.iter().filter(|(case, _)| table.index_of(**case).is_some()),
        );
        let answers =
            answers.into_iter().map(|(case, answer)| Growth::Answer(*case, *answer)).collect();
        Ok((Self { model, goal, answers, is_edited }, table))
    }

    pub fn require_given_files(&self, farm: &Farm) -> Result<()> {
        let task = &self.model.tasks[self.goal.task];
        let paths =
            task.given.iter().flat_map(|given| Files::of(&self.model.parameters[*given]).paths());
        let mut missing = fresh::missing(&farm.dir, paths);
        let Some(first) = missing.next() else { return Ok(()) };
        let more = Some(missing.count())
            .filter(|more| *more > 0)
            .map(|more| format!(", nor {}", count(more, "other such file")));
        bail!(Problem::new(
            format!(
                "the task {} is given {}, and there is no such file{}",
                task.name,
                first.display(),
                more.unwrap_or_default()
            ),
            "put it there, or change the task's parameters",
        ))
    }

    /// The most cores that a module needs, of those that could be run with `cpus`.
    pub fn widest(&self, cpus: u32) -> Result<u32> {
        let module_of =
            |operation: &usize| &self.model.modules[self.model.operations[*operation].module];
        if let Some(module) =
            self.goal.plan.iter().map(module_of).find(|module| module.cores > cpus)
        {
            bail!(too_wide(module, cpus));
        }
        Ok(self
            .model
            .modules
            .iter()
            .map(|module| module.cores)
            .filter(|cores| *cores <= cpus)
            .fold(1, u32::max))
    }

    pub fn store(&self, config: &Config, files: &RoundFiles) -> Result<()> {
        files::replace(&files.model(config.listing_path()), self.model.text.as_bytes())?;
        let mut log = GrowthLog::open(&files.table())?;
        log.append(&self.answers).and_then(|()| log.sync())
    }
}

pub fn ledger_after(farm: &Farm, latest: Option<&Round>) -> Result<Ledger> {
    let table = latest.map(|round| Frozen::read(&round.origin().table())).transpose()?;
    Ledger::read(farm, table.unwrap_or_else(|| Frozen::of_tasks(CaseId(1))), |_, _| false)
}

pub fn too_wide(module: &Module, cpus: u32) -> Problem {
    let (name, cores) = (&module.name, count(module.cores, "core"));
    Problem::new(
        format!("the module {name} needs {cores}, and no node has more than {cpus}"),
        "lower its cores, or use more: a larger N for `farm submit`, or -j for `farm run`",
    )
}

/// The places in the table that a list names. An operation stands for all of its instances.
fn to_redo(table: &Frozen, list: Option<&str>) -> Result<HashSet<usize>> {
    let mut places = HashSet::new();
    for item in list.into_iter().flat_map(|list| list.split(',')).map(str::trim) {
        let is_part = |index: &usize| table.name(*index).map(Run::step_in) == Some(item);
        let parts = Vec::from_iter((0..table.len()).filter(is_part));
        places.extend(if parts.is_empty() { selection::places(table, item)? } else { parts });
    }
    Ok(places)
}
