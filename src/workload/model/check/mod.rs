//! Turns the elements of a model's file into a [`Model`], or lists everything that is wrong.
//!
//! The check goes on after a mistake, so that the user sees them all at once. Its functions
//! therefore report each mistake to a [`Reporter`], and return `None` for what they cannot build.

mod declarations;
mod diagnostics;
mod misspelling;
mod modules;
mod operations;
mod tasks;

use self::declarations::Declarations;
use self::diagnostics::{Diagnostics, Reporter};
use super::syntax::{self, Element, Elements, Text};
use super::{Model, Parameter};
use crate::problem::Problem;

const LONGEST_LIST: u32 = 10_000_000;
const LONGEST_NAME: usize = 100;

pub fn check(elements: Elements, text: String, file: &str) -> Result<Model, Problem> {
    let mut diagnostics = Diagnostics::default();
    let mut parameters = Declarations::new("parameter");
    let mut modules = Declarations::new("module");
    let mut operations = Declarations::new("operation");
    let mut tasks = Declarations::new("task");
    for (line, element) in elements {
        let report = &mut diagnostics.about(line, "this element", "");
        let Some((element, unknown_children)) = report.ok(element) else { continue };
        match element {
            Element::Parameter(mut it) => parameters.add(it.name.take(), it, report),
            Element::Module(mut it) => modules.add(it.name.take(), it, report),
            Element::Operation(mut it) => operations.add(it.name.take(), it, report),
            Element::Task(mut it) => tasks.add(it.name.take(), it, report),
        }
        unknown_children.iter().for_each(|child| report.add(format!("unknown child {child}")));
    }
    if tasks.values.is_empty() {
        diagnostics.about(1, "the model", "").add("it has no task");
    }

    let parameters = parameters.check(&mut diagnostics, parameter);
    let modules = modules.check(&mut diagnostics, modules::module);
    let tasks = tasks.check(&mut diagnostics, |name, it, report| {
        tasks::task(name, it, &parameters, &operations, report)
    });
    let declared =
        operations::Declared { parameters: &parameters, modules: &modules, tasks: &tasks };
    let operations =
        operations.check(&mut diagnostics, |name, it, report| declared.operation(name, it, report));
    tasks::check_reach(&tasks, &operations, &parameters, &mut diagnostics);

    // Without a mistake every element has been built, so the filters below shift no index.
    Ok(Model {
        text,
        misspellings: diagnostics.finish(file)?,
        parameters: parameters.values,
        modules: modules.values.into_iter().filter_map(|(_, module)| module).collect(),
        operations: operations.values.into_iter().filter_map(|(_, it)| it).collect(),
        tasks: tasks.values.into_iter().flatten().collect(),
    })
}

fn parameter(name: String, it: syntax::Parameter, report: &mut Reporter) -> Parameter {
    let extension = text_of(&it.extension).map_or("", |text| text.trim_start_matches('.'));
    if !extension.is_empty() && !extension.split('.').all(is_name) {
        report.add(format!("the extension {extension:?} is not of letters, digits, _, - and dots"));
    }
    Parameter {
        name,
        extension: if extension.is_empty() { String::new() } else { format!(".{extension}") },
        list: report.count("list", &it.list, LONGEST_LIST),
    }
}

/// Returns the text of a child, unless the child is absent or empty.
fn text_of(child: &Option<Text>) -> Option<&str> {
    child.as_ref().map(|text| text.0.as_str()).filter(|text| !text.is_empty())
}

/// Whether `text` is safe in a file's name, and as a part of an instance's name.
fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    (1..=LONGEST_NAME).contains(&text.len()) && text.chars().all(is_plain)
}

fn split_at_commas(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect()
}
