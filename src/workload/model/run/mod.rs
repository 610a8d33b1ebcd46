//! Says which piece of work is ready, as the results of others come in. Free of I/O.
//!
//! What it does depends on the answers of predicates alone, and not on the order in which they
//! come. So a killed run is resumed by giving a new `Run` the results on record.

mod files;
mod instances;
pub mod predicate;
mod reads;
mod scope;
mod scopes;
mod work;

use std::collections::{HashMap, VecDeque};

pub use self::files::{DATA_DIR, Files, WORK_DIR};
use self::scope::Scope;
pub use self::work::Work;
use super::planner::Planner;
use super::{Model, Operation};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance {
    scope: usize,
    step: usize,
    element: u32,
}

/// One command to run. Rounds of a loop count from 1, and are 0 outside one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    RunCondition(Instance, u32),
    SplitCondition(Instance, u32),
    Module(Instance, u32),
    /// Copies the last state of a loop to its outputs.
    EndOfLoop(Instance, u32),
    /// Copies a scope's values to where they belong.
    EndOfScope(usize),
    /// Ends a run whose other nodes are not all known beforehand, and fails if the task has.
    Goal,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub rounds: u32,
    pub depth: u32,
}

/// Queued rather than called, since steps and splits can follow each other to any depth.
enum Event {
    Ready(Instance),
    /// With the reason, if it has no outputs to give.
    Ended(Instance, Result<(), String>),
    Changed(usize),
}

pub struct Run<'a> {
    planner: &'a Planner<'a>,
    task: usize,
    limits: Limits,
    /// The first is the root.
    scopes: Vec<Scope>,
    /// The plan of each task that has been split into.
    plans: HashMap<usize, Vec<usize>>,
    /// The round that each instance is in, while a scope stands in for it.
    replaced: HashMap<Instance, Replacement>,
    events: VecDeque<Event>,
    ready: Vec<Node>,
    has_goal: bool,
    /// Why the task cannot be solved.
    fault: Option<String>,
}

enum Replacement {
    Split {
        round: u32,
    },
    /// Another way to one element, and why it was needed.
    Detour(String),
}

impl<'a> Run<'a> {
    pub fn new(planner: &'a Planner<'a>, task: usize, plan: &[usize], limits: Limits) -> Self {
        let (model, about) = (planner.model, &planner.model.tasks[task]);
        let at_home = |parameter: &usize| (*parameter, Files::of(&model.parameters[*parameter]));
        let targets = about.wanted.iter().map(at_home).collect();
        let root = Scope::new(String::new(), about.given.iter().map(at_home), targets);
        let (listed, to_do) = (about.operations.clone(), plan.iter().copied().collect());
        let mut run = Self {
            planner,
            task,
            limits,
            scopes: vec![Scope { listed, to_do, ..root }],
            plans: HashMap::new(),
            replaced: HashMap::new(),
            events: [Event::Changed(0)].into(),
            ready: Vec::new(),
            has_goal: plan.is_empty()
                || !plan.iter().all(|step| model.operations[*step].is_plain()),
            fault: None,
        };
        run.take_events();
        run
    }

    /// The nodes that are sure to come, ready or not. Call it before any has succeeded.
    pub fn foreseen(&self) -> Vec<Node> {
        if self.has_goal {
            return vec![Node::Goal];
        }
        let steps = self.scopes[0].steps.iter().enumerate();
        let instances = steps.flat_map(|(step, it)| {
            (0..it.done.len() as u32).map(move |element| Instance { scope: 0, step, element })
        });
        let ending =
            (!self.scopes[0].misplaced(self.model()).is_empty()).then_some(Node::EndOfScope(0));
        instances.map(|instance| Node::Module(instance, 0)).chain(ending).collect()
    }

    pub fn take_ready(&mut self) -> Vec<Node> {
        std::mem::take(&mut self.ready)
    }

    /// `answer` is that of a predicate, and means nothing for other nodes.
    pub fn succeeded(&mut self, node: Node, answer: bool) {
        match node {
            _ if self.fault.is_some() => {}
            Node::RunCondition(instance, round) => {
                self.after_run_condition(instance, round, answer)
            }
            Node::SplitCondition(instance, round) if answer => self.split(instance, round),
            Node::SplitCondition(instance, round) => self.ready.push(Node::Module(instance, round)),
            Node::Module(instance, round) => self.after_round(instance, round),
            Node::EndOfLoop(instance, _) => self.events.push_back(Event::Ended(instance, Ok(()))),
            Node::EndOfScope(scope) => self.conclude(scope, Ok(())),
            Node::Goal => {}
        }
        self.take_events();
    }

    fn take_events(&mut self) {
        while let Some(event) = self.events.pop_front().filter(|_| self.fault.is_none()) {
            match event {
                Event::Ready(instance) => {
                    self.begin(instance, u32::from(self.operation(instance).repeats))
                }
                Event::Ended(instance, result) => self.end(instance, result),
                Event::Changed(scope) => self.go_on(scope),
            }
        }
    }

    /// Nothing more becomes ready but the goal, which says why.
    fn give_up(&mut self, fault: String) {
        self.fault = Some(fault);
        self.ready = vec![Node::Goal];
    }

    fn model(&self) -> &'a Model {
        self.planner.model
    }

    fn operation(&self, instance: Instance) -> &'a Operation {
        &self.model().operations[self.scopes[instance.scope].steps[instance.step].operation]
    }
}
