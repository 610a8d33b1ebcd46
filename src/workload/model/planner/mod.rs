//! Chooses the operations that get a task what it wants.

mod graph;
mod search;

use std::time::Duration;

pub use self::graph::{Allowed, Graph};
pub use self::search::Found;
use self::search::Search;
use super::{Argument, Model, Task};
use crate::state::goal::{Criterion, Measured};

/// The most plans that are listed, and that one can be picked from.
pub const MOST_PLANS: usize = 100;
/// For a module that has neither run nor been given a walltime.
const ASSUMED_TIME: Duration = Duration::from_secs(3600);

pub struct Planner<'a> {
    pub model: &'a Model,
    measured: &'a Measured,
    pub graph: Graph,
    costs: Vec<u128>,
}

impl<'a> Planner<'a> {
    pub fn new(model: &'a Model, by: Criterion, measured: &'a Measured) -> Self {
        let side =
            |arguments: &[Argument]| arguments.iter().map(|argument| argument.parameter).collect();
        let sides = model
            .operations
            .iter()
            .map(|operation| [side(&operation.inputs), side(&operation.outputs)]);
        let mut this = Self {
            model,
            measured,
            graph: Graph::new(model.parameters.len(), sides.collect()),
            costs: Vec::new(),
        };
        // The other criterion breaks ties.
        let cost = |operation| match (by, this.time(operation).0.as_millis()) {
            (Criterion::Time, millis) => (millis << 24) + 1,
            (Criterion::Steps, millis) => (1 << 96) + millis,
        };
        this.costs = (0..model.operations.len()).map(cost).collect();
        this
    }

    /// That of all of an operation's instances, and where it comes from.
    pub fn time(&self, operation: usize) -> (Duration, &'static str) {
        let operation = &self.model.operations[operation];
        let measured = self.measured.get(&operation.name).map(|time| (*time, "measured"));
        let stated = self.model.modules[operation.module].walltime.map(|time| (time, "walltime"));
        let (each, source) = measured.or(stated).unwrap_or((ASSUMED_TIME, "assumed"));
        (each * operation.fan_out.unwrap_or(1), source)
    }

    pub fn total_time(&self, plan: &[usize]) -> Duration {
        plan.iter().fold(Duration::ZERO, |sum, step| sum.saturating_add(self.time(*step).0))
    }

    /// Up to `most` plans. A procedural task has just its own.
    pub fn plans_for(&self, task: &Task, most: usize) -> Found {
        if let Some(operations) = &task.operations {
            return Found { plans: vec![operations.clone()], is_optimal: true, is_exact: true };
        }
        let mut found = self.search(&task.given, &task.wanted, &|_| true, most);
        // To want what is given is to want it improved, which only a loop on it can do.
        let (known, operations) =
            (self.graph.known_from(&task.given, &|_| false), &self.model.operations);
        let loops = Vec::from_iter((0..operations.len()).filter(|at| {
            let operation = &operations[*at];
            operation.only_refines()
                && operation.inputs.iter().all(|input| known[input.parameter])
                && operation.outputs.iter().any(|output| task.wanted.contains(&output.parameter))
        }));
        found.plans.iter_mut().for_each(|plan| drop(plan.splice(..0, loops.clone())));
        found
    }

    pub fn search(
        &self,
        given: &[usize],
        wanted: &[usize],
        allowed: Allowed,
        most: usize,
    ) -> Found {
        Search { graph: &self.graph, given, wanted, allowed, costs: &self.costs }.best(most)
    }
}
