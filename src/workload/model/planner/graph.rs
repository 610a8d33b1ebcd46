//! Operations as edges from some parameters to others. Nothing here recurses.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

/// Says which operations may be used.
pub type Allowed<'a> = &'a dyn Fn(usize) -> bool;

pub struct Graph {
    /// For each operation, its inputs and its outputs.
    pub(super) sides: Vec<[Vec<usize>; 2]>,
    /// For each parameter, the operations that read it, and those that write it.
    users: Vec<[Vec<usize>; 2]>,
}

/// The cheapest way found to each parameter.
pub(super) struct Ways {
    pub costs: Vec<Option<u128>>,
    /// `None` for one that is given.
    pub makers: Vec<Option<usize>>,
    /// The operations that can run, each after the makers of its inputs.
    pub order: Vec<usize>,
}

impl Graph {
    pub fn new(parameters: usize, sides: Vec<[Vec<usize>; 2]>) -> Self {
        let mut users = vec![[Vec::new(), Vec::new()]; parameters];
        for (operation, sides) in sides.iter().enumerate() {
            for (side, parameters) in sides.iter().enumerate() {
                parameters.iter().for_each(|parameter| users[*parameter][side].push(operation));
            }
        }
        Self { sides, users }
    }

    /// About the number of steps in one pass.
    pub(super) fn size(&self) -> usize {
        self.users.len() + self.sides.iter().flatten().map(Vec::len).sum::<usize>()
    }

    pub fn known_from(&self, given: &[usize], allowed: Allowed) -> Vec<bool> {
        self.ways(given, allowed, &|_| 0, u128::max).costs.iter().map(Option::is_some).collect()
    }

    /// The operations from whose outputs something `wanted` could come.
    pub fn leading_to(&self, wanted: &[usize]) -> HashSet<usize> {
        let (mut operations, mut open) = (HashSet::new(), wanted.to_vec());
        let mut seen = vec![false; self.users.len()];
        while let Some(parameter) = open.pop() {
            if !std::mem::replace(&mut seen[parameter], true) {
                let makers = self.users[parameter][1].iter();
                let new = makers.filter(|maker| operations.insert(**maker));
                open.extend(new.flat_map(|maker| &self.sides[*maker][0]));
            }
        }
        operations
    }

    /// An operation on the way to `wanted` and its input, as far back as what is missing goes.
    pub fn missing_for(&self, wanted: usize, known: &[bool]) -> Option<(usize, usize)> {
        let (mut seen, mut missing, mut cause) = (known.to_vec(), wanted, None);
        loop {
            seen[missing] = true;
            let needs = |operation: &usize| {
                Some((*operation, *self.sides[*operation][0].iter().find(|input| !seen[**input])?))
            };
            match self.users[missing][1].iter().find_map(needs) {
                Some(next) => (missing, cause) = (next.1, Some(next)),
                None => return cause,
            }
        }
    }

    /// Knuth's form of Dijkstra's search. `combine` makes one cost of those of an operation's inputs.
    pub(super) fn ways(
        &self,
        given: &[usize],
        allowed: Allowed,
        cost: &dyn Fn(usize) -> u128,
        combine: fn(u128, u128) -> u128,
    ) -> Ways {
        let mut ways = Ways {
            costs: vec![None; self.users.len()],
            makers: vec![None; self.users.len()],
            order: Vec::new(),
        };
        let mut waiting = Vec::from_iter(self.sides.iter().map(|[inputs, _]| (inputs.len(), 0)));
        let mut ready =
            Vec::from_iter((0..self.sides.len()).filter(|operation| waiting[*operation].0 == 0));
        let mut open =
            BinaryHeap::from_iter(given.iter().map(|parameter| Reverse((0, None, *parameter))));
        loop {
            for operation in ready.drain(..).filter(|operation| allowed(*operation)) {
                ways.order.push(operation);
                let total = cost(operation).saturating_add(waiting[operation].1);
                let unknown =
                    self.sides[operation][1].iter().filter(|output| ways.costs[**output].is_none());
                open.extend(unknown.map(|output| Reverse((total, Some(operation), *output))));
            }
            let Some(Reverse((total, maker, parameter))) = open.pop() else { return ways };
            if ways.costs[parameter].is_none() {
                (ways.costs[parameter], ways.makers[parameter]) = (Some(total), maker);
                for &reader in &self.users[parameter][0] {
                    waiting[reader] = (waiting[reader].0 - 1, combine(waiting[reader].1, total));
                    ready.extend((waiting[reader].0 == 0).then_some(reader));
                }
            }
        }
    }

    /// The members of a plan that are the only source, within it, of something that it surely needs.
    pub(super) fn surely_needed(
        &self,
        given: &[usize],
        wanted: &[usize],
        members: &[bool],
    ) -> Vec<bool> {
        let (mut needed, mut seen, mut open) =
            (vec![false; self.sides.len()], vec![false; self.users.len()], wanted.to_vec());
        given.iter().for_each(|parameter| seen[*parameter] = true);
        while let Some(parameter) = open.pop() {
            let mut makers = self.users[parameter][1].iter().filter(|maker| members[**maker]);
            if !std::mem::replace(&mut seen[parameter], true)
                && let (Some(&maker), None) = (makers.next(), makers.next())
                && !std::mem::replace(&mut needed[maker], true)
            {
                open.extend(&self.sides[maker][0]);
            }
        }
        needed
    }
}
