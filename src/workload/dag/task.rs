//! Reads what follows a task's name: its options, and then its command.

use std::borrow::Cow;
use std::num::NonZeroU32;

use super::words;
use crate::problem::Problem;
use crate::request::{self, OwnRequest};

/// Forwards are limited because each pipe takes a descriptor in the worker and in the task.
const MOST_FORWARDS: usize = 64;

#[derive(Clone, Copy)]
pub struct TaskOptions {
    pub cpus: u32,
    pub memory: u32,
    pub priority: i32,
    pub tries: Option<NonZeroU32>,
    /// Whether the line ends in `#FARM`.
    pub has_request: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct TaskCommand {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The variable that names each pipe, and the file that gets its data.
    pub pipe_forwards: Vec<(String, String)>,
    /// Each file that the task writes, and the file that gets its data.
    pub file_forwards: Vec<(String, String)>,
}

/// Checks all of `line`, but returns only the options that scheduling needs.
pub fn options(line: &str) -> Result<TaskOptions, Problem> {
    let (line, request) = request::split(line);
    let options = read(line, &mut TaskCommand::default(), |_| {})?;
    let Some(own) = request.map(OwnRequest::parse).transpose()? else { return Ok(options) };
    if (options.cpus != 1 && own.cpus.is_some()) || (options.memory > 0 && own.memory.is_some()) {
        let message = "the task gives its CPUs or its memory twice";
        return Err(Problem::new(message, "keep either -c and -m, or cpus and mem after #FARM"));
    }
    Ok(TaskOptions { has_request: true, ..options })
}

pub fn command(line: &str) -> Result<TaskCommand, Problem> {
    let (mut command, mut words) = (TaskCommand::default(), Vec::new());
    read(request::command_of(line), &mut command, |word| words.push(word.into_owned()))?;
    Ok(TaskCommand { words, ..command })
}

/// Returns the options in `line`, adds its forwards to `forwards`, and gives each word of its
/// command to `take_word`.
fn read(
    mut line: &str,
    forwards: &mut TaskCommand,
    mut take_word: impl FnMut(Cow<str>),
) -> Result<TaskOptions, Problem> {
    let mut options =
        TaskOptions { cpus: 1, memory: 0, priority: 0, tries: None, has_request: false };
    let program = loop {
        let word = words::next(&mut line)?.filter(|word| !word.is_empty()).ok_or_else(|| {
            Problem::new("the task has no program", "write TASK id [options] program [arguments]")
        })?;
        if !word.starts_with('-') {
            break word;
        }
        match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some((option, value)) => set(option, value, &mut options, forwards)?,
            None => {
                let value = words::next(&mut line)?.unwrap_or_default();
                set(&word, &value, &mut options, forwards)?;
            }
        }
    };
    take_word(program);
    while let Some(word) = words::next(&mut line)? {
        take_word(word);
    }
    Ok(options)
}

fn set(
    option: &str,
    value: &str,
    options: &mut TaskOptions,
    forwards: &mut TaskCommand,
) -> Result<(), Problem> {
    let wants = |what: &str, example: &str| {
        let message = format!("{option} needs {what}, and has {value:?}");
        Problem::new(message, format!("write, for example, {option} {example}"))
    };
    match option {
        "-m" | "--request-memory" => {
            options.memory = amount(value).ok_or_else(|| wants("a number of megabytes", "2000"))?;
        }
        "-c" | "--request-cpus" => {
            options.cpus = amount(value).ok_or_else(|| wants("a number of CPUs", "4"))?;
        }
        "-t" | "--tries" => {
            let tries: u32 = value.parse().map_err(|_| wants("a number of tries", "3"))?;
            options.tries = NonZeroU32::new(tries.max(1));
        }
        "-p" | "--priority" => {
            options.priority = value.parse().map_err(|_| wants("a whole number", "10"))?;
        }
        "-f" | "--pipe-forward" => forwards
            .pipe_forwards
            .push(pair(value).ok_or_else(|| wants("VARIABLE=FILE", "RESULTS=results.txt"))?),
        "-F" | "--file-forward" => forwards
            .file_forwards
            .push(pair(value).ok_or_else(|| wants("SOURCE=FILE", "part.txt=results.txt"))?),
        _ => {
            return Err(Problem::new(
                format!("unknown task option {option}"),
                "the options are -m, -c, -t, -p, -f and -F; a program's own go after its name",
            ));
        }
    }
    if forwards.pipe_forwards.len() + forwards.file_forwards.len() > MOST_FORWARDS {
        let message =
            format!("the task has more than {MOST_FORWARDS} forwards, which is the limit");
        return Err(Problem::new(message, "forward to fewer files"));
    }
    Ok(())
}

/// Reads a number that is not negative. A fraction rounds up.
fn amount(text: &str) -> Option<u32> {
    let number: f64 = text.parse().ok()?;
    (0.0..=i32::MAX.into()).contains(&number).then_some(number.ceil() as u32)
}

fn pair(text: &str) -> Option<(String, String)> {
    let (from, to) = text.split_once('=').filter(|(a, b)| !a.is_empty() && !b.is_empty())?;
    Some((from.into(), to.into()))
}
