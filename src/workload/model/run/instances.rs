//! The life of one instance: its conditions, its module or its split, and its rounds.

use std::collections::HashSet;

use super::scope::Scope;
use super::{Event, Instance, Node, Replacement, Run};

impl Run<'_> {
    pub(super) fn begin(&mut self, instance: Instance, round: u32) {
        match self.operation(instance).run_condition {
            Some(_) => self.ready.push(Node::RunCondition(instance, round)),
            None => self.attempt(instance, round),
        }
    }

    pub(super) fn after_run_condition(&mut self, instance: Instance, round: u32, holds: bool) {
        let operation = self.operation(instance);
        if !holds && (round > 1 || operation.only_refines()) {
            self.ready.push(Node::EndOfLoop(instance, round));
        } else if !holds {
            let name = self.instance_name(instance, 0);
            self.decline(instance, format!("the run_condition of {name} is false"));
        } else if round > self.limits.rounds {
            let (name, limit) = (self.instance_name(instance, 0), self.limits.rounds);
            self.give_up(format!("{name} would repeat more than {limit} times, which is the limit; mend its run_condition, or raise max_repeats in farm.toml"));
        } else {
            // Later steps need not wait for the module, since nothing can decline any more.
            if operation.split.is_none() && round <= 1 {
                let step = &mut self.scopes[instance.scope].steps[instance.step];
                step.unconfirmed -= 1;
                if step.unconfirmed == 0 {
                    self.decide(instance);
                }
            }
            self.attempt(instance, round);
        }
    }

    fn attempt(&mut self, instance: Instance, round: u32) {
        self.ready.push(match self.operation(instance).split {
            Some(_) => Node::SplitCondition(instance, round),
            None => Node::Module(instance, round),
        });
    }

    pub(super) fn after_round(&mut self, instance: Instance, round: u32) {
        match round {
            0 => self.events.push_back(Event::Ended(instance, Ok(()))),
            _ => self.begin(instance, round + 1),
        }
    }

    pub(super) fn split(&mut self, instance: Instance, round: u32) {
        let (operation, depth) = (self.operation(instance), self.scopes[instance.scope].depth + 1);
        let Some((_, number)) = operation.split else { return };
        if depth > self.limits.depth {
            let (name, limit) = (&operation.name, self.limits.depth);
            return self.give_up(format!("{name} would split more than {limit} deep, which is the limit; mend its split_condition, or raise max_split_depth in farm.toml"));
        }
        let task = &self.model().tasks[number];
        let (inputs, outputs) = self.arguments(instance, round);
        let to_do = self.plan_of(number).iter().copied().collect();
        let given = task.given.iter().copied().zip(inputs);
        let targets = task.wanted.iter().copied().zip(outputs).collect();
        let scope = Scope::new(format!("{}/", self.instance_name(instance, round)), given, targets);
        let scope = Scope { depth, to_do, listed: task.operations.clone(), ..scope };
        self.open(instance, Replacement::Split { round }, scope);
    }

    fn plan_of(&mut self, task: usize) -> &[usize] {
        let find = || self.planner.plans_for(&self.planner.model.tasks[task], 1).plans.concat();
        self.plans.entry(task).or_insert_with(find)
    }

    /// Whether its own condition, or one in a task that it comes to split into, can be its end.
    pub(super) fn may_decline(&mut self, operation: usize) -> bool {
        let (mut open, mut tasks) = (vec![operation], HashSet::new());
        while let Some(operation) = open.pop().map(|at| &self.model().operations[at]) {
            if operation.may_decline() {
                return true;
            }
            if let Some((_, task)) = operation.split.as_ref().filter(|(_, it)| tasks.insert(*it)) {
                open.extend(self.plan_of(*task));
            }
        }
        false
    }

    /// One element of a list may get its outputs by other operations, while the rest go on.
    pub(super) fn decline(&mut self, instance: Instance, why: String) {
        let (outer, operation) = (&self.scopes[instance.scope], self.operation(instance));
        let step = &outer.steps[instance.step];
        if step.fan_out.is_none() {
            return self.events.push_back(Event::Ended(instance, Err(why)));
        }
        let (inputs, outputs) = self.arguments(instance, 0);
        let unwritten = outer.values.iter().filter(|(_, value)| value.step.is_none());
        let given = unwritten.filter_map(|(parameter, value)| match value.files.list {
            None => Some((*parameter, value.files.clone())),
            list => {
                (list == step.fan_out).then(|| (*parameter, value.files.element(instance.element)))
            }
        });
        let given = given.chain(operation.inputs.iter().map(|input| input.parameter).zip(inputs));
        let targets =
            operation.outputs.iter().map(|output| output.parameter).zip(outputs).collect();
        let mut scope = Scope {
            depth: outer.depth,
            element_of: step.fan_out,
            listed: outer.listed.clone(),
            banned: [outer.banned.as_slice(), &[step.operation]].concat(),
            excuse: Some(why.clone()),
            ..Scope::new(format!("{}/", self.instance_name(instance, 0)), given, targets)
        };
        scope.to_do = self.plan_for_rest(&scope).into();
        self.open(instance, Replacement::Detour(why), scope);
    }

    fn open(&mut self, instance: Instance, replacement: Replacement, scope: Scope) {
        self.replaced.insert(instance, replacement);
        self.events.push_back(Event::Changed(self.scopes.len()));
        self.scopes.push(Scope { parent: Some(instance), ..scope });
    }

    pub(super) fn end(&mut self, instance: Instance, result: Result<(), String>) {
        let (scope, element) = (&mut self.scopes[instance.scope], instance.element);
        let step = &mut scope.steps[instance.step];
        step.done[element as usize] = true;
        step.unfinished -= 1;
        if let Err(why) = result {
            step.declined.get_or_insert(why);
        }
        let is_last = step.unfinished == 0;
        let followers = step.followers.clone().into_iter();
        for (number, by_element) in followers.filter(|(_, by_element)| *by_element || is_last) {
            let waiting = &mut scope.steps[number].waiting;
            for element in if by_element { element..element + 1 } else { 0..waiting.len() as u32 } {
                waiting[element as usize] -= 1;
                if waiting[element as usize] == 0 {
                    let follower = Instance { step: number, element, ..instance };
                    self.events.push_back(Event::Ready(follower));
                }
            }
        }
        if is_last {
            scope.unfinished -= 1;
            self.decide(instance);
        }
    }

    fn decide(&mut self, instance: Instance) {
        self.scopes[instance.scope].undecided.remove(&instance.step);
        self.events.push_back(Event::Changed(instance.scope));
    }
}
