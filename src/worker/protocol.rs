//! What a worker is told, and what it reports.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::{CaseId, Outcome, Stop};
use crate::request::{Past, Request};
use crate::schedule::Devices;
use crate::time::Timestamp;

pub type Variables = Vec<(String, String)>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub case: CaseId,
    pub request: Request,
    pub past: Past,
    /// The GPUs that the scheduler has given the case.
    pub gpus: Devices,
    /// Whether the node was full, so that the case must wait for a slot.
    pub is_queued: bool,
    pub command: Command,
    pub variables: Variables,
    /// The names of variables. Each gets the descriptor of a pipe whose data is forwarded.
    pub pipe_forwards: Vec<String>,
    /// Files to forward, and delete, when the case has ended.
    pub file_forwards: Vec<PathBuf>,
    /// The CPUs to pin the case to. If there are none, the worker may choose some.
    pub cpus: Vec<usize>,
    /// Files that the case must write, each with the name that it gets once the case has succeeded.
    pub outputs: Vec<(PathBuf, PathBuf)>,
    /// Folders in which other nodes may have written the case's inputs, relative to the worker's.
    pub input_folders: Box<[PathBuf]>,
    /// Whatever the worker's [`Recorder`] needs to know.
    pub label: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// A line for bash to read.
    Line(String),
    /// A program and its arguments, which no shell reads.
    Words(Vec<String>),
}

impl Assignment {
    pub fn new(case: CaseId, request: Request, command: Command, variables: Variables) -> Self {
        Self {
            case,
            request,
            past: Past::default(),
            gpus: Devices::default(),
            is_queued: false,
            command,
            variables,
            pipe_forwards: Vec::new(),
            file_forwards: Vec::new(),
            cpus: Vec::new(),
            outputs: Vec::new(),
            input_folders: Box::default(),
            label: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "nearly every instruction is a `Run`")]
pub enum Instruction {
    Run(Assignment),
    /// End the running cases, and start no more.
    Halt(Stop),
    /// Pass the signal of this number to the running cases, and start no more.
    Warn(i32),
    /// Take this in place of the setup's deadline.
    Deadline(Option<Timestamp>),
    /// Answers [`Report::Forward`], with the cause if the data could not be written.
    Delivered(CaseId, Result<(), String>),
    /// End this case, or return it if it has not started. Its attempt counts as interrupted.
    Withdraw(CaseId),
}

/// Each assignment is answered by one `Ended` or `Returned`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Ended {
        case: CaseId,
        outcome: Outcome,
        runtime: Duration,
    },
    /// The case has not started, and will not start here.
    Returned(CaseId),
    /// The data of a case's pipes and then its files. The case succeeds only once that is written.
    Forward(CaseId, Vec<Vec<u8>>),
    /// The worker is ending its cases, and starts no more.
    Halted(Stop),
    /// The worker has passed on a warning, the signal of this number.
    Warned(i32),
    /// The deadline that Slurm has just given, or the old one if Slurm has not answered.
    Deadline(Option<Timestamp>),
    /// The first worker has been suspended for so long, and has put its deadline off by as much.
    Suspended(Duration),
}
