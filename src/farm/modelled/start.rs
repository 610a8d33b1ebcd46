//! Works out the table with which a user's round of a model starts.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};

use super::record::{Record, line_of, measured};
use super::{Goal, frozen_in};
use crate::case::{CaseId, RoundNumber};
use crate::farm::config::Config;
use crate::farm::frozen::Frozen;
use crate::farm::ledger::{Ledger, State};
use crate::farm::round::{Round, RoundFiles};
use crate::farm::{Farm, selection};
use crate::model::Model;
use crate::model::planner::{Criterion, Found, MOST_PLANS, Planner};
use crate::model::run::{Files, Node, Run};
use crate::problem::Problem;
use crate::store::files;
use crate::store::growth::{Growth, GrowthLog};
use crate::words::count;

/// What the user has said about the run. What is left open stays as it was.
#[derive(Default, Clone)]
pub struct Wish {
    pub task: Option<String>,
    pub by: Option<Criterion>,
    /// From 1.
    pub plan: Option<usize>,
}

pub struct Start {
    pub model: Model,
    pub goal: Goal,
    answers: Vec<Growth>,
    /// Whether the model differs from the last round's.
    pub is_edited: bool,
}

/// The nodes that a run comes to with the results that count: each one's line, its place in the
/// last table, and whether it is done.
type Survey = Vec<(String, Option<usize>, bool)>;

impl Start {
    /// `reruns_changed` is asked about successes whose commands have changed.
    pub fn new(
        farm: &Farm,
        config: &Config,
        latest: Option<&Round>,
        (wish, redo): (&Wish, Option<&str>),
        reruns_changed: &dyn Fn(&str) -> Result<bool>,
    ) -> Result<(Self, Frozen)> {
        let model = Model::read(&farm.dir.join(config.listing_path()))?;
        let ledger = ledger_after(farm, latest)?;
        let record = latest.map_or_else(
            || Record::without_answers(&ledger),
            |round| Record::read(round, &ledger),
        )?;
        let before = latest.map(frozen_in).transpose()?.flatten();
        let is_edited = before.as_ref().is_none_or(|(old, _)| old.text != model.text);
        let last_task = before.as_ref().map(|(old, goal)| old.tasks[goal.task].name.as_str());
        let last_task = last_task.filter(|name| model.tasks.iter().any(|task| task.name == *name));
        let task = model.task_named(wish.task.as_deref().or(last_task))?;
        let goal = match &before {
            Some((_, goal))
                if !is_edited && goal.task == task && (wish.by, wish.plan) == (None, None) =>
            {
                (*goal).clone()
            }
            _ => choose_goal(&model, task, wish, &ledger)?,
        };

        let planner = goal.planner(&model);
        let mut stale = HashSet::from_iter(
            redo.map(|list| selection::places(record.table, list))
                .transpose()?
                .into_iter()
                .flatten(),
        );
        let mut nodes = survey(goal.run(&planner, config), &record, &mut stale);
        let is_changed = |(line, old, is_done): &(String, Option<usize>, bool)| {
            old.filter(|old| *is_done && record.table.get(*old).command != line)
        };
        let changed = Vec::from_iter(nodes.iter().filter_map(is_changed));
        let ids = Vec::from_iter(changed.iter().map(|index| record.table.get(*index).id));
        let file = config.listing_path().display();
        if !ids.is_empty()
            && reruns_changed(&format!(
                "{file}: {} had succeeded before the edit",
                record.table.describe(&ids)
            ))?
        {
            stale.extend(changed);
            nodes = survey(goal.run(&planner, config), &record, &mut stale);
        }

        let round = latest.map_or(RoundNumber::FIRST, |round| round.number.next());
        let table = table_of(&nodes, &record, round, !is_edited && stale.is_empty());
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
        let mut missing = paths.filter(|path| !farm.dir.join(path).exists());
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
            bail!(Problem::new(
                format!(
                    "the module {} needs {}, and no node has more than {cpus}",
                    module.name,
                    count(module.cores, "core")
                ),
                "lower its cores, or use more: a larger N for `farm submit`, or -j for `farm run`",
            ));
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

fn choose_goal(model: &Model, task: usize, wish: &Wish, ledger: &Ledger) -> Result<Goal> {
    let (by, measured) = (wish.by.unwrap_or_default(), measured(ledger)?);
    let plans = wish.plans(&Planner::new(model, by, &measured), task, false)?.plans;
    Ok(Goal { task, plan: plans[wish.plan.unwrap_or(1) - 1].clone(), by, measured })
}

impl Wish {
    /// Enough of them to hold the one that is wished for, and one more to compare it with.
    pub fn plans(&self, planner: &Planner, task: usize, all: bool) -> Result<Found> {
        let most = if all || self.plan.is_some() { MOST_PLANS } else { 2 };
        let found = planner.plans_for(&planner.model.tasks[task], most);
        if let Some(number) = self.plan.filter(|number| !(1..=found.plans.len()).contains(number)) {
            bail!(Problem::new(
                format!(
                    "there is no plan {number}: the task has {}",
                    count(found.plans.len(), "plan")
                ),
                "`farm plan --all` lists them"
            ));
        }
        Ok(found)
    }
}

fn survey(mut run: Run, record: &Record, stale: &mut HashSet<usize>) -> Survey {
    let foreseen = run.foreseen();
    // The user may have mended what kept the task from being solved.
    let has_failed = |index| record.ledger.state(index) == State::Failed;
    let asks_again = record.find(&run, Node::Goal).is_some_and(has_failed);
    let mut nodes = Survey::new();
    let mut left = record.catch_up(&mut run, |(run, node, index)| {
        if asks_again
            && node.is_gate()
            && record.answers.get(&record.table.get(index).id) == Some(&false)
        {
            stale.insert(index);
        }
        let counts = !stale.contains(&index);
        nodes.extend(counts.then(|| (line_of(run, node), Some(index), true)));
        counts
    });
    left.splice(..0, foreseen.into_iter().map(|node| (node, record.find(&run, node))));
    let mut names = HashSet::<String>::from_iter(
        nodes.iter().filter_map(|(line, ..)| Some(line.split(' ').next()?.into())),
    );
    let left = left.into_iter().filter(|(node, _)| names.insert(run.name(*node)));
    nodes.extend(left.map(|(node, index)| (line_of(&run, node), index, false)));
    nodes
}

/// With `keeps_others`, the successes of other tasks and plans stay, in case the user goes back.
fn table_of(nodes: &Survey, record: &Record, round: RoundNumber, keeps_others: bool) -> Frozen {
    let (old, mut new_ids) = (record.table, (record.unused_id().0..).map(CaseId));
    let has_succeeded = |index: usize| record.ledger.state(index) == State::Succeeded;
    let mut cases = BTreeMap::new();
    for case in (0..old.len())
        .filter(|index| keeps_others && has_succeeded(*index))
        .map(|index| old.get(index))
    {
        cases.insert(case.id, (case.since, case.command));
    }
    for (line, index, is_done) in nodes {
        let (id, since) = match index.map(|index| (old.get(index), has_succeeded(index))) {
            Some((case, has_succeeded)) if *is_done || (!has_succeeded && case.command == line) => {
                (case.id, case.since)
            }
            Some((case, _)) => (case.id, round),
            None => (new_ids.next().expect("ids do not run out"), round),
        };
        cases.insert(id, (since, line));
    }
    let mut table = Frozen::of_tasks(record.unused_id());
    cases.into_iter().for_each(|(id, (since, line))| table.push(id, since, line));
    table
}
