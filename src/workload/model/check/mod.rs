//! Makes a model of its elements, or lists everything that is wrong with them.

mod operations;
mod slips;
mod tasks;

use std::collections::HashMap;
use std::time::Duration;

use super::syntax::{self, Element, Elements, Text};
use super::{Model, Module, Parameter};
use crate::problem::Problem;
use crate::template::Template;
use crate::words::count;

const LONGEST_LIST: u32 = 10_000_000;
const LONGEST_NAME: usize = 100;
const MOST_CORES: u32 = 65_535;
const MOST_HOURS: f64 = 1e5;
const MOST_SHOWN: usize = 50;

/// An element's line, and what to call it.
#[derive(Clone)]
struct Place(usize, String);

/// The elements of one kind. One that is faulty keeps its name, so that its users are not blamed.
struct Kind<T> {
    noun: &'static str,
    names: HashMap<String, usize>,
    elements: Vec<(Place, String, T)>,
}

/// Those of a module: the inputs and then the outputs, each with whether it takes a list whole.
struct Formals {
    all: Vec<(String, bool)>,
    inputs: usize,
}

#[derive(Default)]
struct Findings {
    mistakes: Vec<(Place, String)>,
    /// These do not keep the model from being read. See [`Model::slips`].
    slips: Vec<(Place, String)>,
}

pub fn check(elements: Elements, text: String, file: &str) -> Result<Model, Problem> {
    let found = &mut Findings::default();
    let (mut parameters, mut modules) = (Kind::new("parameter"), Kind::new("module"));
    let (mut operations, mut tasks) = (Kind::new("operation"), Kind::new("task"));
    for (line, element) in elements {
        let unread = |cause| found.add(&Place(line, "this element".into()), cause);
        let Ok((element, strays)) = element.map_err(unread) else { continue };
        let place = match element {
            Element::Parameter(mut it) => parameters.add(line, it.name.take(), it, found),
            Element::Module(mut it) => modules.add(line, it.name.take(), it, found),
            Element::Operation(mut it) => operations.add(line, it.name.take(), it, found),
            Element::Task(mut it) => tasks.add(line, it.name.take(), it, found),
        };
        strays.iter().for_each(|child| found.add(&place, format!("unknown child {child}")));
    }
    if tasks.elements.is_empty() {
        found.add(&Place(1, "the model".into()), "it has no task");
    }

    let parameters = parameters.map(|place, name, it| parameter(place, name, it, found));
    let modules = modules.map(|place, name, it| module(place, name, it, found));
    let tasks = tasks
        .map(|place, name, it| tasks::task(place, name, it, (&parameters, &operations), found));
    let known = operations::Known { parameters: &parameters, modules: &modules, tasks: &tasks };
    let operations = operations.map(|place, name, it| known.operation(place, name, it, found));
    tasks::check_reach(&tasks, &operations, &parameters, found);

    if !found.mistakes.is_empty() {
        found.mistakes.append(&mut found.slips);
        return Err(problem(&mut found.mistakes, file));
    }
    // With nothing found, no element is missing.
    Ok(Model {
        text,
        slips: (!found.slips.is_empty()).then(|| problem(&mut found.slips, file)),
        parameters: parameters.into_values().collect(),
        modules: modules.into_values().filter_map(|(_, module)| module).collect(),
        operations: operations.into_values().filter_map(|(_, operation)| operation).collect(),
        tasks: tasks.into_values().flatten().collect(),
    })
}

fn parameter(
    place: &Place,
    name: String,
    it: syntax::Parameter,
    found: &mut Findings,
) -> Parameter {
    let extension = given(&it.extension).map_or("", |text| text.trim_start_matches('.'));
    if !extension.split('.').all(|part| extension.is_empty() || is_name(part)) {
        found.add(
            place,
            format!("the extension {extension:?} is not of letters, digits, _, - and dots"),
        );
    }
    Parameter {
        name,
        extension: if extension.is_empty() { String::new() } else { format!(".{extension}") },
        list: given(&it.list).and_then(|text| found.count(place, "list", text, LONGEST_LIST)),
    }
}

fn module(
    place: &Place,
    name: String,
    it: syntax::Module,
    found: &mut Findings,
) -> (Option<Formals>, Option<Module>) {
    let formals = found.sides(place, &it.parameters).map(|[inputs, outputs]| {
        let formal = |text: &&str| {
            text.strip_suffix("[]")
                .map_or((text.to_string(), false), |name| (name.trim().into(), true))
        };
        Formals { all: inputs.iter().chain(&outputs).map(formal).collect(), inputs: inputs.len() }
    });
    let names = Vec::from_iter(
        formals.iter().flat_map(|formals| &formals.all).map(|(name, _)| name.as_str()),
    );
    found.repeats(place, "formal", &names);
    let signature = found.required(place, "signature", &it.signature);
    let signature = signature
        .zip(formals.as_ref())
        .and_then(|(text, formals)| found.template(place, "signature", text, formals));
    let cores = given(&it.cores)
        .and_then(|text| found.count(place, "cores", text, MOST_CORES))
        .unwrap_or(1);
    let walltime = given(&it.walltime).and_then(|text| {
        let hours = text.parse::<f64>().ok().filter(|hours| *hours > 0.0 && *hours <= MOST_HOURS);
        found.or(place, hours, || {
            format!("walltime is {text:?}, and must be a number of hours, such as 2 or 0.25")
        })
    });
    let run_mode = given(&it.run_mode).unwrap_or("serial").to_lowercase();
    if run_mode != "serial" && run_mode != "mpi" {
        found.add(place, format!("run_mode is {run_mode:?}, and must be serial or mpi"));
    }
    let walltime = walltime.map(|hours| Duration::from_secs_f64(3600.0 * hours));
    (
        formals,
        signature.map(|signature| Module {
            name,
            signature,
            cores,
            walltime,
            is_mpi: run_mode == "mpi",
        }),
    )
}

/// An empty element counts as none.
fn given(text: &Option<Text>) -> Option<&str> {
    text.as_ref().map(|text| text.0.as_str()).filter(|text| !text.is_empty())
}

/// Names become file names, and parts of the names of instances.
fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    (1..=LONGEST_NAME).contains(&text.len()) && text.chars().all(is_plain)
}

fn items(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
}

impl<T> Kind<T> {
    fn new(noun: &'static str) -> Self {
        Self { noun, names: HashMap::new(), elements: Vec::new() }
    }

    fn add(&mut self, line: usize, name: Option<Text>, element: T, found: &mut Findings) -> Place {
        let name = name.map(|name| name.0).unwrap_or_default();
        let place = Place(line, format!("{} {name}", self.noun).trim().into());
        if !is_name(&name) {
            found.add(
                &place,
                format!("it needs a name of up to {LONGEST_NAME} letters, digits, _ and -"),
            );
        }
        let first = *self.names.entry(name.clone()).or_insert(self.elements.len());
        if let Some((Place(other, _), ..)) = self.elements.get(first).filter(|_| !name.is_empty()) {
            found.add(&place, format!("this name is repeated; it is already used on line {other}"));
        }
        self.elements.push((place.clone(), name, element));
        place
    }

    fn map<U>(self, mut change: impl FnMut(&Place, String, T) -> U) -> Kind<U> {
        let elements = self.elements.into_iter().map(|(place, name, it)| {
            let changed = change(&place, name.clone(), it);
            (place, name, changed)
        });
        Kind { noun: self.noun, elements: elements.collect(), names: self.names }
    }

    fn find(&self, place: &Place, name: &str, found: &mut Findings) -> Option<usize> {
        found.or(place, self.names.get(name).copied(), || format!("unknown {} {name}", self.noun))
    }

    /// Reports every one that is unknown.
    fn find_all(&self, place: &Place, names: &[&str], found: &mut Findings) -> Option<Vec<usize>> {
        Vec::from_iter(names.iter().map(|name| self.find(place, name, found))).into_iter().collect()
    }

    fn get(&self, index: usize) -> &T {
        &self.elements[index].2
    }

    fn name(&self, index: usize) -> &str {
        &self.elements[index].1
    }

    fn into_values(self) -> impl Iterator<Item = T> {
        self.elements.into_iter().map(|(_, _, it)| it)
    }
}

impl Findings {
    fn add(&mut self, place: &Place, cause: impl Into<String>) {
        self.mistakes.push((place.clone(), cause.into()));
    }

    fn or<T>(
        &mut self,
        place: &Place,
        value: Option<T>,
        cause: impl FnOnce() -> String,
    ) -> Option<T> {
        if value.is_none() {
            self.add(place, cause());
        }
        value
    }

    fn required<'a>(
        &mut self,
        place: &Place,
        child: &str,
        text: &'a Option<Text>,
    ) -> Option<&'a str> {
        self.or(place, given(text), || format!("it has no {child}"))
    }

    fn count(&mut self, place: &Place, child: &str, text: &str, most: u32) -> Option<u32> {
        let count = text.parse().ok().filter(|count| (1..=most).contains(count));
        self.or(place, count, || {
            format!("{child} is {text:?}, and must be a whole number from 1 to {most}")
        })
    }

    fn sides<'a>(&mut self, place: &Place, text: &'a Option<Text>) -> Option<[Vec<&'a str>; 2]> {
        let text = self.required(place, "parameters", text)?;
        let sides = text.split_once('>').filter(|(_, rest)| !rest.contains('>'));
        let (before, after) =
            self.or(place, sides, || "its parameters need one >, as in a, b > c".into())?;
        Some([before, after].map(items))
    }

    fn repeats(&mut self, place: &Place, noun: &str, names: &[&str]) {
        let mut names = names.to_vec();
        names.sort_unstable();
        for run in names.chunk_by(|a, b| a == b).filter(|run| run.len() > 1) {
            self.add(place, format!("the {noun} {} is repeated", run[0]));
        }
    }

    fn template(
        &mut self,
        place: &Place,
        child: &str,
        text: &str,
        formals: &Formals,
    ) -> Option<Template> {
        let names = Vec::from_iter(formals.all.iter().map(|(name, _)| name.as_str()));
        let text = formals
            .all
            .iter()
            .filter(|(_, is_whole)| *is_whole)
            .fold(text.to_owned(), |text, (name, _)| {
                text.replace(&format!("{{{name}[]}}"), &format!("{{{name}}}"))
            });
        for name in &names {
            if let Some(slip) = slips::misspelling(&text, name) {
                let cause = format!("in its {child}, {slip} is no placeholder; write {{{name}}}");
                self.slips.push((place.clone(), cause));
            }
        }
        let template = Template::parse(&text, &names);
        template
            .map_err(|Problem { message, help }| {
                self.add(place, format!("in its {child}, {message}; {help}"))
            })
            .ok()
    }
}

fn problem(findings: &mut [(Place, String)], file: &str) -> Problem {
    findings.sort_by_key(|(Place(line, _), _)| *line);
    let shown = findings.iter().take(MOST_SHOWN);
    let mut lines = Vec::from_iter(
        shown.map(|(Place(line, what), cause)| format!("\n  {file}:{line}: {what}: {cause}")),
    );
    lines.extend(
        (findings.len() > MOST_SHOWN)
            .then(|| format!("\n  and {} more", findings.len() - MOST_SHOWN)),
    );
    Problem::new(
        format!("{file} has {}:{}", count(findings.len(), "problem"), lines.concat()),
        "mend them, and check again with `farm plan`",
    )
}
