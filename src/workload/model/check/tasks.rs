//! Checks that each task can get what it wants.

use super::operations::Sides;
use super::{Findings, Kind, Place, given, items};
use crate::workload::model::planner::Graph;
use crate::workload::model::{Operation, Parameter, Task, syntax};

pub(super) fn task(
    place: &Place,
    name: String,
    it: syntax::Task,
    (parameters, operations): (&Kind<Parameter>, &Kind<syntax::Operation>),
    found: &mut Findings,
) -> Option<Task> {
    let sides = found.sides(place, &it.parameters).map(|sides| {
        sides.map(|names| {
            found.repeats(place, "parameter", &names);
            parameters.find_all(place, &names, found)
        })
    });
    let operations = given(&it.operations).map(|list| {
        found.repeats(place, "operation", &items(list));
        operations.find_all(place, &items(list), found)
    });
    let [given, wanted] = sides?;
    if operations.is_none() && wanted.as_ref().is_some_and(Vec::is_empty) {
        found.add(place, "it wants nothing, and lists no operations");
    }
    Some(Task {
        name,
        given: given?,
        wanted: wanted?,
        operations: operations.map_or(Some(None), |list| list.map(Some))?,
    })
}

pub(super) fn check_reach(
    tasks: &Kind<Option<Task>>,
    operations: &Kind<(Sides, Option<Operation>)>,
    parameters: &Kind<Parameter>,
    found: &mut Findings,
) {
    let graph = Graph::new(
        parameters.elements.len(),
        operations.elements.iter().map(|(_, _, (sides, _))| sides.clone()).collect(),
    );
    for (place, _, task) in &tasks.elements {
        let Some(task) = task else { continue };
        let known = match &task.operations {
            None => graph.known_from(&task.given, &|_| true),
            Some(listed) => {
                let mut known = graph.known_from(&task.given, &|_| false);
                for &operation in listed {
                    let [inputs, outputs] = &operations.get(operation).0;
                    for input in inputs.iter().filter(|input| !known[**input]) {
                        let (operation, input) =
                            (operations.name(operation), parameters.name(*input));
                        found.add(place, format!("{operation} lacks its input {input}, which is neither given nor made by an operation before it"));
                    }
                    outputs.iter().for_each(|output| known[*output] = true);
                }
                known
            }
        };
        for &wanted in task.wanted.iter().filter(|wanted| !known[**wanted]) {
            let cause =
                match graph.missing_for(wanted, &known).filter(|_| task.operations.is_none()) {
                    Some((operation, input)) => format!(
                        "{} needs {}, which is not given and cannot be made",
                        operations.name(operation),
                        parameters.name(input)
                    ),
                    None if task.operations.is_some() => {
                        "it is not given, and none of the task's operations makes it".into()
                    }
                    None => "it is not given, and no operation makes it".into(),
                };
            found.add(place, format!("{} cannot be reached: {cause}", parameters.name(wanted)));
        }
    }
}
