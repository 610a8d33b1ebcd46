//! Declarative models: what can be computed from what, and how to get what a task wants.
//!
//! `syntax` reads the file, `check` makes a [`Model`] of it, `planner` finds plans, and `run` says
//! which instance is ready as results come in. None of them runs anything.

mod check;
pub mod goal;
pub mod inputs;
pub mod planner;
pub mod results;
pub mod resume;
pub mod run;
pub mod source;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::problem::Problem;
use crate::request::Request;
use crate::template::Template;
use crate::{text, words};

const MAX_FILE_BYTES: u64 = 50_000_000;

/// Elements refer to each other by their places in these lists.
pub struct Model {
    pub text: String,
    /// Misspelt placeholders. They keep a round from starting, but a stored round may have them.
    misspellings: Option<Problem>,
    pub parameters: Vec<Parameter>,
    pub modules: Vec<Module>,
    pub operations: Vec<Operation>,
    pub tasks: Vec<Task>,
}

pub struct Parameter {
    pub name: String,
    /// With its dot, unless it is empty.
    pub extension: String,
    pub list: Option<u32>,
}

pub struct Module {
    pub name: String,
    /// Its variables are the formals, the inputs first.
    pub signature: Template,
    pub cores: u32,
    pub walltime: Option<Duration>,
    pub is_mpi: bool,
}

impl Module {
    /// The farm's `usual` request, with this module's `cores` and `walltime`.
    pub fn request(&self, usual: Request) -> Request {
        let (time, has_own_time) = (self.walltime.or(usual.time), self.walltime.is_some());
        Request { cpus: self.cores, time, has_own_time, ..usual }
    }
}

pub struct Operation {
    pub name: String,
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub module: usize,
    /// The length of its lists, if it has an instance for each element.
    pub fan_out: Option<u32>,
    pub run_condition: Option<Template>,
    pub repeats: bool,
    /// The condition, and the task to solve when it holds.
    pub split: Option<(Template, usize)>,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub parameter: usize,
    /// Each instance gets one element of this list, rather than all.
    pub by_element: bool,
}

pub struct Task {
    pub name: String,
    pub given: Vec<usize>,
    pub wanted: Vec<usize>,
    /// Set if it is procedural.
    pub operations: Option<Vec<usize>>,
}

impl Operation {
    pub fn input_parameters(&self) -> impl Iterator<Item = usize> + Clone {
        self.inputs.iter().map(|input| input.parameter)
    }

    pub fn output_parameters(&self) -> impl Iterator<Item = usize> + Clone {
        self.outputs.iter().map(|output| output.parameter)
    }

    pub fn reads(&self, parameter: usize) -> bool {
        self.inputs.iter().any(|input| input.parameter == parameter)
    }

    /// Whether a false condition can leave it without its outputs.
    pub fn may_decline(&self) -> bool {
        self.run_condition.is_some() && !self.only_refines()
    }

    /// Whether it is a loop that gives nothing but new values of its inputs.
    pub fn only_refines(&self) -> bool {
        self.repeats && self.output_parameters().all(|output| self.reads(output))
    }

    pub fn is_plain(&self) -> bool {
        self.run_condition.is_none() && self.split.is_none()
    }
}

impl Model {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::parse(text::read(path, MAX_FILE_BYTES)?, &name)?)
    }

    /// The same for the user's own file, which is to be planned or run.
    pub fn read_to_run(path: &Path) -> Result<Self> {
        let mut model = Self::read(path)?;
        model.misspellings.take().map_or(Ok(model), |misspellings| Err(misspellings.into()))
    }

    /// Whether the file is an attempt at a model, however mistaken, and not another program's.
    pub fn is_meant_by(path: &Path) -> bool {
        // Without its zero bytes, UTF-16 shows the same words.
        text::read_start(path).is_ok_and(|start| syntax::resembles_model(&start.replace('\0', "")))
    }

    /// `file` says by its ending whether the text is XML or TOML.
    pub fn parse(text: String, file: &str) -> Result<Self, Problem> {
        check::check(syntax::read(&text, file)?, text, file)
    }

    /// With no name, the only one.
    pub fn task_named(&self, name: Option<&str>) -> Result<usize> {
        let names = Vec::from_iter(self.tasks.iter().map(|task| task.name.as_str()));
        let message = match (name, names.iter().position(|known| Some(*known) == name)) {
            (_, Some(task)) => return Ok(task),
            (None, _) if names.len() == 1 => return Ok(0),
            (None, _) => "the model has several tasks".into(),
            (Some(name), _) => format!("the model has no task {name}"),
        };
        let help = format!("name one with --task, or after `farm plan`: {}", words::names(&names));
        bail!(Problem::new(message, help))
    }

    /// "a, b > c"
    pub fn describe(
        &self,
        inputs: impl Iterator<Item = usize>,
        outputs: impl Iterator<Item = usize>,
    ) -> String {
        let name = |parameter: usize| self.parameters[parameter].name.as_str();
        let inputs = words::names(&Vec::from_iter(inputs.map(name)));
        format!("{inputs} > {}", words::names(&Vec::from_iter(outputs.map(name)))).trim().into()
    }
}
