//! The life of one scope: it takes steps up, plans anew when one declines, and ends.
//!
//! Steps go in waves. A wave stops short of whatever hangs on a step that may decline, and the
//! next begins when all such have decided. So a new plan never depends on which decided first.

use std::collections::HashSet;

use super::scope::Scope;
use super::{Event, Instance, Node, Replacement, Run};
use crate::model::Argument;

impl Run<'_> {
    pub(super) fn go_on(&mut self, number: usize) {
        let scope = &self.scopes[number];
        if scope.is_closing || !scope.undecided.is_empty() {
            return;
        }
        self.end_wave(number);
        self.begin_wave(number);

        let (model, scope) = (self.model(), &mut self.scopes[number]);
        if scope.unfinished > 0 {
            return;
        }
        scope.is_closing = true;
        let scope = &self.scopes[number];
        if let Some(missing) =
            scope.targets.iter().map(|(it, _)| *it).find(|it| !scope.values.contains_key(it))
        {
            let why = scope.excuse.as_deref().unwrap_or("no operation is left to make it");
            self.conclude(
                number,
                Err(format!("{} cannot be reached: {why}", model.parameters[missing].name)),
            );
        } else if scope.misplaced(model).is_empty() {
            self.conclude(number, Ok(()));
        } else {
            self.ready.push(Node::EndOfScope(number));
        }
    }

    fn end_wave(&mut self, number: usize) {
        let (model, scope) = (self.model(), &mut self.scopes[number]);
        let banned_before = scope.banned.len();
        for step in std::mem::take(&mut scope.tentative) {
            let operation = scope.steps[step].operation;
            match scope.steps[step].declined.clone() {
                None => scope.adopt(&model.operations[operation], step),
                Some(why) => {
                    scope.banned.push(operation);
                    scope.excuse.get_or_insert(why);
                }
            }
        }
        if scope.banned.len() > banned_before
            && (scope.listed.is_none() || scope.element_of.is_some())
        {
            self.scopes[number].to_do = self.plan_for_rest(&self.scopes[number]).into();
        }
    }

    /// Empty if there is none.
    pub(super) fn plan_for_rest(&self, scope: &Scope) -> Vec<usize> {
        let known = Vec::from_iter(scope.values.keys().copied());
        let wanted = Vec::from_iter(scope.targets.iter().map(|(wanted, _)| *wanted));
        self.planner
            .search(&known, &wanted, &|operation| scope.allows(self.model(), operation), 1)
            .plans
            .concat()
    }

    fn begin_wave(&mut self, number: usize) {
        let (model, scope) = (self.model(), &mut self.scopes[number]);
        let parameters =
            |arguments: &[Argument]| Vec::from_iter(arguments.iter().map(|it| it.parameter));
        // What an earlier operation has yet to write, and what one has yet to read.
        let (mut unwritten, mut unread) = (HashSet::new(), HashSet::new());
        for operation in std::mem::take(&mut scope.to_do) {
            let it = &model.operations[operation];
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
            let step = scope.add_step(model, operation);
            if it.may_decline() || (it.split.is_some() && self.has_conditions) {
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
        self.scopes[number] =
            Scope { is_closing: true, ..Scope::new(String::new(), std::iter::empty(), Vec::new()) };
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
