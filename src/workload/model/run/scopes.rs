//! The life of one scope: it takes steps up, plans anew when one declines, and ends.
//!
//! A plan goes on wherever it does not hang on a step that may decline, or has. A new one is made
//! only when all such have decided, so it never depends on which decided first.

use std::collections::HashSet;

use super::scope::Scope;
use super::{Event, Instance, Node, Replacement, Run};
use crate::workload::model::Argument;

impl Run<'_> {
    pub(super) fn go_on(&mut self, number: usize) {
        if self.scopes[number].is_closing {
            return;
        }
        self.adopt_confirmed(number);
        self.take_up(number);
        let scope = &self.scopes[number];
        if scope.undecided.is_empty() && !scope.tentative.is_empty() {
            self.ban_declined(number);
            self.take_up(number);
        }

        let (model, scope) = (self.model(), &mut self.scopes[number]);
        if scope.unfinished > 0 {
            return;
        }
        scope.is_closing = true;
        let scope = &self.scopes[number];
        let mut wanted = scope.targets.iter().map(|(it, _)| *it);
        if let Some(missing) = wanted.find(|it| !scope.values.contains_key(it)) {
            let why = scope.excuse.as_deref().unwrap_or("no operation is left to make it");
            let fault = format!("{} cannot be reached: {why}", model.parameters[missing].name);
            self.conclude(number, Err(fault));
        } else if scope.misplaced(model).is_empty() {
            self.conclude(number, Ok(()));
        } else {
            self.ready.push(Node::EndOfScope(number));
        }
    }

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

    fn ban_declined(&mut self, number: usize) {
        let scope = &mut self.scopes[number];
        scope.tentative.sort_by_key(|step| scope.steps[*step].operation);
        for step in scope.tentative.drain(..).map(|step| &scope.steps[step]) {
            scope.banned.push(step.operation);
            scope.excuse = scope.excuse.take().or(step.declined.clone());
        }
        if scope.listed.is_none() || scope.element_of.is_some() {
            self.scopes[number].to_do = self.plan_for_rest(&self.scopes[number]).into();
        }
    }

    /// Empty if there is none.
    pub(super) fn plan_for_rest(&self, scope: &Scope) -> Vec<usize> {
        let known = Vec::from_iter(scope.values.keys().copied());
        let wanted = Vec::from_iter(scope.targets.iter().map(|(wanted, _)| *wanted));
        let is_allowed = |operation| scope.allows(self.model(), operation);
        self.planner.search(&known, &wanted, &is_allowed, 1).plans.concat()
    }

    fn take_up(&mut self, number: usize) {
        let (model, scope) = (self.model(), &mut self.scopes[number]);
        let parameters =
            |arguments: &[Argument]| Vec::from_iter(arguments.iter().map(|it| it.parameter));
        // What an earlier operation has yet to write, and what one has yet to read.
        let (mut unwritten, mut unread) = (HashSet::new(), HashSet::new());
        for step in scope.tentative.iter().filter(|_| !scope.to_do.is_empty()) {
            unwritten.extend(parameters(&model.operations[scope.steps[*step].operation].outputs));
        }
        for operation in std::mem::take(&mut scope.to_do) {
            let (it, scope) = (&model.operations[operation], &mut self.scopes[number]);
            let (inputs, outputs) = (parameters(&it.inputs), parameters(&it.outputs));
            if inputs.iter().chain(&outputs).any(|it| unwritten.contains(it))
                || outputs.iter().any(|it| unread.contains(it))
            {
                unwritten.extend(outputs);
                unread.extend(inputs);
                scope.to_do.push_back(operation);
                continue;
            }
            // After a condition that held, an operation with the same outputs is its other branch.
            let is_by_condition = |output: &usize| {
                let step = scope.values.get(output).and_then(|value| value.step);
                !it.reads(*output)
                    && step.is_some_and(|step| {
                        model.operations[scope.steps[step].operation].may_decline()
                    })
            };
            if !inputs.iter().all(|input| scope.values.contains_key(input))
                || (!outputs.is_empty() && outputs.iter().all(is_by_condition))
            {
                continue;
            }
            let may_decline = self.may_decline(operation);
            let scope = &mut self.scopes[number];
            let step = scope.add_step(model, operation);
            if may_decline {
                scope.tentative.push(step);
                scope.undecided.insert(step);
                unwritten.extend(outputs);
            } else {
                scope.adopt(it, step);
            }
            let ready = (0..).zip(&scope.steps[step].waiting).filter(|(_, reads)| **reads == 0);
            self.events.extend(
                ready.map(|(element, _)| Event::Ready(Instance { scope: number, step, element })),
            );
        }
    }

    pub(super) fn conclude(&mut self, number: usize, result: Result<(), String>) {
        let Some(instance) = self.scopes[number].parent else {
            return match result {
                Ok(()) => self.ready.extend(self.has_goal.then_some(Node::Goal)),
                Err(why) => self.give_up(why),
            };
        };
        // A run may have millions of splits, and needs no more of this one.
        self.scopes[number] = Scope { is_closing: true, ..Scope::default() };
        match (self.replaced.remove(&instance), result) {
            (Some(Replacement::Split { round }), Ok(())) => self.after_round(instance, round),
            (Some(Replacement::Split { .. }), Err(why)) => self.decline(instance, why),
            (Some(Replacement::Detour(why)), result) => {
                self.events.push_back(Event::Ended(instance, result.or(Err(why))))
            }
            (None, _) => {}
        }
    }
}
