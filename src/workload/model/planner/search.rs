//! Finds the cheapest plans that have no needless step. That is NP-hard, so the search has a budget.
//!
//! A quick method gives one plan. Any other must lack one of its steps, so the rest divide by the
//! first step that they lack, and each part is searched in the same way (Lawler's method).

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use super::graph::{Allowed, Graph};

/// In steps over the graph, rather than in time, so that a model always gets the same plan.
const BUDGET: usize = 12_000_000;

pub struct Found {
    /// The cheapest first, each in an order in which it can run.
    pub plans: Vec<Vec<usize>>,
    /// Whether no plan is cheaper than the first.
    pub is_optimal: bool,
    /// Whether the search ran to its end.
    pub is_exact: bool,
}

pub struct Search<'a> {
    pub graph: &'a Graph,
    pub given: &'a [usize],
    pub wanted: &'a [usize],
    pub allowed: Allowed<'a>,
    /// Of each operation. None is zero.
    pub costs: &'a [u128],
}

/// The plans that lack `steps[lacking]`, have the steps before it, and are within the parent.
struct Part {
    parent: Option<Rc<Part>>,
    steps: Rc<Vec<usize>>,
    lacking: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Free,
    Banned,
    Required,
}

impl Search<'_> {
    pub fn best(&self, most: usize) -> Found {
        let (mut plans, mut parts, mut open) =
            (BTreeMap::new(), vec![None], BinaryHeap::from([Reverse((0, 0))]));
        let (mut passes, budget, mut least) = (0, (BUDGET / self.graph.size().max(1)).max(8), None);
        while passes < budget
            && let Some(Reverse((promise, at))) = open.pop()
        {
            let part: Option<Rc<Part>> = parts[at].take();
            let mut add = |promise, part: Part| {
                open.push(Reverse((promise, parts.len())));
                parts.push(Some(Rc::new(part)));
            };
            if let Some(part) = part.as_ref().filter(|part| part.lacking + 1 < part.steps.len()) {
                add(
                    promise,
                    Part {
                        parent: part.parent.clone(),
                        steps: part.steps.clone(),
                        lacking: part.lacking + 1,
                    },
                );
            }
            let uses = self.uses_in(part.as_deref());
            passes += 1;
            let Some(bound) = self.lower_bound(&uses) else { continue };
            least.get_or_insert(bound);
            if plans.len() == most
                && plans.last_key_value().is_some_and(|((worst, _), _)| bound >= *worst)
            {
                continue;
            }
            let plan = self.quick_plan(&uses, &mut passes);
            let (cost, steps) = (
                self.cost(&plan),
                Vec::from_iter(plan.iter().copied().filter(|step| uses[*step] == Use::Free)),
            );
            if !steps.is_empty() {
                add(cost, Part { parent: part, steps: Rc::new(steps), lacking: 0 });
            }
            let mut members = plan.clone();
            members.sort_unstable();
            plans.entry((cost, members)).or_insert(plan);
            if plans.len() > most {
                plans.pop_last();
            }
        }
        let (is_exact, cheapest) = (open.is_empty(), plans.keys().next().map(|(cost, _)| *cost));
        Found {
            plans: plans.into_values().collect(),
            is_optimal: is_exact || cheapest == least,
            is_exact,
        }
    }

    fn cost(&self, plan: &[usize]) -> u128 {
        plan.iter().map(|step| self.costs[*step]).sum()
    }

    fn uses_in(&self, part: Option<&Part>) -> Vec<Use> {
        let mut uses = Vec::from_iter(
            (0..self.costs.len())
                .map(|it| if (self.allowed)(it) { Use::Free } else { Use::Banned }),
        );
        for part in std::iter::successors(part, |part| part.parent.as_deref()) {
            part.steps[..part.lacking].iter().for_each(|step| uses[*step] = Use::Required);
            uses[part.steps[part.lacking]] = Use::Banned;
        }
        uses
    }

    /// What is required, and the dearest chain of other steps. `None` if there is no such plan.
    fn lower_bound(&self, uses: &[Use]) -> Option<u128> {
        let cost = |step: usize| if uses[step] == Use::Required { 0 } else { self.costs[step] };
        let ways = self.graph.ways(self.given, &|step| uses[step] != Use::Banned, &cost, u128::max);
        let required =
            Vec::from_iter(ways.order.into_iter().filter(|step| uses[*step] == Use::Required));
        let chain =
            self.wanted.iter().try_fold(0, |most, wanted| Some(ways.costs[*wanted]?.max(most)))?;
        (required.len() == uses.iter().filter(|it| **it == Use::Required).count())
            .then(|| self.cost(&required) + chain)
    }

    /// Takes the cheapest way to each parameter, as if none shared a step, and drops what is needless.
    fn quick_plan(&self, uses: &[Use], passes: &mut usize) -> Vec<usize> {
        let cost = |step: usize| if uses[step] == Use::Required { 0 } else { self.costs[step] };
        let ways = self.graph.ways(
            self.given,
            &|step| uses[step] != Use::Banned,
            &cost,
            u128::saturating_add,
        );
        let (mut members, mut open) = (vec![false; uses.len()], self.wanted.to_vec());
        while let Some(parameter) = open.pop() {
            if let Some(maker) = ways.makers[parameter].filter(|maker| !members[*maker]) {
                members[maker] = true;
                open.extend(&self.graph.sides[maker][0]);
            }
        }
        let needed = self.graph.surely_needed(self.given, self.wanted, &members);
        let mut doubtful =
            Vec::from_iter((0..uses.len()).filter(|step| members[*step] && !needed[*step]));
        doubtful.sort_by_key(|step| Reverse(cost(*step)));
        *passes += 3 + doubtful.len();
        for step in doubtful {
            let known = self.graph.known_from(self.given, &|other| members[other] && other != step);
            members[step] = !self.wanted.iter().all(|wanted| known[*wanted]);
        }
        self.graph.ways(self.given, &|step| members[step], &|_| 1, u128::max).order
    }
}
