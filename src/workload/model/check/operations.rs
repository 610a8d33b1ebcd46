//! Checks an operation against its module, its lists, and the task into which it splits.

use super::modules::{CheckedModule, Formals};
use super::{Declarations, Reporter, text_of};
use crate::wording::count;
use crate::workload::model::planner::Sides;
use crate::workload::model::{Argument, ModelTask, Operation, Parameter, syntax};

/// The sides are returned apart, so that tasks can be checked against a faulty operation.
pub type CheckedOperation = (Sides, Option<Operation>);

/// The elements that an operation can refer to.
pub struct Declared<'a> {
    pub parameters: &'a Declarations<Parameter>,
    pub modules: &'a Declarations<CheckedModule>,
    pub tasks: &'a Declarations<Option<ModelTask>>,
}

impl Declared<'_> {
    pub fn operation(
        &self,
        name: String,
        it: syntax::Operation,
        report: &mut Reporter,
    ) -> CheckedOperation {
        let written = report.sides(&it.parameters);
        let names = written.clone().unwrap_or_default();
        report.repeats("output", &names[1]);
        let [inputs, outputs] = names.map(|side| {
            Vec::from_iter(side.iter().filter_map(|name| self.parameters.find(name, report)))
        });
        let parameters = [&inputs[..], &outputs].concat();
        let sides = Sides { inputs, outputs };
        let module = report.required("module_name", &it.module_name);
        let module = module.and_then(|name| self.modules.find(name, report));
        let formals = module.and_then(|module| self.modules.values[module].0.as_ref());

        let mut predicate = |child, text| formals?.parse(child, text_of(text)?, report);
        let run_condition = predicate("run_condition", &it.run_condition);
        let split_condition = predicate("split_condition", &it.split_condition);
        let task = text_of(&it.task_name).and_then(|name| self.tasks.find(name, report));
        if text_of(&it.split_condition).is_some() != text_of(&it.task_name).is_some() {
            report.add("split_condition and task_name go together");
        }
        let repeats = it.while_flag.and_then(|flag| report.ok(while_flag(&flag.0))) == Some(true);
        if repeats && text_of(&it.run_condition).is_none() {
            report.add("while_flag needs a run_condition, or it would repeat for ever");
        }

        let (Some(module), Some(formals), Some(written)) = (module, formals, written) else {
            return (sides, None);
        };
        let own = written.map(|side| side.len());
        let of_module = [formals.inputs, formals.names.len() - formals.inputs];
        if own != of_module {
            let shape =
                |[i, o]: [usize; 2]| format!("{} and {}", count(i, "input"), count(o, "output"));
            let (own, of_module, module) =
                (shape(own), shape(of_module), self.modules.name(module));
            report.add(format!("it has {own}, but the formals of {module} are {of_module}"));
            return (sides, None);
        }
        if parameters.len() != formals.names.len() {
            return (sides, None);
        }
        let (mut inputs, fan_out) = self.bind(&parameters, formals, report);
        let outputs = inputs.split_off(formals.inputs);
        if let Some(task) = task.and_then(|task| self.tasks.values[task].as_ref()) {
            self.check_split(&inputs, &outputs, task, report);
        }
        let split = split_condition.zip(task);
        let operation =
            Operation { name, inputs, outputs, module, fan_out, run_condition, repeats, split };
        (sides, Some(operation))
    }

    /// Matches `parameters` to the formals by position. Returns the arguments, inputs first, and
    /// the number of instances if the operation fans out.
    fn bind(
        &self,
        parameters: &[usize],
        formals: &Formals,
        report: &mut Reporter,
    ) -> (Vec<Argument>, Option<u32>) {
        let parameter = |at: usize| &self.parameters.values[parameters[at]];
        // Gives the length of a list that could be taken element by element.
        let length = |at: usize| parameter(at).list.filter(|_| !formals.takes_list[at]);
        let first_list =
            (0..formals.inputs).find_map(|at| Some((&parameter(at).name, length(at)?)));
        let fan_out = first_list
            .filter(|_| (formals.inputs..parameters.len()).any(|at| length(at).is_some()));
        for (at, formal) in formals.names.iter().enumerate() {
            let Parameter { name, list, .. } = parameter(at);
            if formals.takes_list[at] && list.is_none() {
                report.add(format!("the formal {formal}[] takes a list, and {name} is none"));
            }
            match (fan_out, length(at)) {
                (Some((other, expected)), Some(length)) if length != expected => {
                    report.add(format!("its lists have different lengths: {other} has {expected} elements, and {name} {length}"));
                }
                (Some(_), None) if at >= formals.inputs => {
                    report.add(format!("it fans out, so every instance would write {name}"))
                }
                _ => {}
            }
        }
        let by_element = |at| fan_out.is_some() && length(at).is_some();
        let argument = |at| Argument { parameter: parameters[at], by_element: by_element(at) };
        ((0..parameters.len()).map(argument).collect(), fan_out.map(|(_, length)| length))
    }

    /// Checks that the arguments match the task's parameters, in number and in their lists' lengths.
    fn check_split(
        &self,
        inputs: &[Argument],
        outputs: &[Argument],
        task: &ModelTask,
        report: &mut Reporter,
    ) {
        let (name, given, wanted) = (&task.name, task.given.len(), task.wanted.len());
        if (inputs.len(), outputs.len()) != (given, wanted) {
            return report.add(format!("its parameters do not match those of the task {name}, which is given {given} and wants {wanted}"));
        }
        let shape =
            |list: Option<u32>| list.map_or("one file".into(), |n| format!("a list of {n}"));
        for (argument, theirs) in
            inputs.iter().zip(&task.given).chain(outputs.iter().zip(&task.wanted))
        {
            let [ours, theirs] =
                [argument.parameter, *theirs].map(|at| &self.parameters.values[at]);
            let list = ours.list.filter(|_| !argument.by_element);
            if list != theirs.list {
                let (own, of_task) = (shape(list), shape(theirs.list));
                report.add(format!(
                    "it would give {own} of {} for {}, which in the task {name} is {of_task}",
                    ours.name, theirs.name
                ));
            }
        }
    }
}

/// An empty flag, such as `<while_flag/>`, is true.
fn while_flag(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "false" | "no" | "0" => Ok(false),
        "" | "true" | "yes" | "1" => Ok(true),
        other => Err(format!("while_flag is {other:?}, and must be true or false")),
    }
}
