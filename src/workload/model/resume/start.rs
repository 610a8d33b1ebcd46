//! Prepares a user's round of a model.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use tracing::info;

use super::changes::{Asker, Changes, Doubt};
use super::frozen_in;
use super::losses::Losses;
use super::survey::Survey;
use crate::case::CaseId;
use crate::problem::Problem;
use crate::request::Request;
use crate::schedule::Host;
use crate::state::Farm;
use crate::state::frozen::Frozen;
use crate::state::goal::Goal;
use crate::state::ledger::Ledger;
use crate::state::round::Round;
use crate::state::round_files::RoundFiles;
use crate::store::fresh;
use crate::store::growth::{Growth, GrowthLog};
use crate::words::count;
use crate::workload::changed::Changed;
use crate::workload::edits::Edits;
use crate::workload::listing::{Cases, Listing, Reading};
use crate::workload::model::goal::Purpose;
use crate::workload::model::inputs::Inputs;
use crate::workload::model::results::Record;
use crate::workload::model::run::{Files, Run};
use crate::workload::model::{Model, Module};
use crate::workload::selection::{self};
use crate::workload::selection::{Selected, Selection};

/// A model with the goal of the round, and what the round keeps of earlier ones.
struct Start {
    model: Model,
    goal: Goal,
    answers: Vec<Growth>,
    inputs: Inputs,
}

/// Works out the cases that the round starts with. The user is asked about successes whose commands
/// or inputs have changed.
pub fn read(reading: Reading) -> Result<Cases> {
    let Reading { farm, config, latest, selection, choose, only_looks } = reading;
    if selection.only.is_some() || selection.sample.is_some() {
        bail!(Problem::new(
            "--only and --sample do not apply to a model",
            "write a task that wants less, and name it with --task"
        ));
    }
    let (model, redo) = (Model::read_to_run(&reading.path())?, selection.redo.as_deref());
    let model_flags = &mut selection.model_flags.clone();
    if only_looks && latest.is_none() {
        model_flags.task = Some(model.tasks[0].name.clone());
    }
    let ledger = ledger_after(farm, latest)?;
    let record = latest
        .map_or_else(|| Record::without_answers(&ledger), |round| Record::read(round, &ledger))?;
    let before = latest.map(frozen_in).transpose()?.flatten();
    let is_edited = before.as_ref().is_none_or(|(old, _)| old.text != model.text);
    let (task, last) = model_flags.task_after(&model, before.as_ref())?;
    let last = last.filter(|_| !is_edited);
    let goal = match last {
        Some(goal) if (model_flags.by, model_flags.plan) == (None, None) => goal.clone(),
        _ => Goal::choose(&model, (model_flags, Purpose::Run), before.as_ref(), &ledger)?.0,
    };

    let (planner, about) = (goal.planner(&model), &model.tasks[task]);
    let (inputs, changed_files) = inputs_now(farm, latest, &model, &goal)?;
    let mut changes = before
        .as_ref()
        .map_or_else(Changes::default, |(old, _)| Changes::new(&model, old, about, &changed_files));
    let mut losses = Losses::new(&farm.dir, &record, &model, &goal);
    let mut survey = |mut stale| loop {
        let nodes = Survey::new(goal.run(&planner, config), &record, stale, &changes);
        match losses.makers(goal.run(&planner, config), &nodes) {
            makers if makers.is_empty() => break nodes,
            makers => stale = nodes.stale.into_iter().chain(makers).collect(),
        }
    };
    let (mut nodes, mut keeps_results) = (survey(to_redo(record.table, redo)?), false);
    let asker = Asker { choose, config, changed_files: &changed_files, redoes: redo.is_some() };
    for doubt in [Doubt::Edit, Doubt::Input] {
        let doubted = nodes.in_doubt(doubt);
        if doubted.is_empty() {
            continue;
        }
        let ids = Vec::from_iter(doubted.iter().map(|index| record.table.get(*index).id));
        match asker.ask(doubt, &record.table.describe(&ids))? {
            Changed::Rerun => nodes = survey(nodes.stale.into_iter().chain(doubted).collect()),
            Changed::KeepResults => keeps_results = true,
        }
    }
    if let Some(path) = losses.example {
        info!("Files that are still needed, such as {}, will be made again.", path.display());
    }
    if keeps_results {
        changes = Changes::default();
    }

    let resumes = last.is_some_and(|last| last.plan == goal.plan)
        && nodes.stale.is_empty()
        && changes.is_empty();
    let untouched = nodes.untouched(&planner, &goal, &changes);
    let table =
        nodes.table(reading.next_round(), |name| resumes || untouched.contains(Run::step_in(name)));
    let answers = BTreeMap::from_iter(
        record.answers.iter().filter(|(case, _)| table.index_of(**case).is_some()),
    );
    let answers =
        answers.into_iter().map(|(case, answer)| Growth::Answer(*case, *answer)).collect();
    let edits = Edits { has_other: is_edited || !changed_files.is_empty(), ..Edits::default() };
    Ok(Cases { listing: Box::new(Start { model, goal, answers, inputs }), frozen: table, edits })
}

impl Listing for Start {
    fn select(&self, _: &Selection, _: &Ledger) -> Result<Option<Selected>> {
        Ok(None)
    }

    fn require_inputs(&self, farm: &Farm) -> Result<()> {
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

    /// Counts every module that fits, since a later plan may use it.
    fn largest_request(&self, _: &Ledger, Host { cpus, .. }: Host) -> Result<Request> {
        let Model { modules, operations, .. } = &self.model;
        let mut planned = self.goal.plan.iter().map(|step| &modules[operations[*step].module]);
        if let Some(module) = planned.find(|module| module.cores > cpus) {
            bail!(too_wide(module, cpus));
        }
        let fitting = modules.iter().map(|module| module.cores).filter(|cores| *cores <= cpus);
        Ok(Request { cpus: fitting.fold(1, u32::max), ..Request::ONE_CPU })
    }

    fn goal(&self) -> Option<Goal> {
        Some(self.goal.clone())
    }

    fn text(&self) -> &str {
        &self.model.text
    }

    fn store(&self, files: &RoundFiles) -> Result<()> {
        self.inputs.store(files)?;
        let mut log = GrowthLog::open(&files.table())?;
        log.append(&self.answers).and_then(|()| log.sync())
    }
}

pub fn ledger_after(farm: &Farm, latest: Option<&Round>) -> Result<Ledger> {
    let table = latest.map(Round::cases).transpose()?;
    Ledger::read(farm, table.unwrap_or_else(|| Frozen::of_tasks(CaseId(1))), |_, _| false)
}

pub fn too_wide(module: &Module, cpus: u32) -> Problem {
    let (name, cores) = (&module.name, count(module.cores, "core"));
    Problem::new(
        format!("the module {name} needs {cores}, and no node has more than {cpus}"),
        "lower its cores, or use more: a larger N for `farm submit`, or -j for `farm run`",
    )
}

/// What the given files of all tasks are like, and those of this task that have changed.
fn inputs_now(
    farm: &Farm,
    latest: Option<&Round>,
    model: &Model,
    goal: &Goal,
) -> Result<(Inputs, Vec<PathBuf>)> {
    let files = |parameter: &usize| Files::of(&model.parameters[*parameter]);
    let given = &model.tasks[goal.task].given;
    let mut inputs = latest.map(Inputs::of).transpose()?.unwrap_or_default();
    // Another task may be given what this one makes, and that is no change by the user.
    let made = goal.plan.iter().flat_map(|step| &model.operations[*step].outputs);
    inputs.forget(made.map(|it| &it.parameter).filter(|it| !given.contains(it)).map(files));
    let paths = given.iter().flat_map(|it| files(it).paths());
    let changed = inputs.update(Inputs::look_at(&farm.dir, paths));
    Ok((inputs, changed))
}

/// The places in the table that a list names. An operation stands for all of its instances.
fn to_redo(table: &Frozen, list: Option<&str>) -> Result<HashSet<usize>> {
    let mut places = HashSet::new();
    for item in list.into_iter().flat_map(|list| list.split(',')).map(str::trim) {
        let is_part =
            |index: &usize| table.name(*index).is_some_and(|it| Run::is_part_of(it, item));
        let parts = Vec::from_iter((0..table.len()).filter(is_part));
        places.extend(if parts.is_empty() { selection::places(table, item)? } else { parts });
    }
    Ok(places)
}
