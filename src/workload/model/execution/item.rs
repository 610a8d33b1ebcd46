//! A work item's name, and the command that it runs.

use std::convert::Infallible;
use std::path::PathBuf;

use super::scope::Value;
use super::{DataFiles, Execution, Instance, WorkItem};
use crate::shell::failing_line;
use crate::template::Template;
use crate::workload::model::{Argument, Module};

const NAME_SEPARATORS: [char; 4] = ['.', '@', ':', '/'];

pub struct Invocation {
    /// A line for bash, to be run in the farm directory.
    pub command: String,
    /// Each file that the command must write, and the name that the file gets on success.
    pub outputs: Vec<(PathBuf, PathBuf)>,
}

impl WorkItem {
    pub fn is_predicate(self) -> bool {
        matches!(self, Self::RunCondition(..) | Self::SplitCondition(..))
    }

    /// Whether the item is a first `run_condition`, which decides if its operation runs at all.
    pub fn is_gate(self) -> bool {
        matches!(self, Self::RunCondition(_, ..=1))
    }
}

impl<'a> Execution<'a> {
    /// Returns the item's name, such as `count.2/halve` or `relax@7:run_condition`. The name is the
    /// same in every execution, so results are recorded under it.
    pub fn name(&self, item: WorkItem) -> String {
        let name = |instance, iteration, suffix| self.instance_name(instance, iteration) + suffix;
        match item {
            WorkItem::RunCondition(it, iteration) => name(it, iteration, ":run_condition"),
            WorkItem::SplitCondition(it, iteration) => name(it, iteration, ":split_condition"),
            WorkItem::Module(it, iteration) => name(it, iteration, ""),
            WorkItem::EndOfLoop(it, _) => name(it, 0, ":result"),
            WorkItem::EndOfScope(scope) => self.scopes[scope].prefix.clone() + ":results",
            WorkItem::FinalCheck => format!("{}:solved", self.model().tasks[self.task].name),
        }
    }

    /// Returns the operation in an item's name, if the item runs that operation's module.
    pub fn operation_in(name: &str) -> Option<&str> {
        name.rsplit('/').next().filter(|last| !last.contains(':'))?.split(['.', '@']).next()
    }

    /// Returns the first operation in an item's name, which is a step of the root scope.
    pub fn step_in(name: &str) -> &str {
        name.split(NAME_SEPARATORS).next().unwrap_or_default()
    }

    /// Whether the item called `name` belongs to `part`, which is an operation at any depth of
    /// splits, or the whole name of one instance.
    pub fn is_part_of(name: &str, part: &str) -> bool {
        let ends_there = |rest: &str| rest.is_empty() || rest.starts_with(NAME_SEPARATORS);
        !part.is_empty()
            && (name.strip_prefix(part).is_some_and(ends_there)
                || name.split('/').any(|level| Self::step_in(level) == part))
    }

    /// Returns the item's priority and weight for the scheduler. Deeper work goes first, so that a
    /// runaway split soon meets its limit. Among equals, later steps go first.
    pub fn urgency(&self, item: WorkItem) -> (i32, u64) {
        match item {
            WorkItem::RunCondition(it, _)
            | WorkItem::SplitCondition(it, _)
            | WorkItem::Module(it, _)
            | WorkItem::EndOfLoop(it, _) => (self.scopes[it.scope].depth as i32, it.step as u64),
            WorkItem::EndOfScope(_) | WorkItem::FinalCheck => (i32::MAX, 0),
        }
    }

    /// Returns the module that the item runs. A predicate or a command of farm's own has none.
    pub fn module(&self, item: WorkItem) -> Option<&'a Module> {
        let WorkItem::Module(instance, _) = item else { return None };
        Some(&self.model().modules[self.operation(instance).module])
    }

    pub fn invocation(&self, item: WorkItem) -> Invocation {
        let plain = |command| Invocation { command, outputs: Vec::new() };
        let predicate = |template: Option<&Template>, instance, iteration| {
            let files = self.predicate_arguments(instance, iteration);
            plain(template.map(|template| fill(template, &files)).unwrap_or_default())
        };
        match item {
            WorkItem::RunCondition(it, iteration) => {
                predicate(self.operation(it).run_condition.as_ref(), it, iteration)
            }
            WorkItem::SplitCondition(it, iteration) => {
                predicate(self.operation(it).split.as_ref().map(|split| &split.0), it, iteration)
            }
            WorkItem::Module(instance, iteration) => {
                let module = &self.model().modules[self.operation(instance).module];
                let outputs = self.outputs(instance, iteration);
                let mut files = self.inputs(instance, iteration);
                files.extend(outputs.iter().map(DataFiles::draft));
                Invocation { command: fill(&module.signature, &files), outputs: renames(&outputs) }
            }
            WorkItem::EndOfLoop(instance, iteration) => {
                let state = self.state_before(instance, iteration);
                copy(state.into_iter().zip(self.outputs(instance, 0)).collect())
            }
            WorkItem::EndOfScope(scope) => copy(self.scopes[scope].misplaced(self.model())),
            WorkItem::FinalCheck => {
                plain(self.fault.as_ref().map_or("true".into(), |why| failing_line(why, 1)))
            }
        }
    }

    pub(super) fn instance_name(&self, instance: Instance, iteration: u32) -> String {
        let mut name = self.scopes[instance.scope].prefix.clone() + &self.operation(instance).name;
        name.extend(self.step(instance).fan_out.map(|_| format!(".{}", instance.element + 1)));
        name.extend((iteration > 0).then(|| format!("@{iteration}")));
        name
    }

    /// Returns the files for a predicate's placeholders: the inputs, then the outputs' latest values.
    pub(super) fn predicate_arguments(&self, instance: Instance, iteration: u32) -> Vec<DataFiles> {
        let (operation, inputs) = (self.operation(instance), self.inputs(instance, iteration));
        let mut outputs = self.outputs(instance, iteration.saturating_sub(1));
        for (files, output) in outputs.iter_mut().zip(operation.output_parameters()) {
            if let Some(at) = operation.input_parameters().position(|input| input == output) {
                *files = inputs[at].clone();
            }
        }
        [inputs, outputs].concat()
    }

    /// Returns the latest value of each output, as it is before the iteration.
    pub(super) fn state_before(&self, instance: Instance, iteration: u32) -> Vec<DataFiles> {
        self.predicate_arguments(instance, iteration).split_off(self.step(instance).reads.len())
    }

    /// Returns what an iteration reads. An input that is also an output comes from the one before.
    pub(super) fn inputs(&self, instance: Instance, iteration: u32) -> Vec<DataFiles> {
        let (step, operation) = (self.step(instance), self.operation(instance));
        let state = if iteration > 1 { self.outputs(instance, iteration - 1) } else { Vec::new() };
        let input = |(read, input): (&Value, &Argument)| {
            let carried = operation.output_parameters().position(|it| it == input.parameter);
            let carried = carried.and_then(|at| state.get(at)).cloned();
            carried.unwrap_or_else(|| step.files_for(&read.files, input, instance.element))
        };
        step.reads.iter().zip(&operation.inputs).map(input).collect()
    }

    /// Returns what an iteration writes. Each has files of its own, so that any can be run again.
    pub(super) fn outputs(&self, instance: Instance, iteration: u32) -> Vec<DataFiles> {
        let (step, parameters) = (self.step(instance), &self.model().parameters);
        let owner = (iteration > 0).then(|| self.instance_name(instance, iteration));
        let output = |(files, output): (&DataFiles, &Argument)| {
            let files = step.files_for(files, output, instance.element);
            let Some(owner) = &owner else { return files };
            files.private(owner, &parameters[output.parameter])
        };
        step.writes.iter().zip(&self.operation(instance).outputs).map(output).collect()
    }
}

fn fill(template: &Template, files: &[DataFiles]) -> String {
    let Ok(command) =
        template.fill(|formal, within| Ok::<_, Infallible>(files[formal].words(within)));
    command
}

/// Returns the invocation that copies the first files of each pair to the second.
fn copy(moves: Vec<(DataFiles, DataFiles)>) -> Invocation {
    let commands = Vec::from_iter(moves.iter().map(|(from, to)| from.copy_to(&to.draft())));
    let targets = Vec::from_iter(moves.into_iter().map(|(_, to)| to));
    let command = if commands.is_empty() { "true".into() } else { commands.join(" && ") };
    Invocation { command, outputs: renames(&targets) }
}

/// Pairs the draft of each output file with its final path.
fn renames(outputs: &[DataFiles]) -> Vec<(PathBuf, PathBuf)> {
    outputs.iter().flat_map(|files| files.draft().paths().into_iter().zip(files.paths())).collect()
}
