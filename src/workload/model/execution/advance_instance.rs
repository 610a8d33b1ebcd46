//! Moves an instance on: through its conditions, its module or its split, and its iterations.

use std::collections::HashSet;

use super::scope::{Replacement, Scope};
use super::{DataFiles, Execution, Instance, Transition, WorkItem};

impl Execution<'_> {
    pub(super) fn begin(&mut self, instance: Instance, iteration: u32) {
        match self.operation(instance).run_condition {
            Some(_) => self.ready.push(WorkItem::RunCondition(instance, iteration)),
            None => self.split_or_run(instance, iteration),
        }
    }

    pub(super) fn after_run_condition(&mut self, instance: Instance, iteration: u32, holds: bool) {
        let operation = self.operation(instance);
        if !holds && (iteration > 1 || operation.only_refines()) {
            self.ready.push(WorkItem::EndOfLoop(instance, iteration));
        } else if !holds {
            let name = self.instance_name(instance, 0);
            self.decline(instance, format!("the run_condition of {name} is false"));
        } else if iteration > self.limits.iterations {
            let (name, limit) = (self.instance_name(instance, 0), self.limits.iterations);
            self.give_up(format!("{name} would repeat more than {limit} times, which is the limit; mend its run_condition, or raise max_repeats in farm.toml"));
        } else {
            // Later steps need not wait for the module, since nothing can decline any more.
            if operation.split.is_none() && iteration <= 1 {
                let step = &mut self.scopes[instance.scope].steps[instance.step];
                step.unconfirmed -= 1;
                if step.unconfirmed == 0 {
                    self.set_decided(instance);
                }
            }
            self.split_or_run(instance, iteration);
        }
    }

    fn split_or_run(&mut self, instance: Instance, iteration: u32) {
        self.ready.push(match self.operation(instance).split {
            Some(_) => WorkItem::SplitCondition(instance, iteration),
            None => WorkItem::Module(instance, iteration),
        });
    }

    pub(super) fn after_iteration(&mut self, instance: Instance, iteration: u32) {
        match iteration {
            0 => self.transitions.push_back(Transition::Ended(instance, Ok(()))),
            _ => self.begin(instance, iteration + 1),
        }
    }

    pub(super) fn split(&mut self, instance: Instance, iteration: u32) {
        let (operation, depth) = (self.operation(instance), self.scopes[instance.scope].depth + 1);
        let Some((_, number)) = operation.split else { return };
        if depth > self.limits.split_depth {
            let (name, limit) = (&operation.name, self.limits.split_depth);
            return self.give_up(format!("{name} would split more than {limit} deep, which is the limit; mend its split_condition, or raise max_split_depth in farm.toml"));
        }
        let task = &self.model().tasks[number];
        let given = task.given.iter().copied().zip(self.inputs(instance, iteration));
        let targets = task.wanted.iter().copied().zip(self.outputs(instance, iteration)).collect();
        let prefix = self.instance_name(instance, iteration) + "/";
        let (to_do, listed) = (self.plan_of(number).to_vec(), task.operations.clone());
        let scope = Scope { depth, to_do, listed, ..Scope::new(prefix, given, targets) };
        self.open_scope(instance, Replacement::Split(iteration), scope);
    }

    fn plan_of(&mut self, task: usize) -> &[usize] {
        let find = || self.planner.plans_for(&self.planner.model.tasks[task], 1).plans.concat();
        self.plans.entry(task).or_insert_with(find)
    }

    /// Whether the operation may decline, by its own condition or by one in a task into which it
    /// can split.
    pub(super) fn may_decline(&mut self, operation: usize) -> bool {
        let (mut queue, mut tasks) = (vec![operation], HashSet::new());
        while let Some(operation) = queue.pop().map(|at| &self.model().operations[at]) {
            if operation.may_decline() {
                return true;
            }
            if let Some((_, task)) = operation.split.as_ref().filter(|(_, it)| tasks.insert(*it)) {
                queue.extend(self.plan_of(*task));
            }
        }
        false
    }

    /// Handles an instance that will not make its outputs. If it is one element of a list, it takes
    /// a detour by other operations while the other elements go on.
    pub(super) fn decline(&mut self, instance: Instance, why: String) {
        let (outer, operation) = (&self.scopes[instance.scope], self.operation(instance));
        let step = &outer.steps[instance.step];
        if step.fan_out.is_none() {
            return self.transitions.push_back(Transition::Ended(instance, Err(why)));
        }
        // The detour is given the instance's inputs, and its part of what the outer scope was given.
        let own_part = |files: &DataFiles| match files.list {
            None => Some(files.clone()),
            list => (list == step.fan_out).then(|| files.element(instance.element)),
        };
        let given = (outer.values.iter().filter(|(_, value)| value.step.is_none()))
            .filter_map(|(parameter, value)| Some((*parameter, own_part(&value.files)?)))
            .chain(operation.input_parameters().zip(self.inputs(instance, 0)));
        let targets = operation.output_parameters().zip(self.outputs(instance, 0)).collect();
        let mut scope = Scope {
            depth: outer.depth,
            element_of: step.fan_out,
            listed: outer.listed.clone(),
            banned: [outer.banned.as_slice(), &[step.operation]].concat(),
            first_decline: Some(why.clone()),
            ..Scope::new(format!("{}/", self.instance_name(instance, 0)), given, targets)
        };
        scope.to_do = self.plan_for_rest(&scope);
        self.open_scope(instance, Replacement::Detour(why), scope);
    }

    fn open_scope(&mut self, instance: Instance, replacement: Replacement, scope: Scope) {
        self.transitions.push_back(Transition::Changed(self.scopes.len()));
        self.scopes.push(Scope { parent: Some((instance, replacement)), ..scope });
    }

    /// Notes that an instance has ended, and readies the instances that waited only for it.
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
        for (step, by_element) in followers.filter(|(_, by_element)| *by_element || is_last) {
            let waiting = &mut scope.steps[step].waiting;
            for element in if by_element { element..element + 1 } else { 0..waiting.len() as u32 } {
                waiting[element as usize] -= 1;
                if waiting[element as usize] == 0 {
                    let follower = Instance { step, element, ..instance };
                    self.transitions.push_back(Transition::Ready(follower));
                }
            }
        }
        if is_last {
            scope.unfinished -= 1;
            self.set_decided(instance);
        }
    }

    /// Notes that it is now known whether the instance's step declines.
    fn set_decided(&mut self, instance: Instance) {
        self.scopes[instance.scope].undecided.remove(&instance.step);
        self.transitions.push_back(Transition::Changed(instance.scope));
    }
}
