//! Says which work item of a plan is ready, as the results of others come in. It does no I/O.
//!
//! A [`WorkItem`] is one command: an instance's module, a predicate, or a copy of files. A *scope*
//! is one task being solved. The root scope solves the user's task. An instance that splits, or
//! that declines and takes a *detour* by other operations, gets a scope that stands in for it.
//! To *decline* is to end without outputs, because a `run_condition` is false.
//! `advance_scope` and `advance_instance` hold the rules for each.
//!
//! What happens depends only on the answers of predicates, not on the order in which they come.
//! So a killed execution is resumed by giving a new [`Execution`] the recorded results.

mod advance_instance;
mod advance_scope;
mod files;
mod item;
pub mod predicate;
mod reads;
mod scope;

use std::collections::{HashMap, VecDeque};

pub use self::files::{DATA_DIR, DataFiles, WORK_DIR};
pub use self::item::Invocation;
use self::scope::{PlanStep, Scope};
use super::planner::Planner;
use super::{Model, Operation};

/// One step of a scope, for one element of its lists. The element is 0 if it does not fan out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Instance {
    scope: usize,
    step: usize,
    element: u32,
}

/// One command to run. The number is the iteration of a loop, from 1, or 0 outside a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorkItem {
    RunCondition(Instance, u32),
    SplitCondition(Instance, u32),
    Module(Instance, u32),
    /// Copies the last state of a loop to its outputs.
    EndOfLoop(Instance, u32),
    /// Copies a scope's values to where they belong.
    EndOfScope(usize),
    /// Comes last if the items are not all known beforehand, and fails if the task is not solved.
    FinalCheck,
}

/// The settings `max_repeats` and `max_split_depth`.
#[derive(Clone, Copy)]
pub struct RunawayLimits {
    pub iterations: u32,
    pub split_depth: u32,
}

/// A change of state that is still to be applied. Transitions are queued rather than handled by
/// recursion, since steps and splits can follow each other to any depth.
enum Transition {
    /// The instance has all its inputs.
    Ready(Instance),
    /// The instance has made its outputs, or has declined for the reason given.
    Ended(Instance, Result<(), String>),
    /// This scope may be able to go on.
    Changed(usize),
}

pub struct Execution<'a> {
    planner: &'a Planner<'a>,
    task: usize,
    limits: RunawayLimits,
    /// Every scope opened so far. The first is the root.
    scopes: Vec<Scope>,
    /// The plan of each task that has been split into.
    plans: HashMap<usize, Vec<usize>>,
    transitions: VecDeque<Transition>,
    ready: Vec<WorkItem>,
    has_final_check: bool,
    /// Why the task cannot be solved.
    fault: Option<String>,
}

impl<'a> Execution<'a> {
    pub fn new(
        planner: &'a Planner<'a>,
        task: usize,
        plan: &[usize],
        limits: RunawayLimits,
    ) -> Self {
        let (model, declared) = (planner.model, &planner.model.tasks[task]);
        let with_files = |parameter: &usize| (*parameter, model.files(*parameter));
        let targets = declared.wanted.iter().map(with_files).collect();
        let mut root = Scope::new(String::new(), declared.given.iter().map(with_files), targets);
        root.listed = declared.operations.clone();
        root.to_do = plan.to_vec();
        let has_predicate = plan.iter().any(|step| !model.operations[*step].is_plain());
        let mut execution = Self {
            planner,
            task,
            limits,
            scopes: vec![root],
            plans: HashMap::new(),
            transitions: [Transition::Changed(0)].into(),
            ready: Vec::new(),
            has_final_check: plan.is_empty() || has_predicate,
            fault: None,
        };
        execution.apply_transitions();
        execution
    }

    /// Returns the items that are sure to come, ready or not. Call it before any has succeeded.
    pub fn foreseen(&self) -> Vec<WorkItem> {
        if self.has_final_check {
            return vec![WorkItem::FinalCheck];
        }
        let steps = self.scopes[0].steps.iter().enumerate();
        let instances = steps.flat_map(|(step, it)| {
            (0..it.done.len() as u32).map(move |element| Instance { scope: 0, step, element })
        });
        let ending =
            (!self.scopes[0].misplaced(self.model()).is_empty()).then_some(WorkItem::EndOfScope(0));
        instances.map(|instance| WorkItem::Module(instance, 0)).chain(ending).collect()
    }

    pub fn take_ready(&mut self) -> Vec<WorkItem> {
        std::mem::take(&mut self.ready)
    }

    /// Takes in an item's success. `answer` is a predicate's, and is ignored for other items.
    pub fn succeeded(&mut self, item: WorkItem, answer: bool) {
        match item {
            _ if self.fault.is_some() => {}
            WorkItem::RunCondition(it, iteration) => {
                self.after_run_condition(it, iteration, answer)
            }
            WorkItem::SplitCondition(it, iteration) if answer => self.split(it, iteration),
            WorkItem::SplitCondition(it, iteration) => {
                self.ready.push(WorkItem::Module(it, iteration))
            }
            WorkItem::Module(it, iteration) => self.after_iteration(it, iteration),
            WorkItem::EndOfLoop(it, _) => self.transitions.push_back(Transition::Ended(it, Ok(()))),
            WorkItem::EndOfScope(scope) => self.conclude(scope, Ok(())),
            WorkItem::FinalCheck => {}
        }
        self.apply_transitions();
    }

    fn apply_transitions(&mut self) {
        while let Some(transition) = self.transitions.pop_front().filter(|_| self.fault.is_none()) {
            match transition {
                Transition::Ready(it) => self.begin(it, u32::from(self.operation(it).repeats)),
                Transition::Ended(instance, result) => self.end(instance, result),
                Transition::Changed(scope) => self.advance_scope(scope),
            }
        }
    }

    /// Stops the execution. Only the final check is still offered, and it fails with `fault`.
    fn give_up(&mut self, fault: String) {
        self.fault = Some(fault);
        self.ready = vec![WorkItem::FinalCheck];
    }

    fn model(&self) -> &'a Model {
        self.planner.model
    }

    fn step(&self, instance: Instance) -> &PlanStep {
        &self.scopes[instance.scope].steps[instance.step]
    }

    fn operation(&self, instance: Instance) -> &'a Operation {
        &self.model().operations[self.step(instance).operation]
    }
}
