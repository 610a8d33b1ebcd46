//! Checks an operation against its module, its lists, and the task into which it splits.

use super::{Findings, Formals, Kind, Place, given};
use crate::words::count;
use crate::workload::model::{Argument, Module, Operation, Parameter, Task, syntax};

/// The parameters that an operation reads and writes, which are known even if much else is wrong.
pub(super) type Sides = [Vec<usize>; 2];

pub(super) struct Known<'a> {
    pub parameters: &'a Kind<Parameter>,
    pub modules: &'a Kind<(Option<Formals>, Option<Module>)>,
    pub tasks: &'a Kind<Option<Task>>,
}

impl Known<'_> {
    pub fn operation(
        &self,
        place: &Place,
        name: String,
        it: syntax::Operation,
        found: &mut Findings,
    ) -> (Sides, Option<Operation>) {
        let written = found.sides(place, &it.parameters);
        let names = written.clone().unwrap_or_default();
        found.repeats(place, "output", &names[1]);
        let sides = names.each_ref().map(|side| {
            Vec::from_iter(side.iter().filter_map(|name| self.parameters.find(place, name, found)))
        });
        let module = found
            .required(place, "module_name", &it.module_name)
            .and_then(|name| self.modules.find(place, name, found));
        let formals = module.and_then(|module| self.modules.get(module).0.as_ref());

        let mut predicate = |child, text| found.template(place, child, given(text)?, formals?);
        let run_condition = predicate("run_condition", &it.run_condition);
        let split_condition = predicate("split_condition", &it.split_condition);
        let task = given(&it.task_name).and_then(|name| self.tasks.find(place, name, found));
        if given(&it.split_condition).is_some() != given(&it.task_name).is_some() {
            found.add(place, "split_condition and task_name go together");
        }
        let repeats = match it.while_flag.as_ref().map(|flag| flag.0.to_lowercase()).as_deref() {
            None | Some("false" | "no" | "0") => false,
            Some("" | "true" | "yes" | "1") => true,
            Some(other) => found
                .or(place, None, || format!("while_flag is {other:?}, and must be true or false"))
                .unwrap_or_default(),
        };
        if repeats && given(&it.run_condition).is_none() {
            found.add(place, "while_flag needs a run_condition, or it would repeat for ever");
        }

        let build = || {
            let (module, formals, [inputs, outputs]) = (module?, formals?, written?);
            if [inputs.len(), outputs.len()] != [formals.inputs, formals.all.len() - formals.inputs]
            {
                let shape = |inputs, outputs| {
                    format!("{} and {}", count(inputs, "input"), count(outputs, "output"))
                };
                let (own, of_module) = (
                    shape(inputs.len(), outputs.len()),
                    shape(formals.inputs, formals.all.len() - formals.inputs),
                );
                return found.or(place, None, || {
                    format!(
                        "it has {own}, but the formals of {} are {of_module}",
                        self.modules.name(module)
                    )
                });
            }
            let parameters = Some(sides.concat()).filter(|all| all.len() == formals.all.len())?;
            let (mut inputs, fan_out) = self.bind(place, &parameters, formals, found);
            if let Some(task) = task.and_then(|task| self.tasks.get(task).as_ref()) {
                self.check_split(place, &inputs, formals.inputs, task, found);
            }
            let outputs = inputs.split_off(formals.inputs);
            Some(Operation {
                name,
                inputs,
                outputs,
                module,
                fan_out,
                run_condition,
                repeats,
                split: split_condition.zip(task),
            })
        };
        let operation = { build }();
        (sides, operation)
    }

    /// Gives the arguments, and the number of instances if it fans out.
    fn bind(
        &self,
        place: &Place,
        parameters: &[usize],
        formals: &Formals,
        found: &mut Findings,
    ) -> (Vec<Argument>, Option<u32>) {
        let about = |at: usize| self.parameters.get(parameters[at]);
        let elements = |at: usize| about(at).list.filter(|_| !formals.all[at].1);
        let (inputs, outputs) = (0..formals.inputs, formals.inputs..parameters.len());
        let first = inputs
            .clone()
            .find(|at| elements(*at).is_some())
            .filter(|_| outputs.clone().any(|at| elements(at).is_some()));
        for (at, (formal, is_whole)) in formals.all.iter().enumerate() {
            let name = &about(at).name;
            if *is_whole && about(at).list.is_none() {
                found.add(place, format!("the formal {formal}[] takes a list, and {name} is none"));
            }
            match (first, elements(at)) {
                (Some(first), Some(length)) if Some(length) != elements(first) => {
                    let (other, expected) =
                        (&about(first).name, elements(first).unwrap_or_default());
                    found.add(place, format!("its lists have different lengths: {other} has {expected} elements, and {name} {length}"));
                }
                (Some(_), None) if outputs.contains(&at) => {
                    found.add(place, format!("it fans out, so every instance would write {name}"))
                }
                _ => {}
            }
        }
        let argument = |at| Argument {
            parameter: parameters[at],
            by_element: first.is_some() && elements(at).is_some(),
        };
        (inputs.chain(outputs).map(argument).collect(), first.and_then(elements))
    }

    fn check_split(
        &self,
        place: &Place,
        arguments: &[Argument],
        inputs: usize,
        task: &Task,
        found: &mut Findings,
    ) {
        if [inputs, arguments.len() - inputs] != [task.given.len(), task.wanted.len()] {
            let (given, wanted) = (task.given.len(), task.wanted.len());
            return found.add(place, format!("its parameters do not match those of the task {}, which is given {given} and wants {wanted}", task.name));
        }
        let shape = |list: Option<u32>| {
            list.map_or("one file".into(), |length| format!("a list of {length}"))
        };
        for (argument, theirs) in arguments.iter().zip(task.given.iter().chain(&task.wanted)) {
            let (ours, theirs) =
                (self.parameters.get(argument.parameter), self.parameters.get(*theirs));
            let list = ours.list.filter(|_| !argument.by_element);
            if list != theirs.list {
                let (own, of_task) = (shape(list), shape(theirs.list));
                found.add(
                    place,
                    format!(
                        "it would give {own} of {} for {}, which in the task {} is {of_task}",
                        ours.name, theirs.name, task.name
                    ),
                );
            }
        }
    }
}
