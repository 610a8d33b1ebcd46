//! Chooses a plan: the operations that make a task's wanted parameters from its given ones.
//!
//! A *step* is an operation in a plan. `graph` answers what can be made from what, and `search`
//! looks for the cheapest plans. This file gives each operation its cost.

mod graph;
mod search;

use std::time::Duration;

pub use self::graph::{Allowed, Graph, Sides};
use self::search::Search;
pub use self::search::SearchResult;
use super::{Model, ModelTask};
use crate::state::{Criterion, Measured};

/// The most plans that are listed, and that one can be picked from.
pub const MOST_PLANS: usize = 100;
/// The time of an instance whose module has neither run nor been given a walltime.
const ASSUMED_TIME: Duration = Duration::from_secs(3600);

pub struct Planner<'a> {
    pub model: &'a Model,
    measured: &'a Measured,
    pub graph: Graph,
    costs: Vec<u128>,
}

impl<'a> Planner<'a> {
    pub fn new(model: &'a Model, by: Criterion, measured: &'a Measured) -> Self {
        let sides = model.operations.iter().map(|it| Sides {
            inputs: it.input_parameters().collect(),
            outputs: it.output_parameters().collect(),
        });
        let graph = Graph::new(model.parameters.len(), sides.collect());
        let mut this = Self { model, measured, graph, costs: Vec::new() };
        // The criterion fills the high bits of a cost, and the other criterion breaks ties.
        let cost = |operation| match (by, this.time(operation).0.as_millis()) {
            (Criterion::Time, millis) => (millis << 24) + 1,
            (Criterion::Steps, millis) => (1 << 96) + millis,
        };
        this.costs = (0..model.operations.len()).map(cost).collect();
        this
    }

    /// Returns the total time of an operation's instances, and a word for where the figure comes
    /// from.
    pub fn time(&self, operation: usize) -> (Duration, &'static str) {
        let operation = &self.model.operations[operation];
        let measured = self.measured.get(&operation.name).map(|time| (*time, "measured"));
        let module = &self.model.modules[operation.module];
        let stated = module.own.time.map(|time| (time, "time"));
        let stated = stated.or(module.walltime.map(|time| (time, "walltime")));
        let (each, source) = measured.or(stated).unwrap_or((ASSUMED_TIME, "assumed"));
        (each * operation.fan_out.unwrap_or(1), source)
    }

    pub fn total_time(&self, plan: &[usize]) -> Duration {
        plan.iter().fold(Duration::ZERO, |sum, step| sum.saturating_add(self.time(*step).0))
    }

    /// Returns up to `most` plans. A task that lists its operations has just that one plan.
    pub fn plans_for(&self, task: &ModelTask, most: usize) -> SearchResult {
        if let Some(operations) = &task.operations {
            return SearchResult {
                plans: vec![operations.clone()],
                is_optimal: true,
                is_exact: true,
            };
        }
        let mut found = self.search(&task.given, &task.wanted, &|_| true, most);
        // A task that wants a given parameter wants it improved, which only a loop on it can do.
        let is_given = self.graph.known_from(&task.given, &|_| false);
        let loops = Vec::from_iter((0..self.model.operations.len()).filter(|at| {
            let operation = &self.model.operations[*at];
            operation.only_refines()
                && operation.input_parameters().all(|input| is_given[input])
                && operation.output_parameters().any(|output| task.wanted.contains(&output))
        }));
        found.plans.iter_mut().for_each(|plan| drop(plan.splice(..0, loops.clone())));
        found
    }

    /// Returns up to `most` plans that lead from `given` to `wanted` by the allowed operations.
    pub fn search(
        &self,
        given: &[usize],
        wanted: &[usize],
        allowed: Allowed,
        most: usize,
    ) -> SearchResult {
        Search { graph: &self.graph, given, wanted, allowed, costs: &self.costs }.best(most)
    }
}
