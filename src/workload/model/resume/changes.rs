//! Finds what has changed since a model's last round, and asks what to do about it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use crate::problem::Problem;
use crate::wording;
use crate::workload::model::execution::{DataFiles, Execution, WorkItem};
use crate::workload::model::{Argument, Model, ModelTask, Operation};
use crate::workload::{Changed, Reading};

/// Why a recorded success may be out of date.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// The model now gives the item another command, other parameters or other ranks.
    Definition,
    /// A given file that the item read has changed.
    GivenFile,
}

/// The changes that comparing an item's line with its recorded line would not show.
#[derive(Default)]
pub struct Changes<'m> {
    /// The operations that now have other parameters, or another number of ranks.
    pub operations: HashSet<&'m str>,
    /// The given parameters of which a file has changed.
    pub parameters: HashSet<usize>,
    /// The changed files, each by itself and also as the whole list that it is in.
    files: HashSet<DataFiles>,
}

impl<'m> Changes<'m> {
    pub fn new(model: &'m Model, old: &Model, task: &ModelTask, changed_files: &[PathBuf]) -> Self {
        let before = HashMap::<_, _>::from_iter(old.operations.iter().map(|it| (&it.name, it)));
        let differs = |it: &&Operation| {
            before.get(&it.name).is_some_and(|was| definition(old, was) != definition(model, it))
        };
        let operations = model.operations.iter().filter(differs).map(|it| it.name.as_str());
        let mut this = Self { operations: operations.collect(), ..Self::default() };

        let changed = HashSet::<&PathBuf>::from_iter(changed_files);
        for parameter in task.given.iter().copied().filter(|_| !changed.is_empty()) {
            let whole = model.files(parameter);
            for (element, _) in (0..).zip(whole.paths()).filter(|(_, it)| changed.contains(it)) {
                this.parameters.insert(parameter);
                this.files.insert(whole.clone());
                this.files.extend(whole.list.map(|_| whole.element(element)));
            }
        }
        this
    }

    pub fn is_empty(&self) -> bool {
        self.operations.is_empty() && self.parameters.is_empty()
    }

    pub fn affecting(&self, execution: &Execution, item: WorkItem) -> Option<Change> {
        let is_redefined = |name: &str| self.operations.contains(name);
        if self.is_empty() {
            None
        } else if Execution::operation_in(&execution.name(item)).is_some_and(is_redefined) {
            Some(Change::Definition)
        } else {
            execution
                .reads(item)
                .iter()
                .any(|it| self.files.contains(it))
                .then_some(Change::GivenFile)
        }
    }
}

/// Returns what the user wants done with the successes that `change` affects. `tasks` names them.
pub fn ask(
    reading: &Reading,
    change: Change,
    tasks: &str,
    changed_files: &[PathBuf],
) -> Result<Changed> {
    if change == Change::Definition {
        let file = reading.config.workload.file().display();
        return reading
            .selection
            .on_edit
            .about(&format!("{file}: {tasks} had succeeded before the edit"));
    }
    let files = Vec::from_iter(changed_files.iter().filter_map(|path| path.to_str()));
    let message = format!("{tasks} had succeeded before {} changed", wording::names(&files));
    if reading.selection.redo.is_none() {
        return reading.selection.on_edit.about(&message);
    }
    // With `--redo`, the user has already said what should run again for a changed file.
    let answer = reading.selection.on_edit.flag.unwrap_or(Changed::KeepResults);
    if answer == Changed::KeepResults {
        let help = "those results are kept; to run them again, name them with --redo too";
        Problem::new(message, help).warn();
    }
    Ok(answer)
}

/// Returns the names of an operation's inputs and outputs, and its number of MPI ranks if it has
/// any.
fn definition<'m>(model: &'m Model, operation: &Operation) -> ([Vec<&'m str>; 2], Option<u32>) {
    let name = |argument: &Argument| model.parameters[argument.parameter].name.as_str();
    let sides = [&operation.inputs, &operation.outputs].map(|it| it.iter().map(name).collect());
    let module = &model.modules[operation.module];
    (sides, module.is_mpi.then_some(module.cores))
}
