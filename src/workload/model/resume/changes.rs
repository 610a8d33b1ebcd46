//! What has changed since a model's last round, and which successes that puts in doubt.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use tracing::warn;

use crate::config::Config;
use crate::problem::Problem;
use crate::words;
use crate::workload::changed::{Changed, Chooser};
use crate::workload::model::run::{Files, Node, Run};
use crate::workload::model::{Argument, Model, Operation, Task};

#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// The model now says something else about the node.
    Edit,
    /// A given file that the node read has changed.
    Input,
}

/// Those that a node's line does not show.
#[derive(Default)]
pub struct Changes<'m> {
    /// The operations that now have other parameters, or another number of ranks.
    pub operations: HashSet<&'m str>,
    /// The given parameters of which a file has changed.
    pub parameters: HashSet<usize>,
    /// Those files, each alone and as its whole list.
    files: HashSet<Files>,
}

impl<'m> Changes<'m> {
    pub fn new(model: &'m Model, old: &Model, task: &Task, changed_files: &[PathBuf]) -> Self {
        let before = HashMap::<_, _>::from_iter(old.operations.iter().map(|it| (&it.name, it)));
        let differs = |it: &&Operation| {
            before.get(&it.name).is_some_and(|was| binding(old, was) != binding(model, it))
        };
        let operations = model.operations.iter().filter(differs).map(|it| it.name.as_str());
        let mut this = Self { operations: operations.collect(), ..Self::default() };

        let changed = HashSet::<&PathBuf>::from_iter(changed_files);
        for parameter in task.given.iter().copied().filter(|_| !changed.is_empty()) {
            let whole = Files::of(&model.parameters[parameter]);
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

    pub fn doubt_about(&self, run: &Run, node: Node) -> Option<Doubt> {
        let is_redefined = |name: &str| self.operations.contains(name);
        if self.is_empty() {
            None
        } else if Run::operation_in(&run.name(node)).is_some_and(is_redefined) {
            Some(Doubt::Edit)
        } else {
            run.reads(node).iter().any(|it| self.files.contains(it)).then_some(Doubt::Input)
        }
    }
}

/// Finds out what the user wants done with successes that are in doubt.
pub struct Asker<'a> {
    pub choose: Chooser,
    pub config: &'a Config,
    pub changed_files: &'a [PathBuf],
    /// Whether `--redo` was given, which already says what to do about a changed file.
    pub redoes: bool,
}

impl Asker<'_> {
    /// `tasks` describes the successes.
    pub fn ask(&self, doubt: Doubt, tasks: &str) -> Result<Changed> {
        let files = Vec::from_iter(self.changed_files.iter().filter_map(|path| path.to_str()));
        let message = match doubt {
            Doubt::Edit => format!(
                "{}: {tasks} had succeeded before the edit",
                self.config.workload.file().display()
            ),
            Doubt::Input => {
                format!("{tasks} had succeeded before {} changed", words::names(&files))
            }
        };
        if doubt == Doubt::Edit || !self.redoes {
            return self.choose.about(&message);
        }
        let answer = self.choose.flag.unwrap_or(Changed::KeepResults);
        if answer == Changed::KeepResults {
            let help = "those results are kept; to run them again, name them with --redo too";
            warn!("{}", Problem::new(message, help).with_help());
        }
        Ok(answer)
    }
}

/// The names of an operation's inputs and outputs, and its ranks if it has any.
fn binding<'m>(model: &'m Model, operation: &Operation) -> ([Vec<&'m str>; 2], Option<u32>) {
    let name = |argument: &Argument| model.parameters[argument.parameter].name.as_str();
    let sides = [&operation.inputs, &operation.outputs].map(|it| it.iter().map(name).collect());
    let module = &model.modules[operation.module];
    (sides, module.is_mpi.then_some(module.cores))
}
