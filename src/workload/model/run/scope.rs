//! One task being solved, and the steps that it has taken up so far.

use std::collections::{HashMap, HashSet, VecDeque};

use super::Instance;
use super::files::Files;
use crate::workload::model::{Argument, Model, Operation};

/// What a parameter now is.
#[derive(Clone)]
pub struct Value {
    pub files: Files,
    /// The step that writes it, unless it is given.
    pub step: Option<usize>,
}

/// An operation in a scope.
pub struct Step {
    pub operation: usize,
    pub reads: Vec<Value>,
    pub writes: Vec<Files>,
    /// How many instances it has, if it fans out here.
    pub fan_out: Option<u32>,
    /// For each instance, the reads that it waits for.
    pub waiting: Vec<u32>,
    pub done: Vec<bool>,
    pub unfinished: u32,
    /// The instances whose `run_condition` has not yet held.
    pub unconfirmed: u32,
    /// The later steps that read from it, each with whether it goes element by element.
    pub followers: Vec<(usize, bool)>,
    /// Why its outputs will not come.
    pub declined: Option<String>,
}

#[derive(Default)]
pub struct Scope {
    /// Starts the names of its instances.
    pub prefix: String,
    pub depth: u32,
    /// The instance that it stands in for. The root has none.
    pub parent: Option<Instance>,
    /// Set if it makes up for one element of lists of this length, which are then single files in it.
    pub element_of: Option<u32>,
    /// The operations of a procedural task, to which it is limited.
    pub listed: Option<Vec<usize>>,
    pub values: HashMap<usize, Value>,
    /// The wanted parameters, and where they must end up.
    pub targets: Vec<(usize, Files)>,
    pub to_do: VecDeque<usize>,
    pub steps: Vec<Step>,
    /// The steps whose outputs are not yet values, as they may decline or have, and those of them
    /// that still have to say.
    pub tentative: Vec<usize>,
    pub undecided: HashSet<usize>,
    pub unfinished: usize,
    /// The operations that have declined, and why the first did.
    pub banned: Vec<usize>,
    pub excuse: Option<String>,
    pub is_closing: bool,
}

impl Step {
    /// What one instance gets of an argument.
    pub fn part(&self, files: &Files, argument: &Argument, element: u32) -> Files {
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
        given: impl Iterator<Item = (usize, Files)>,
        targets: Vec<(usize, Files)>,
    ) -> Self {
        let values = given.map(|(parameter, files)| (parameter, Value { files, step: None }));
        Self { prefix, values: values.collect(), targets, ..Self::default() }
    }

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

    /// Where a parameter belongs.
    pub fn home(&self, model: &Model, parameter: usize) -> Files {
        let about = &model.parameters[parameter];
        match self.targets.iter().find(|(wanted, _)| *wanted == parameter) {
            Some((_, files)) => files.clone(),
            None if self.parent.is_none() => Files::of(about),
            None => {
                let mut files = Files::of(about).private(&self.prefix, about);
                files.list.take_if(|_| self.element_of.is_some());
                files
            }
        }
    }

    /// Takes an operation up, and returns its step. Its inputs must have values.
    pub fn add_step(&mut self, model: &Model, operation: usize) -> usize {
        let (it, number) = (&model.operations[operation], self.steps.len());
        let fan_out = it.fan_out.filter(|_| self.element_of.is_none());
        let instances = fan_out.unwrap_or(1);
        let reads =
            Vec::from_iter(it.inputs.iter().map(|input| self.values[&input.parameter].clone()));
        let mut waiting = vec![0; instances as usize];
        for (read, input) in reads.iter().zip(&it.inputs) {
            let source = read.step.map(|step| &mut self.steps[step]);
            let Some(source) = source.filter(|source| source.unfinished > 0) else { continue };
            let by_element = fan_out.is_some() && input.by_element && source.fan_out.is_some();
            source.followers.push((number, by_element));
            for (at, reads) in waiting.iter_mut().enumerate() {
                *reads += u32::from(!(by_element && source.done[at]));
            }
        }
        // A value is never overwritten, since an instance that reads it may have to run again.
        let write = |&Argument { parameter, .. }: &Argument| {
            let (home, about) = (self.home(model, parameter), &model.parameters[parameter]);
            match self.values.contains_key(&parameter) {
                true => home.private(&format!("{}{}", self.prefix, it.name), about),
                false => home,
            }
        };
        self.steps.push(Step {
            operation,
            reads,
            writes: it.outputs.iter().map(write).collect(),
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

    /// Makes what a step writes the values of its outputs.
    pub fn adopt(&mut self, operation: &Operation, step: usize) {
        for (output, files) in operation.outputs.iter().zip(&self.steps[step].writes) {
            // In a plan, a second way to a known parameter is only a by-product.
            if self.listed.is_some()
                || operation.reads(output.parameter)
                || !self.values.contains_key(&output.parameter)
            {
                self.values
                    .insert(output.parameter, Value { files: files.clone(), step: Some(step) });
            }
        }
    }

    /// The values that are not yet where they belong, with that place.
    pub fn misplaced(&self, model: &Model) -> Vec<(Files, Files)> {
        let mut parameters = match self.parent {
            None => Vec::from_iter(self.values.keys().copied()),
            Some(_) => self.targets.iter().map(|(wanted, _)| *wanted).collect(),
        };
        parameters.sort_unstable();
        let moves = parameters
            .into_iter()
            .map(|parameter| (self.values[&parameter].files.clone(), self.home(model, parameter)));
        moves.filter(|(from, to)| from != to).collect()
    }
}
