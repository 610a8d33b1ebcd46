//! The state of a scope: one task being solved, and the steps of its plan that have begun.

use std::collections::{HashMap, HashSet};

use super::Instance;
use super::files::DataFiles;
use crate::workload::model::{Argument, Model, Operation};

/// The files that hold a parameter's current value.
#[derive(Clone)]
pub struct Value {
    pub files: DataFiles,
    /// The step that writes the files. A given value has none.
    pub step: Option<usize>,
}

/// An operation of a scope's plan, with the progress of its instances.
pub struct PlanStep {
    pub operation: usize,
    pub reads: Vec<Value>,
    pub writes: Vec<DataFiles>,
    /// The number of instances, if the operation fans out in this scope.
    pub fan_out: Option<u32>,
    /// For each instance, how many of its inputs are not yet written.
    pub waiting: Vec<u32>,
    pub done: Vec<bool>,
    pub unfinished: u32,
    /// The number of instances whose `run_condition` has not yet held.
    pub unconfirmed: u32,
    /// The later steps that read from this one, each with whether it goes element by element.
    pub followers: Vec<(usize, bool)>,
    /// Why the step's outputs will not come.
    pub declined: Option<String>,
}

/// Why a scope stands in for an instance.
pub enum Replacement {
    /// The instance has split, in this iteration.
    Split(u32),
    /// The instance has declined for this reason, and other operations make its element.
    Detour(String),
}

#[derive(Default)]
pub struct Scope {
    /// The start of the names of its instances, such as `half.2/`.
    pub prefix: String,
    /// How many splits deep the scope is.
    pub depth: u32,
    /// The instance that the scope stands in for. The root has none.
    pub parent: Option<(Instance, Replacement)>,
    /// In a detour, the length of the lists of which it makes one element. Such lists are single
    /// files in this scope.
    pub element_of: Option<u32>,
    /// The only operations that may be used, if the task lists its own.
    pub listed: Option<Vec<usize>>,
    pub values: HashMap<usize, Value>,
    /// The wanted parameters, and where they must end up.
    pub targets: Vec<(usize, DataFiles)>,
    /// The operations of the plan that have not yet become steps.
    pub to_do: Vec<usize>,
    pub steps: Vec<PlanStep>,
    /// The steps that may decline or have declined, and whose outputs are thus not in `values`.
    pub tentative: Vec<usize>,
    /// The tentative steps that may still go either way.
    pub undecided: HashSet<usize>,
    /// The number of steps that still have unfinished instances.
    pub unfinished: usize,
    /// The operations that have declined, which a new plan must avoid.
    pub banned: Vec<usize>,
    /// Why the first of them declined.
    pub first_decline: Option<String>,
    /// Whether all steps have ended, so that at most the copying of results is left.
    pub is_closing: bool,
}

impl PlanStep {
    /// Returns the files that one instance gets for an argument: its own element, or all of them.
    pub fn files_for(&self, files: &DataFiles, argument: &Argument, element: u32) -> DataFiles {
        if self.fan_out.is_some() && argument.by_element {
            files.element(element)
        } else {
            files.clone()
        }
    }
}

impl Scope {
    pub fn new(
        prefix: String,
        given: impl Iterator<Item = (usize, DataFiles)>,
        targets: Vec<(usize, DataFiles)>,
    ) -> Self {
        let values = given.map(|(parameter, files)| (parameter, Value { files, step: None }));
        Self { prefix, values: values.collect(), targets, ..Self::default() }
    }

    /// Whether a new plan for this scope may use the operation.
    pub fn allows(&self, model: &Model, operation: usize) -> bool {
        let it = &model.operations[operation];
        let is_of_elements = |length| {
            let is_single = |argument: &Argument| {
                argument.by_element || model.parameters[argument.parameter].list.is_none()
            };
            it.fan_out == Some(length) && it.inputs.iter().all(is_single)
        };
        !self.banned.contains(&operation)
            && self.listed.as_ref().is_none_or(|listed| listed.contains(&operation))
            && self.element_of.is_none_or(is_of_elements)
    }

    /// Returns the files in which a parameter's last value belongs.
    pub fn home(&self, model: &Model, parameter: usize) -> DataFiles {
        let declared = &model.parameters[parameter];
        match self.targets.iter().find(|(wanted, _)| *wanted == parameter) {
            Some((_, files)) => files.clone(),
            None if self.parent.is_none() => DataFiles::of(declared),
            None => {
                let mut files = DataFiles::of(declared).private(&self.prefix, declared);
                files.list.take_if(|_| self.element_of.is_some());
                files
            }
        }
    }

    /// Adds a step for an operation whose inputs have values, and returns the step's index.
    pub fn add_step(&mut self, model: &Model, operation: usize) -> usize {
        let (it, number) = (&model.operations[operation], self.steps.len());
        let fan_out = it.fan_out.filter(|_| self.element_of.is_none());
        let instances = fan_out.unwrap_or(1);
        let reads = Vec::from_iter(it.input_parameters().map(|input| self.values[&input].clone()));
        let mut waiting = vec![0; instances as usize];
        for (read, input) in reads.iter().zip(&it.inputs) {
            let source = read.step.map(|step| &mut self.steps[step]);
            let Some(source) = source.filter(|source| source.unfinished > 0) else { continue };
            let by_element = fan_out.is_some() && input.by_element && source.fan_out.is_some();
            source.followers.push((number, by_element));
            for (element, reads) in waiting.iter_mut().enumerate() {
                *reads += u32::from(!(by_element && source.done[element]));
            }
        }
        // A value is never overwritten, since an instance that reads it may have to run again.
        let write = |output: usize| {
            let home = self.home(model, output);
            if !self.values.contains_key(&output) {
                return home;
            }
            home.private(&format!("{}{}", self.prefix, it.name), &model.parameters[output])
        };
        self.steps.push(PlanStep {
            operation,
            reads,
            writes: it.output_parameters().map(write).collect(),
            fan_out,
            waiting,
            done: vec![false; instances as usize],
            unfinished: instances,
            unconfirmed: instances,
            followers: Vec::new(),
            declined: None,
        });
        self.unfinished += 1;
        number
    }

    /// Makes the files that a step writes the current values of its outputs.
    pub fn adopt(&mut self, operation: &Operation, step: usize) {
        for (output, files) in operation.output_parameters().zip(&self.steps[step].writes) {
            // In a plan of farm's own, a second way to a known parameter is only a by-product.
            let replaces_value = self.listed.is_some() || operation.reads(output);
            if replaces_value || !self.values.contains_key(&output) {
                self.values.insert(output, Value { files: files.clone(), step: Some(step) });
            }
        }
    }

    /// Returns the values that are not yet in their homes, each as its files and its home.
    pub fn misplaced(&self, model: &Model) -> Vec<(DataFiles, DataFiles)> {
        let mut parameters = match self.parent {
            None => Vec::from_iter(self.values.keys().copied()),
            Some(_) => self.targets.iter().map(|(wanted, _)| *wanted).collect(),
        };
        parameters.sort_unstable();
        let from_and_to = |it| (self.values[&it].files.clone(), self.home(model, it));
        parameters.into_iter().map(from_and_to).filter(|(from, to)| from != to).collect()
    }
}
