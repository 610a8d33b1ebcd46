//! What a node is called, and what it runs.

use std::convert::Infallible;
use std::path::PathBuf;

use super::scope::Value;
use super::{Files, Instance, Node, Run};
use crate::shell::failing_line;
use crate::template::Template;
use crate::workload::model::{Argument, Module};

const NAME_JOINTS: [char; 4] = ['.', '@', ':', '/'];

pub struct Work {
    /// For bash, in the farm directory.
    pub command: String,
    /// Each file that it must write, and the name that the file gets once it has succeeded.
    pub outputs: Vec<(PathBuf, PathBuf)>,
}

impl Node {
    pub fn is_predicate(self) -> bool {
        matches!(self, Self::RunCondition(..) | Self::SplitCondition(..))
    }

    /// Whether it is a condition that can keep an operation from running at all.
    pub fn is_gate(self) -> bool {
        matches!(self, Self::RunCondition(_, ..=1))
    }

    fn instance(self) -> Option<(Instance, u32)> {
        match self {
            Self::RunCondition(it, round)
            | Self::SplitCondition(it, round)
            | Self::Module(it, round)
            | Self::EndOfLoop(it, round) => Some((it, round)),
            Self::EndOfScope(_) | Self::Goal => None,
        }
    }
}

impl<'a> Run<'a> {
    /// Such as `count.2/halve`, or `relax@7:run_condition`. It is the same in every run.
    pub fn name(&self, node: Node) -> String {
        match node {
            Node::RunCondition(instance, round) => {
                self.instance_name(instance, round) + ":run_condition"
            }
            Node::SplitCondition(instance, round) => {
                self.instance_name(instance, round) + ":split_condition"
            }
            Node::Module(instance, round) => self.instance_name(instance, round),
            Node::EndOfLoop(instance, _) => self.instance_name(instance, 0) + ":result",
            Node::EndOfScope(scope) => self.scopes[scope].prefix.clone() + ":results",
            Node::Goal => format!("{}:solved", self.model().tasks[self.task].name),
        }
    }

    /// The operation whose module a node of this name ran, if it ran one.
    pub fn operation_in(name: &str) -> Option<&str> {
        name.rsplit('/').next().filter(|last| !last.contains(':'))?.split(['.', '@']).next()
    }

    /// The operation of the task's own plan that a node of this name is part of.
    pub fn step_in(name: &str) -> &str {
        name.split(NAME_JOINTS).next().unwrap_or_default()
    }

    /// Whether a node of this name belongs to `part`: an operation, at any depth of splits, or one
    /// instance by its whole name.
    pub fn is_part_of(name: &str, part: &str) -> bool {
        let ends_there = |rest: &str| rest.is_empty() || rest.starts_with(NAME_JOINTS);
        !part.is_empty()
            && (name.strip_prefix(part).is_some_and(ends_there)
                || name.split('/').any(|level| Self::step_in(level) == part))
    }

    /// Deeper work goes first, so that a runaway split soon meets its limit; then later steps.
    pub fn urgency(&self, node: Node) -> (i32, u64) {
        node.instance()
            .map_or((i32::MAX, 0), |(it, _)| (self.scopes[it.scope].depth as i32, it.step as u64))
    }

    /// The module that the node runs, unless it is a predicate or one of farm's own steps.
    pub fn module(&self, node: Node) -> Option<&'a Module> {
        let Node::Module(instance, _) = node else { return None };
        Some(&self.model().modules[self.operation(instance).module])
    }

    pub fn work(&self, node: Node) -> Work {
        let plain = |command| Work { command, outputs: Vec::new() };
        let predicate = |template: Option<&Template>, instance, round| {
            let (inputs, outputs) = self.state_before(instance, round);
            let files = [inputs, outputs].concat();
            plain(template.map(|template| fill(template, &files)).unwrap_or_default())
        };
        match node {
            Node::RunCondition(it, round) => {
                predicate(self.operation(it).run_condition.as_ref(), it, round)
            }
            Node::SplitCondition(it, round) => {
                predicate(self.operation(it).split.as_ref().map(|split| &split.0), it, round)
            }
            Node::Module(instance, round) => {
                let module = &self.model().modules[self.operation(instance).module];
                let (inputs, outputs) = self.arguments(instance, round);
                let files = [inputs, outputs.iter().map(Files::draft).collect()].concat();
                Work { command: fill(&module.signature, &files), outputs: renames(&outputs) }
            }
            Node::EndOfLoop(instance, round) => {
                let (_, last_state) = self.state_before(instance, round);
                copy(last_state.into_iter().zip(self.outputs(instance, 0)).collect())
            }
            Node::EndOfScope(scope) => copy(self.scopes[scope].misplaced(self.model())),
            Node::Goal => {
                plain(self.fault.as_ref().map_or("true".into(), |why| failing_line(why, 1)))
            }
        }
    }

    pub(super) fn instance_name(&self, instance: Instance, round: u32) -> String {
        let scope = &self.scopes[instance.scope];
        let mut name = format!("{}{}", scope.prefix, self.operation(instance).name);
        name.extend(
            scope.steps[instance.step].fan_out.map(|_| format!(".{}", instance.element + 1)),
        );
        name.extend((round > 0).then(|| format!("@{round}")));
        name
    }

    /// What a round reads and writes. Each has files of its own, so that any can be run again.
    pub(super) fn arguments(&self, instance: Instance, round: u32) -> (Vec<Files>, Vec<Files>) {
        (self.inputs(instance, round), self.outputs(instance, round))
    }

    /// The inputs of a round, and the latest values of the outputs.
    pub(super) fn state_before(&self, instance: Instance, round: u32) -> (Vec<Files>, Vec<Files>) {
        let (operation, inputs) = (self.operation(instance), self.inputs(instance, round));
        let mut outputs = self.outputs(instance, round.saturating_sub(1));
        for (files, output) in outputs.iter_mut().zip(&operation.outputs) {
            if let Some(at) =
                operation.inputs.iter().position(|input| input.parameter == output.parameter)
            {
                *files = inputs[at].clone();
            }
        }
        (inputs, outputs)
    }

    fn inputs(&self, instance: Instance, round: u32) -> Vec<Files> {
        let (step, operation) =
            (&self.scopes[instance.scope].steps[instance.step], self.operation(instance));
        let state = if round > 1 { self.outputs(instance, round - 1) } else { Vec::new() };
        let input = |(read, input): (&Value, &Argument)| match operation
            .outputs
            .iter()
            .zip(&state)
            .find(|(it, _)| it.parameter == input.parameter)
        {
            Some((_, carried)) => carried.clone(),
            None => step.part(&read.files, input, instance.element),
        };
        step.reads.iter().zip(&operation.inputs).map(input).collect()
    }

    fn outputs(&self, instance: Instance, round: u32) -> Vec<Files> {
        let step = &self.scopes[instance.scope].steps[instance.step];
        let output = |(files, output): (&Files, &Argument)| {
            let files = step.part(files, output, instance.element);
            let parameter = &self.model().parameters[output.parameter];
            match round {
                0 => files,
                _ => files.private(&self.instance_name(instance, round), parameter),
            }
        };
        step.writes.iter().zip(&self.operation(instance).outputs).map(output).collect()
    }
}

fn fill(template: &Template, files: &[Files]) -> String {
    let Ok(command) =
        template.fill(|formal, within| Ok::<_, Infallible>(files[formal].words(within)));
    command
}

fn copy<'a>(moves: Vec<(Files, Files)>) -> Work {
    let commands = Vec::from_iter(moves.iter().map(|(from, to)| from.copy_to(&to.draft())));
    let targets = Vec::from_iter(moves.into_iter().map(|(_, to)| to));
    let command = if commands.is_empty() { "true".into() } else { commands.join(" && ") };
    Work { command, outputs: renames(&targets) }
}

fn renames(outputs: &[Files]) -> Vec<(PathBuf, PathBuf)> {
    outputs.iter().flat_map(|files| files.draft().paths().into_iter().zip(files.paths())).collect()
}
