//! Finds the cheapest plans that have no needless step. That is NP-hard, so the search has a budget.
//!
//! A quick method gives one plan. Any other plan must lack one of its steps, so the others are
//! grouped by the first step that they lack. Each group is a subproblem, which is searched in the
//! same way (Lawler's method).

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use super::graph::{Allowed, CheapestWays, Graph};

/// The work that a search may do. It is counted in edges and parameters visited, not in time, so
/// that a model always gets the same plan.
const BUDGET: usize = 12_000_000;

pub struct SearchResult {
    /// The plans, cheapest first. Each lists its operations in an order in which they can run.
    pub plans: Vec<Vec<usize>>,
    /// Whether no plan is cheaper than the first.
    pub is_optimal: bool,
    /// Whether the search ended within its budget, so that it has missed no plan.
    pub is_exact: bool,
}

pub struct Search<'a> {
    pub graph: &'a Graph,
    pub given: &'a [usize],
    pub wanted: &'a [usize],
    pub allowed: Allowed<'a>,
    /// The cost of each operation, which is never zero.
    pub costs: &'a [u128],
}

/// The plans of `parent` that lack `steps[lacking]` and have all the steps before it.
#[derive(Clone)]
struct Subproblem {
    parent: Option<Rc<Subproblem>>,
    steps: Rc<Vec<usize>>,
    lacking: usize,
}

/// What a subproblem demands of one operation.
#[derive(Clone, Copy, PartialEq)]
enum Constraint {
    Free,
    Banned,
    Required,
}

impl Search<'_> {
    /// Returns up to `most` of the cheapest plans.
    pub fn best(&self, most: usize) -> SearchResult {
        // The whole problem is `None`. The queue holds estimates of cost, and indices of subproblems.
        let (mut subproblems, mut queue) = (vec![None], BinaryHeap::from([Reverse((0, 0))]));
        let (mut plans, mut lowest_bound) = (BTreeMap::new(), None);
        let (mut passes, budget) = (0, (BUDGET / self.graph.size().max(1)).max(8));
        while passes < budget
            && let Some(Reverse((estimate, at))) = queue.pop()
        {
            let subproblem: Option<Rc<Subproblem>> = subproblems[at].take();
            let mut add = |estimate, subproblem: Subproblem| {
                queue.push(Reverse((estimate, subproblems.len())));
                subproblems.push(Some(Rc::new(subproblem)));
            };
            // A subproblem enters the queue only when the sibling before it leaves.
            if let Some(it) = subproblem.as_deref().filter(|it| it.lacking + 1 < it.steps.len()) {
                add(estimate, Subproblem { lacking: it.lacking + 1, ..it.clone() });
            }
            let constraints = self.constraints_of(subproblem.as_deref());
            passes += 1;
            let Some(bound) = self.lower_bound(&constraints) else { continue };
            lowest_bound.get_or_insert(bound);
            if plans.len() == most
                && plans.last_key_value().is_some_and(|((worst, _), _)| bound >= *worst)
            {
                continue;
            }
            let plan = self.quick_plan(&constraints, &mut passes);
            let is_free = |step: &usize| constraints[*step] == Constraint::Free;
            let (cost, steps) =
                (self.cost(&plan), Vec::from_iter(plan.iter().copied().filter(is_free)));
            if !steps.is_empty() {
                add(cost, Subproblem { parent: subproblem, steps: Rc::new(steps), lacking: 0 });
            }
            let mut members = plan.clone();
            members.sort_unstable();
            plans.entry((cost, members)).or_insert(plan);
            if plans.len() > most {
                plans.pop_last();
            }
        }
        let (is_exact, cheapest) = (queue.is_empty(), plans.keys().next().map(|(cost, _)| *cost));
        let is_optimal = is_exact || cheapest == lowest_bound;
        SearchResult { plans: plans.into_values().collect(), is_optimal, is_exact }
    }

    fn cost(&self, plan: &[usize]) -> u128 {
        plan.iter().map(|step| self.costs[*step]).sum()
    }

    fn constraints_of(&self, subproblem: Option<&Subproblem>) -> Vec<Constraint> {
        let initial = |it| if (self.allowed)(it) { Constraint::Free } else { Constraint::Banned };
        let mut constraints = Vec::from_iter((0..self.costs.len()).map(initial));
        for it in std::iter::successors(subproblem, |it| it.parent.as_deref()) {
            it.steps[..it.lacking]
                .iter()
                .for_each(|step| constraints[*step] = Constraint::Required);
            constraints[it.steps[it.lacking]] = Constraint::Banned;
        }
        constraints
    }

    /// Returns what a step adds to a plan's cost. A required step has been paid for already.
    fn extra_cost(&self, step: usize, constraints: &[Constraint]) -> u128 {
        if constraints[step] == Constraint::Required { 0 } else { self.costs[step] }
    }

    fn ways(&self, constraints: &[Constraint], combine: fn(u128, u128) -> u128) -> CheapestWays {
        let allowed = |step: usize| constraints[step] != Constraint::Banned;
        self.graph.ways(self.given, &allowed, &|step| self.extra_cost(step, constraints), combine)
    }

    /// Returns a cost that no plan under `constraints` can beat: that of the required steps, plus
    /// the dearest chain of other steps. Returns `None` if there is no such plan.
    fn lower_bound(&self, constraints: &[Constraint]) -> Option<u128> {
        let ways = self.ways(constraints, u128::max);
        let is_required = |step: &usize| constraints[*step] == Constraint::Required;
        let required = Vec::from_iter(ways.order.into_iter().filter(is_required));
        let chain =
            self.wanted.iter().try_fold(0, |most, wanted| Some(ways.costs[*wanted]?.max(most)))?;
        let can_all_run = required.len() == (0..constraints.len()).filter(is_required).count();
        can_all_run.then(|| self.cost(&required) + chain)
    }

    /// Returns a good plan, which may not be the best. It takes the cheapest way to each parameter,
    /// as if no two shared a step, and then drops the needless steps.
    fn quick_plan(&self, constraints: &[Constraint], passes: &mut usize) -> Vec<usize> {
        let ways = self.ways(constraints, u128::saturating_add);
        let (mut members, mut open) = (vec![false; constraints.len()], self.wanted.to_vec());
        while let Some(parameter) = open.pop() {
            if let Some(maker) = ways.makers[parameter].filter(|maker| !members[*maker]) {
                members[maker] = true;
                open.extend(&self.graph.sides[maker].inputs);
            }
        }
        let needed = self.graph.surely_needed(self.given, self.wanted, &members);
        let mut droppable =
            Vec::from_iter((0..constraints.len()).filter(|step| members[*step] && !needed[*step]));
        droppable.sort_by_key(|step| Reverse(self.extra_cost(*step, constraints)));
        *passes += 3 + droppable.len();
        for step in droppable {
            let known = self.graph.known_from(self.given, &|other| members[other] && other != step);
            members[step] = !self.wanted.iter().all(|wanted| known[*wanted]);
        }
        self.graph.ways(self.given, &|step| members[step], &|_| 1, u128::max).order
    }
}
