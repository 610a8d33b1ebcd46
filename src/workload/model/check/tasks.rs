//! Checks each task, and that it can get what it wants from what it is given.

use super::operations::CheckedOperation;
use super::{Declarations, Diagnostics, Reporter, split_at_commas, text_of};
use crate::workload::model::planner::Graph;
use crate::workload::model::{ModelTask, Parameter, syntax};

pub fn task(
    name: String,
    it: syntax::Task,
    parameters: &Declarations<Parameter>,
    operations: &Declarations<syntax::Operation>,
    report: &mut Reporter,
) -> Option<ModelTask> {
    let sides = report.sides(&it.parameters);
    let sides = sides.map(|sides| sides.map(|names| parameters.find_all(&names, report)));
    let operations = match text_of(&it.operations) {
        Some(list) => Some(operations.find_all(&split_at_commas(list), report)?),
        None => None,
    };
    let [given, wanted] = sides?;
    if operations.is_none() && wanted.as_ref().is_some_and(Vec::is_empty) {
        report.add("it wants nothing, and lists no operations");
    }
    Some(ModelTask { name, given: given?, wanted: wanted?, operations })
}

/// Reports each wanted parameter that cannot be made, and each listed operation that lacks an input.
pub fn check_reach(
    tasks: &Declarations<Option<ModelTask>>,
    operations: &Declarations<CheckedOperation>,
    parameters: &Declarations<Parameter>,
    diagnostics: &mut Diagnostics,
) {
    let sides = operations.values.iter().map(|(sides, _)| sides.clone());
    let graph = Graph::new(parameters.values.len(), sides.collect());
    for (index, task) in tasks.values.iter().enumerate() {
        let Some(task) = task else { continue };
        let mut report = tasks.reporter(index, diagnostics);
        // A task that lists its operations may use only those, in their order.
        let mut known = graph.known_from(&task.given, &|_| task.operations.is_none());
        for &operation in task.operations.iter().flatten() {
            let (name, (sides, _)) = (operations.name(operation), &operations.values[operation]);
            for input in sides.inputs.iter().filter(|input| !known[**input]) {
                let input = parameters.name(*input);
                report.add(format!("{name} lacks its input {input}, which is neither given nor made by an operation before it"));
            }
            sides.outputs.iter().for_each(|output| known[*output] = true);
        }
        for &wanted in task.wanted.iter().filter(|wanted| !known[**wanted]) {
            let cause = if task.operations.is_some() {
                "it is not given, and none of the task's operations makes it".into()
            } else if let Some((operation, input)) = graph.missing_for(wanted, &known) {
                let (operation, input) = (operations.name(operation), parameters.name(input));
                format!("{operation} needs {input}, which is not given and cannot be made")
            } else {
                "it is not given, and no operation makes it".into()
            };
            report.add(format!("{} cannot be reached: {cause}", parameters.name(wanted)));
        }
    }
}
