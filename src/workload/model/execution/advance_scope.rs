//! Moves a scope on: it begins steps, plans anew when one declines, and ends.
//!
//! A plan goes on wherever it does not depend on a step that may decline, or has. A new plan is
//! made only once all such steps have decided, so it never depends on which decided first.

use std::collections::HashSet;

use super::scope::{Replacement, Scope};
use super::{Execution, Instance, Transition, WorkItem};

impl Execution<'_> {
    pub(super) fn advance_scope(&mut self, number: usize) {
        if self.scopes[number].is_closing {
            return;
        }
        self.adopt_confirmed(number);
        self.begin_steps(number);
        let scope = &self.scopes[number];
        if scope.undecided.is_empty() && !scope.tentative.is_empty() {
            self.ban_declined(number);
            self.begin_steps(number);
        }

        let (model, scope) = (self.model(), &mut self.scopes[number]);
        if scope.unfinished > 0 {
            return;
        }
        scope.is_closing = true;
        let scope = &self.scopes[number];
        let mut wanted = scope.targets.iter().map(|(wanted, _)| *wanted);
        if let Some(missing) = wanted.find(|it| !scope.values.contains_key(it)) {
            let name = &model.parameters[missing].name;
            let why = scope.first_decline.as_deref().unwrap_or("no operation is left to make it");
            self.conclude(number, Err(format!("{name} cannot be reached: {why}")));
        } else if scope.misplaced(model).is_empty() {
            self.conclude(number, Ok(()));
        } else {
            self.ready.push(WorkItem::EndOfScope(number));
        }
    }

    /// Makes values of the outputs of the tentative steps that can no longer decline.
    fn adopt_confirmed(&mut self, number: usize) {
        let (model, scope) = (self.model(), &mut self.scopes[number]);
        for step in std::mem::take(&mut scope.tentative) {
            if scope.undecided.contains(&step) || scope.steps[step].declined.is_some() {
                scope.tentative.push(step);
            } else {
                scope.adopt(&model.operations[scope.steps[step].operation], step);
            }
        }
    }

    /// Bans the operations that have declined, and plans the rest of the scope without them.
    fn ban_declined(&mut self, number: usize) {
        let scope = &mut self.scopes[number];
        scope.tentative.sort_by_key(|step| scope.steps[*step].operation);
        for step in scope.tentative.drain(..).map(|step| &scope.steps[step]) {
            scope.banned.push(step.operation);
            scope.first_decline = scope.first_decline.take().or(step.declined.clone());
        }
        if scope.listed.is_none() || scope.element_of.is_some() {
            self.scopes[number].to_do = self.plan_for_rest(&self.scopes[number]);
        }
    }

    /// Returns the best plan from the scope's values to its targets, or an empty one if none
    /// exists.
    pub(super) fn plan_for_rest(&self, scope: &Scope) -> Vec<usize> {
        let known = Vec::from_iter(scope.values.keys().copied());
        let wanted = Vec::from_iter(scope.targets.iter().map(|(wanted, _)| *wanted));
        let allowed = |operation| scope.allows(self.model(), operation);
        self.planner.search(&known, &wanted, &allowed, 1).plans.concat()
    }

    /// Makes a step of each planned operation that need not wait for a tentative step. Drops those
    /// that have lost an input, or whose outputs another branch has made.
    fn begin_steps(&mut self, number: usize) {
        let (model, scope) = (self.model(), &mut self.scopes[number]);
        // The parameters that an earlier operation has yet to write, and has yet to read.
        let (mut unwritten, mut unread) = (HashSet::new(), HashSet::new());
        for step in scope.tentative.iter().filter(|_| !scope.to_do.is_empty()) {
            unwritten.extend(model.operations[scope.steps[*step].operation].output_parameters());
        }
        for operation in std::mem::take(&mut scope.to_do) {
            let (it, scope) = (&model.operations[operation], &mut self.scopes[number]);
            let (inputs, outputs) = (|| it.input_parameters(), || it.output_parameters());
            if inputs().chain(outputs()).any(|it| unwritten.contains(&it))
                || outputs().any(|it| unread.contains(&it))
            {
                unwritten.extend(outputs());
                unread.extend(inputs());
                scope.to_do.push(operation);
                continue;
            }
            // Once a condition has held, an operation with the same outputs is the branch not taken.
            let is_conditional =
                |step: usize| model.operations[scope.steps[step].operation].may_decline();
            let is_made_by_other_branch = |output: usize| {
                let step = scope.values.get(&output).and_then(|value| value.step);
                !it.reads(output) && step.is_some_and(is_conditional)
            };
            if !inputs().all(|input| scope.values.contains_key(&input))
                || (!it.outputs.is_empty() && outputs().all(is_made_by_other_branch))
            {
                continue;
            }
            let may_decline = self.may_decline(operation);
            let scope = &mut self.scopes[number];
            let step = scope.add_step(model, operation);
            if may_decline {
                scope.tentative.push(step);
                scope.undecided.insert(step);
                unwritten.extend(outputs());
            } else {
                scope.adopt(it, step);
            }
            let ready = (0..).zip(&scope.steps[step].waiting).filter(|(_, reads)| **reads == 0);
            let instances = ready.map(|(element, _)| Instance { scope: number, step, element });
            self.transitions.extend(instances.map(Transition::Ready));
        }
    }

    /// Ends a scope, and passes its result to the instance that it stands in for.
    pub(super) fn conclude(&mut self, number: usize, result: Result<(), String>) {
        let Some((instance, replacement)) = self.scopes[number].parent.take() else {
            return match result {
                Ok(()) => self.ready.extend(self.has_final_check.then_some(WorkItem::FinalCheck)),
                Err(why) => self.give_up(why),
            };
        };
        // There may be millions of splits, so the memory of each is freed.
        self.scopes[number] = Scope { is_closing: true, ..Scope::default() };
        match (replacement, result) {
            (Replacement::Split(iteration), Ok(())) => self.after_iteration(instance, iteration),
            (Replacement::Split(_), Err(why)) => self.decline(instance, why),
            (Replacement::Detour(why), result) => {
                self.transitions.push_back(Transition::Ended(instance, result.or(Err(why))))
            }
        }
    }
}
