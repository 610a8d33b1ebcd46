//! The model as a graph, in which each operation leads from its input parameters to its outputs.
//!
//! Nothing here recurses, so a chain of operations can be of any length.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

/// Says which operations may be used.
pub type Allowed<'a> = &'a dyn Fn(usize) -> bool;

/// The parameters that an operation reads and writes.
#[derive(Clone)]
pub struct Sides {
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

pub struct Graph {
    /// The sides of each operation.
    pub(super) sides: Vec<Sides>,
    /// For each parameter, the operations that read it.
    readers: Vec<Vec<usize>>,
    /// For each parameter, the operations that write it.
    writers: Vec<Vec<usize>>,
}

/// The cheapest way found to each parameter.
pub(super) struct CheapestWays {
    /// The cost of each parameter, or `None` if it cannot be made.
    pub costs: Vec<Option<u128>>,
    /// The operation that makes each parameter. A given parameter has none.
    pub makers: Vec<Option<usize>>,
    /// The operations that can run, each after the makers of its inputs.
    pub order: Vec<usize>,
}

impl Graph {
    pub fn new(parameters: usize, sides: Vec<Sides>) -> Self {
        let (mut readers, mut writers) =
            (vec![Vec::new(); parameters], vec![Vec::new(); parameters]);
        for (operation, Sides { inputs, outputs }) in sides.iter().enumerate() {
            inputs.iter().for_each(|input| readers[*input].push(operation));
            outputs.iter().for_each(|output| writers[*output].push(operation));
        }
        Self { sides, readers, writers }
    }

    /// Returns roughly how much work one pass over the graph is.
    pub(super) fn size(&self) -> usize {
        self.readers.len() + self.readers.iter().chain(&self.writers).map(Vec::len).sum::<usize>()
    }

    /// Returns, for each parameter, whether it is given or the allowed operations can make it.
    pub fn known_from(&self, given: &[usize], allowed: Allowed) -> Vec<bool> {
        self.ways(given, allowed, &|_| 0, u128::max).costs.iter().map(Option::is_some).collect()
    }

    /// Returns the operations whose outputs could lead to a wanted parameter.
    pub fn leading_to(&self, wanted: &[usize]) -> HashSet<usize> {
        let (mut operations, mut queue) = (HashSet::new(), wanted.to_vec());
        let mut seen = vec![false; self.readers.len()];
        while let Some(parameter) = queue.pop() {
            if !std::mem::replace(&mut seen[parameter], true) {
                let makers = self.writers[parameter].iter();
                let new = makers.filter(|maker| operations.insert(**maker));
                queue.extend(new.flat_map(|maker| &self.sides[*maker].inputs));
            }
        }
        operations
    }

    /// Explains why `wanted` cannot be made. Follows missing inputs back as far as they go, and
    /// returns the last operation on that path with the input that it lacks.
    pub fn missing_for(&self, wanted: usize, known: &[bool]) -> Option<(usize, usize)> {
        let (mut seen, mut missing, mut cause) = (known.to_vec(), wanted, None);
        loop {
            seen[missing] = true;
            let needs = |operation: &usize| {
                Some((
                    *operation,
                    *self.sides[*operation].inputs.iter().find(|input| !seen[**input])?,
                ))
            };
            match self.writers[missing].iter().find_map(needs) {
                Some(next) => (missing, cause) = (next.1, Some(next)),
                None => return cause,
            }
        }
    }

    /// Finds the cheapest way to each parameter, by Knuth's form of Dijkstra's search. `combine`
    /// merges the costs of an operation's inputs into one.
    pub(super) fn ways(
        &self,
        given: &[usize],
        allowed: Allowed,
        cost: &dyn Fn(usize) -> u128,
        combine: fn(u128, u128) -> u128,
    ) -> CheapestWays {
        let (costs, makers) = (vec![None; self.readers.len()], vec![None; self.readers.len()]);
        let mut ways = CheapestWays { costs, makers, order: Vec::new() };
        // For each operation, how many inputs are still unknown, and the cost of the known ones.
        let mut waiting = Vec::from_iter(self.sides.iter().map(|it| (it.inputs.len(), 0)));
        let mut ready =
            Vec::from_iter((0..self.sides.len()).filter(|operation| waiting[*operation].0 == 0));
        let mut queue =
            BinaryHeap::from_iter(given.iter().map(|parameter| Reverse((0, None, *parameter))));
        loop {
            for operation in ready.drain(..).filter(|operation| allowed(*operation)) {
                ways.order.push(operation);
                let total = cost(operation).saturating_add(waiting[operation].1);
                let outputs = self.sides[operation].outputs.iter();
                let unknown = outputs.filter(|output| ways.costs[**output].is_none());
                queue.extend(unknown.map(|output| Reverse((total, Some(operation), *output))));
            }
            let Some(Reverse((total, maker, parameter))) = queue.pop() else { return ways };
            if ways.costs[parameter].is_none() {
                (ways.costs[parameter], ways.makers[parameter]) = (Some(total), maker);
                for &reader in &self.readers[parameter] {
                    waiting[reader] = (waiting[reader].0 - 1, combine(waiting[reader].1, total));
                    ready.extend((waiting[reader].0 == 0).then_some(reader));
                }
            }
        }
    }

    /// Returns, for each operation, whether the plan `members` certainly cannot do without it: it
    /// is the plan's only maker of a wanted parameter, or of an input of another such operation.
    pub(super) fn surely_needed(
        &self,
        given: &[usize],
        wanted: &[usize],
        members: &[bool],
    ) -> Vec<bool> {
        let mut needed = vec![false; self.sides.len()];
        let (mut seen, mut queue) = (vec![false; self.readers.len()], wanted.to_vec());
        given.iter().for_each(|parameter| seen[*parameter] = true);
        while let Some(parameter) = queue.pop() {
            let mut makers = self.writers[parameter].iter().filter(|maker| members[**maker]);
            if !std::mem::replace(&mut seen[parameter], true)
                && let (Some(&maker), None) = (makers.next(), makers.next())
                && !std::mem::replace(&mut needed[maker], true)
            {
                queue.extend(&self.sides[maker].inputs);
            }
        }
        needed
    }
}
