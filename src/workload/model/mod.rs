//! Declarative models, which say what files can be computed from which. See `docs/models.md`.
//!
//! A model has four kinds of element. A *parameter* is a file or a list of files, a *module* is a
//! command, and an *operation* applies a module to parameters. The model's `<task>`, a
//! [`ModelTask`], says which parameters are given and which are wanted. In this folder "task"
//! always means that, although elsewhere in farm it is a workflow's case. An *instance* is an
//! operation applied to one element of its lists, or to all its files if it does not fan out.
//!
//! - `syntax` reads the file, `check` makes a [`Model`] of it, and `planner` finds plans.
//! - `execution` says which work items are ready, as results come in. Each item becomes a case.
//! - `goal` chooses a round's task and plan, and `resume` decides which `results` of earlier rounds
//!   still count, with the help of `fingerprints`.
//! - `source` offers the ready items to a job's executor.

mod check;
mod execution;
mod fingerprints;
pub mod goal;
pub mod planner;
mod results;
pub mod resume;
pub mod source;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use self::execution::DataFiles;
use crate::case::Failure;
use crate::problem::Problem;
use crate::request::{OwnRequest, Request};
use crate::template::Template;
use crate::{text, wording};

const MAX_FILE_BYTES: u64 = 50_000_000;

/// A model that has passed the check. Its elements refer to each other by index.
pub struct Model {
    pub text: String,
    /// Reports misspelt placeholders. They keep a round from starting, but do not keep a stored
    /// round's model from being read.
    misspellings: Option<Problem>,
    pub parameters: Vec<Parameter>,
    pub modules: Vec<Module>,
    pub operations: Vec<Operation>,
    pub tasks: Vec<ModelTask>,
}

pub struct Parameter {
    pub name: String,
    /// The files' extension with its dot, or empty.
    pub extension: String,
    /// The number of files, if the parameter is a list.
    pub list: Option<u32>,
}

pub struct Module {
    pub name: String,
    /// The command. Its variables are the module's placeholders, the inputs first.
    pub signature: Template,
    pub cores: u32,
    pub walltime: Option<Duration>,
    /// Its `mem`, `gpus` and `time`.
    pub own: OwnRequest,
    pub is_mpi: bool,
}

impl Module {
    /// Returns the farm's `usual` request, with what this module asks for.
    pub fn request(&self, usual: Request) -> Request {
        let (cpus, ranks) = if self.is_mpi { (1, self.cores) } else { (self.cores, 1) };
        let timeout = self.walltime.map_or(usual.timeout, |_| Failure::Walltime);
        self.own.over(Request { cpus, ranks, time: self.walltime.or(usual.time), timeout, ..usual })
    }
}

pub struct Operation {
    pub name: String,
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub module: usize,
    /// The number of instances, if the operation has one for each element of its lists.
    pub fan_out: Option<u32>,
    pub run_condition: Option<Template>,
    /// Whether the operation is a loop, which repeats while `run_condition` holds.
    pub repeats: bool,
    /// The `split_condition`, and the task that takes over an instance's work when it holds.
    pub split: Option<(Template, usize)>,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub parameter: usize,
    /// Whether each instance gets one element of this list, rather than the whole list.
    pub by_element: bool,
}

pub struct ModelTask {
    pub name: String,
    pub given: Vec<usize>,
    pub wanted: Vec<usize>,
    /// The operations to run, if the task lists them in place of asking for a plan.
    pub operations: Option<Vec<usize>>,
}

impl Operation {
    pub fn input_parameters(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().map(|input| input.parameter)
    }

    pub fn output_parameters(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().map(|output| output.parameter)
    }

    pub fn reads(&self, parameter: usize) -> bool {
        self.inputs.iter().any(|input| input.parameter == parameter)
    }

    /// Whether the operation can *decline*: end without its outputs, as its condition is false.
    pub fn may_decline(&self) -> bool {
        self.run_condition.is_some() && !self.only_refines()
    }

    /// Whether the operation is a loop that writes only new values of its own inputs.
    pub fn only_refines(&self) -> bool {
        self.repeats && self.output_parameters().all(|output| self.reads(output))
    }

    /// Whether the operation has no predicate, and so simply runs its module.
    pub fn is_plain(&self) -> bool {
        self.run_condition.is_none() && self.split.is_none()
    }
}

impl Model {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::parse(text::read(path, MAX_FILE_BYTES)?, &name)?)
    }

    /// Reads the user's own file, to plan or run it. Unlike `read`, refuses misspelt placeholders.
    pub fn read_to_run(path: &Path) -> Result<Self> {
        let mut model = Self::read(path)?;
        model.misspellings.take().map_or(Ok(model), |misspellings| Err(misspellings.into()))
    }

    /// Whether the file is an attempt at a model, however mistaken, and not another program's.
    pub fn is_meant_by(path: &Path) -> bool {
        // Without its zero bytes, UTF-16 shows the same words.
        text::read_start(path).is_ok_and(|start| syntax::resembles_model(&start.replace('\0', "")))
    }

    /// Parses `text` as TOML if the name `file` ends in `.toml`, and otherwise as XML.
    pub fn parse(text: String, file: &str) -> Result<Self, Problem> {
        check::check(syntax::read(&text, file)?, text, file)
    }

    /// Returns the index of the named task. The name may be left out if the model has one task.
    pub fn task_named(&self, name: Option<&str>) -> Result<usize> {
        let names = Vec::from_iter(self.tasks.iter().map(|task| task.name.as_str()));
        let message = match (name, names.iter().position(|known| Some(*known) == name)) {
            (_, Some(task)) => return Ok(task),
            (None, _) if names.len() == 1 => return Ok(0),
            (None, _) => "the model has several tasks".into(),
            (Some(name), _) => format!("the model has no task {name}"),
        };
        let help =
            format!("name one with --task, or after `farm plan`: {}", wording::names(&names));
        bail!(Problem::new(message, help))
    }

    fn files(&self, parameter: usize) -> DataFiles {
        DataFiles::of(&self.parameters[parameter])
    }

    /// Returns the parameters that the operations of `plan` write, once for each writer.
    fn outputs_of(&self, plan: &[usize]) -> impl Iterator<Item = usize> {
        plan.iter().flat_map(|step| self.operations[*step].output_parameters())
    }

    /// Words the two sides as the model does: `a, b > c`.
    pub fn describe(
        &self,
        inputs: impl Iterator<Item = usize>,
        outputs: impl Iterator<Item = usize>,
    ) -> String {
        let name = |parameter: usize| self.parameters[parameter].name.as_str();
        let inputs = wording::names(&Vec::from_iter(inputs.map(name)));
        format!("{inputs} > {}", wording::names(&Vec::from_iter(outputs.map(name)))).trim().into()
    }
}
