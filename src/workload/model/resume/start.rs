//! Prepares a round of a model that the user starts.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use tracing::info;

use super::changes::{self, Change, Changes};
use super::frozen_in;
use super::lost_files::LostFiles;
use super::replay::Replay;
use crate::case::CaseId;
use crate::problem::Problem;
use crate::request::{Capacity, Request, Room};
use crate::schedule::Host;
use crate::state::{Farm, Frozen, Goal, Ids, Ledger, Round, RoundFiles};
use crate::store::fresh;
use crate::store::growth::{Growth, GrowthLog};
use crate::wording::count;
use crate::workload::edits::Edits;
use crate::workload::listing::too_few_gpus;
use crate::workload::model::execution::Execution;
use crate::workload::model::fingerprints::Fingerprints;
use crate::workload::model::goal::Purpose;
use crate::workload::model::results::PastResults;
use crate::workload::model::{Model, Module};
use crate::workload::{Cases, Changed, Listing, Reading, Selected, Selection, selection};

/// A model with the goal of the round, and what the round keeps of earlier ones.
struct ModelListing {
    model: Model,
    goal: Goal,
    answers: Vec<Growth>,
    fingerprints: Fingerprints,
}

/// Works out the cases that the round starts with. The user is asked about successes whose commands
/// or inputs have changed.
pub fn read(reading: Reading) -> Result<Cases> {
    let Reading { farm, config, latest, selection, only_looks, .. } = reading;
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
    let past = PastResults::read(latest, &ledger)?;
    let previous = latest.map(frozen_in).transpose()?.flatten();
    let is_edited = previous.as_ref().is_none_or(|(old, _)| old.text != model.text);
    let (task, last) = model_flags.task_after(&model, previous.as_ref())?;
    let last = last.filter(|_| !is_edited);
    let goal = match last {
        Some(goal) if (model_flags.by, model_flags.plan) == (None, None) => goal.clone(),
        _ => Goal::choose(&model, model_flags, Purpose::Solve, previous.as_ref(), &ledger)?.0,
    };

    let (planner, task) = (goal.planner(&model), &model.tasks[task]);
    let (fingerprints, changed_files) = fingerprints_now(farm, latest, &model, &goal)?;
    let mut changes = previous
        .as_ref()
        .map_or_else(Changes::default, |(old, _)| Changes::new(&model, old, task, &changed_files));
    let mut lost_files = LostFiles::new(&farm.dir, &past, &model, &goal);
    // Each maker of a lost file is stale too, which may in turn make more files needed.
    let mut replay_without = |mut stale| loop {
        let replay = Replay::new(goal.execution(&planner, config), &past, stale, &changes);
        match lost_files.makers(goal.execution(&planner, config), &replay) {
            makers if makers.is_empty() => break replay,
            makers => stale = replay.stale.into_iter().chain(makers).collect(),
        }
    };
    let (mut replay, mut keeps_results) = (replay_without(to_redo(past.table, redo)?), false);
    for change in [Change::Definition, Change::GivenFile] {
        let affected = replay.affected_by(change);
        if affected.is_empty() {
            continue;
        }
        let ids = Vec::from_iter(affected.iter().map(|index| past.table.get(*index).id));
        match changes::ask(&reading, change, &past.table.describe(&ids), &changed_files)? {
            Changed::Rerun => {
                replay = replay_without(replay.stale.into_iter().chain(affected).collect())
            }
            Changed::KeepResults => keeps_results = true,
        }
    }
    if let Some(path) = lost_files.example {
        info!("Files that are still needed, such as {}, will be made again.", path.display());
    }
    if keeps_results {
        changes = Changes::default();
    }

    // If nothing has changed, every success stays. Otherwise those that the replay has not reached
    // stay only if this round cannot affect them.
    let resumes = last.is_some_and(|last| last.plan == goal.plan)
        && replay.stale.is_empty()
        && changes.is_empty();
    let untouched = replay.untouched(&planner, &goal, &changes);
    let keeps = |name: &str| resumes || untouched.contains(Execution::step_in(name));
    let table = replay.table(reading.next_round(), keeps);
    let answers = past.answers.iter().filter(|(case, _)| table.index_of(**case).is_some());
    let answers = answers.map(|(case, answer)| Growth::Answer(*case, *answer)).collect();
    let edits = Edits { has_other: is_edited || !changed_files.is_empty(), ..Edits::default() };
    let listing = Box::new(ModelListing { model, goal, answers, fingerprints });
    Ok(Cases { listing, frozen: table, edits })
}

impl Listing for ModelListing {
    fn select(&self, _: &Selection, _: &Ledger) -> Result<Option<Selected>> {
        Ok(None)
    }

    fn require_inputs(&self, farm: &Farm) -> Result<()> {
        let task = &self.model.tasks[self.goal.task];
        let paths = task.given.iter().flat_map(|given| self.model.files(*given).paths());
        let mut missing = fresh::missing(&farm.dir, paths);
        let Some(first) = missing.next() else { return Ok(()) };
        let more = match missing.count() {
            0 => String::new(),
            more => format!(", nor {}", count(more, "other such file")),
        };
        let (task, first) = (&task.name, first.display());
        let message = format!("the task {task} is given {first}, and there is no such file{more}");
        bail!(Problem::new(message, "put it there, or change the task's parameters"))
    }

    fn largest_asked(&self) -> Capacity {
        let asked = self.model.modules.iter().map(|module| module.own.asked());
        asked.fold(Capacity::default(), Capacity::join)
    }

    /// Counts every module that fits, since a later plan may use it.
    fn largest_request(&self, _: &Ledger, host: Host) -> Result<Request> {
        let Model { modules, operations, .. } = &self.model;
        let room = |module: &Module| Room::from(module.request(Request::ONE_CPU));
        let mut planned = self.goal.plan.iter().map(|step| &modules[operations[*step].module]);
        if let Some(module) = planned.find(|module| !host.could_hold(room(module))) {
            bail!(too_large(module, host.room()));
        }
        let fitting = modules.iter().map(room).filter(|room| host.could_hold(*room));
        Ok(fitting.fold(Request::ONE_CPU, |most, Room { cpus, memory, .. }| Request {
            cpus: most.cpus.max(cpus),
            memory: most.memory.max(memory),
            ..most
        }))
    }

    fn goal(&self) -> Option<Goal> {
        Some(self.goal.clone())
    }

    fn text(&self) -> &str {
        &self.model.text
    }

    fn store(&self, files: &RoundFiles) -> Result<()> {
        self.fingerprints.store(files)?;
        let mut log = GrowthLog::open(&files.table())?;
        log.append(&self.answers).and_then(|()| log.sync())
    }
}

/// Returns the results of all rounds up to `latest`, which are none if there is no round yet.
pub fn ledger_after(farm: &Farm, latest: Option<&Round>) -> Result<Ledger> {
    let table = latest.map(Round::cases).transpose()?;
    Ledger::read(farm, table.unwrap_or_else(|| Frozen::empty(Ids::Named, CaseId(1))), |_, _| false)
}

/// Says what a module lacks on nodes that have at most this room.
pub fn too_large(module: &Module, Room { cpus, memory, gpus }: Room) -> Problem {
    let (name, cores) = (&module.name, count(module.cores, "core"));
    if let Some(wanted) = module.own.gpus.filter(|wanted| *wanted > gpus) {
        return too_few_gpus(&format!("the module {name}"), wanted);
    }
    if let Some(wanted) = module.own.memory.filter(|wanted| *wanted > memory) {
        return Problem::new(
            format!("the module {name} needs {wanted} MB, and no node has more than {memory}"),
            "lower its mem, or ask for more memory in job_script.sh",
        );
    }
    Problem::new(
        format!("the module {name} needs {cores}, and no node has more than {cpus}"),
        "lower its cores, or use more: a larger N for `farm submit`, or -j for `farm run`",
    )
}

/// Returns up-to-date fingerprints for the given files of all tasks, and the given files of this
/// task that have changed.
fn fingerprints_now(
    farm: &Farm,
    latest: Option<&Round>,
    model: &Model,
    goal: &Goal,
) -> Result<(Fingerprints, Vec<PathBuf>)> {
    let given = &model.tasks[goal.task].given;
    let mut fingerprints = latest.map(Fingerprints::of).transpose()?.unwrap_or_default();
    // Another task may be given what this one makes, and that is no change by the user.
    let made = model.outputs_of(&goal.plan).filter(|it| !given.contains(it));
    fingerprints.forget(made.map(|it| model.files(it)));
    let paths = given.iter().flat_map(|it| model.files(*it).paths());
    let changed = fingerprints.update(Fingerprints::look_at(&farm.dir, paths));
    Ok((fingerprints, changed))
}

/// Returns the table indices of the cases that `--redo` names. An operation stands for all its
/// instances.
fn to_redo(table: &Frozen, list: Option<&str>) -> Result<HashSet<usize>> {
    let mut indices = HashSet::new();
    for part in list.into_iter().flat_map(|list| list.split(',')).map(str::trim) {
        let is_part =
            |index: &usize| table.name(*index).is_some_and(|it| Execution::is_part_of(it, part));
        let parts = Vec::from_iter((0..table.len()).filter(is_part));
        indices.extend(if parts.is_empty() { selection::places(table, part)? } else { parts });
    }
    Ok(indices)
}
