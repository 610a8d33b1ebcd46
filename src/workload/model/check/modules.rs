//! Checks a module, and the commands that use its placeholders.

use std::time::Duration;

use super::misspelling::misspelling;
use super::{Reporter, text_of};
use crate::problem::Problem;
use crate::request::{self, OwnRequest};
use crate::template::Template;
use crate::workload::model::{Module, syntax};

const MOST_CORES: u32 = 65_535;
const MOST_HOURS: f64 = 1e5;

/// A module's formal parameters, which are the placeholders of its command. The inputs come first.
pub struct Formals {
    pub names: Vec<String>,
    /// For each formal, whether it is written `name[]`, and so takes a whole list.
    pub takes_list: Vec<bool>,
    /// How many of the formals are inputs.
    pub inputs: usize,
}

/// The formals are returned apart, so that operations can be checked against a faulty module.
pub type CheckedModule = (Option<Formals>, Option<Module>);

pub fn module(name: String, it: syntax::Module, report: &mut Reporter) -> CheckedModule {
    let formals = report.sides(&it.parameters).map(|sides| Formals::new(sides, report));
    let signature = report.required("signature", &it.signature);
    let (signature, comment) = signature.map(request::split).unzip();
    let signature = signature.and_then(|text| formals.as_ref()?.parse("signature", text, report));
    let own =
        report.ok(own_request(&it, comment.flatten()).map_err(|it| format!("{it}; {}", it.help)));
    let cores = report.count("cores", &it.cores, MOST_CORES).unwrap_or(1);
    let walltime = text_of(&it.walltime).and_then(|text| report.ok(walltime(text)));
    let run_mode = text_of(&it.run_mode).unwrap_or("serial").to_lowercase();
    let is_mpi = run_mode == "mpi";
    if !is_mpi && run_mode != "serial" {
        report.add(format!("run_mode is {run_mode:?}, and must be serial or mpi"));
    }
    let own = own.unwrap_or_default();
    (formals, signature.map(|signature| Module { name, signature, cores, walltime, own, is_mpi }))
}

/// Reads the module's `mem`, `gpus` and `time`, over any `#FARM` at the end of its signature.
fn own_request(it: &syntax::Module, comment: Option<&str>) -> Result<OwnRequest, Problem> {
    let mut own = OwnRequest::parse(comment.unwrap_or_default())?;
    for (key, value) in [("mem", &it.mem), ("gpus", &it.gpus), ("time", &it.time)] {
        own.set(key, text_of(value).unwrap_or_default())?;
    }
    if own.cpus.or(own.ranks).is_some() {
        let help = "give the module's cores instead, with run_mode mpi for ranks";
        return Err(Problem::new("a module takes no cpus or ranks", help));
    }
    Ok(own)
}

fn walltime(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(hours) if hours > 0.0 && hours <= MOST_HOURS => {
            Ok(Duration::from_secs_f64(3600.0 * hours))
        }
        _ => Err(format!("walltime is {text:?}, and must be a number of hours, such as 2 or 0.25")),
    }
}

impl Formals {
    fn new(sides: [Vec<&str>; 2], report: &mut Reporter) -> Self {
        let (inputs, written) = (sides[0].len(), sides.concat());
        let names =
            Vec::from_iter(written.iter().map(|it| it.strip_suffix("[]").map_or(*it, str::trim)));
        report.repeats("formal", &names);
        let takes_list = written.iter().map(|it| it.ends_with("[]")).collect();
        Self { names: names.into_iter().map(String::from).collect(), takes_list, inputs }
    }

    /// Parses a command that uses these formals. `child` is the child that holds the command.
    pub fn parse(&self, child: &str, text: &str, report: &mut Reporter) -> Option<Template> {
        let (names, mut text) =
            (Vec::from_iter(self.names.iter().map(String::as_str)), text.to_owned());
        for (name, _) in names.iter().zip(&self.takes_list).filter(|(_, takes_list)| **takes_list) {
            text = text.replace(&format!("{{{name}[]}}"), &format!("{{{name}}}"));
        }
        for name in &names {
            if let Some(wrong) = misspelling(&text, name) {
                let cause = format!("in its {child}, {wrong} is no placeholder; write {{{name}}}");
                report.add_misspelling(cause);
            }
        }
        let template = Template::parse(&text, &names);
        report.ok(template.map_err(|it| format!("in its {child}, {}; {}", it.message, it.help)))
    }
}
