//! A case's process group: its pipes, the stage that it has reached, and its exit.

use std::fmt::Display;
use std::io::ErrorKind;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::forwards::Forwards;
use super::outputs::Outputs;
use super::pipe::Pipe;
use super::{Assignment, Recorder};
use crate::case::{Failure, Outcome};
use crate::request::Request;
use crate::store::journal::{Ended, Started};
use crate::store::output::Stream;
use crate::time::Timestamp;

/// Enough for the end of a traceback.
const STDERR_TAIL: usize = 1000;

pub struct Process {
    pub group: Pid,
    pub start: Started,
    pub stage: Stage,
    /// Stdout, stderr, and then the forwarding pipes.
    pub pipes: Vec<Option<Pipe>>,
    pub forwards: Forwards,
    pub outputs: Outputs,
    pub request: Request,
    /// The CPUs that the worker has pinned it to.
    pub cpus: Vec<usize>,
    /// When the case times out.
    pub due: Option<Timestamp>,
    pub beginning: Beginning,
    /// For how long it has been suspended, which is left out of its runtime.
    pub suspended: Duration,
    /// Whether it has been passed a warning signal.
    pub is_warned: bool,
    /// Whether the checkpoint signal has reached it.
    pub is_saving: bool,
    /// Whether a halt has yet to send it any signal, so that its exit counts as usual.
    pub is_spared: bool,
    pub is_withdrawn: bool,
    stderr_tail: Vec<u8>,
}

/// How things stood when an attempt began. It tells later whether it has run out of memory.
#[derive(Default, Clone, Copy)]
pub struct Beginning {
    pub memory_kills: u64,
    /// How many attempts the worker had started, with this one, if no other was running.
    pub alone_as: Option<u64>,
    pub is_second_try: bool,
}

#[derive(Clone, Copy)]
pub enum Stage {
    Running,
    /// It has exited, but perhaps because the job is ending. It keeps its slot until that is known.
    InDoubt {
        exit: Exit,
        until: Timestamp,
    },
    /// It has been told to stop, for running too long or being withdrawn, or it has left processes
    /// behind that must be gone before its end is recorded.
    Overdue {
        exit: Option<Exit>,
        kill_at: Timestamp,
    },
    /// It has exited 0, and succeeds once the event loop has written the data that it forwarded.
    Delivering {
        exit: Exit,
    },
    /// The attempt is on record, and has left processes behind. They get `signal` at `at`.
    Leftovers {
        signal: Signal,
        at: Timestamp,
    },
}

impl Process {
    pub fn new(group: Pid, start: Started, pipes: Vec<Pipe>, assignment: &mut Assignment) -> Self {
        let (stage, pipes) = (Stage::Running, pipes.into_iter().map(Some).collect());
        Self {
            group,
            start,
            stage,
            pipes,
            forwards: Forwards::of(assignment),
            outputs: Outputs::default(),
            request: assignment.request,
            cpus: Vec::new(),
            due: assignment.request.time.map(|time| start.at + time),
            beginning: Beginning::default(),
            suspended: Duration::ZERO,
            is_warned: false,
            is_saving: false,
            is_spared: false,
            is_withdrawn: false,
            stderr_tail: Vec::new(),
        }
    }

    /// Returns what a pipe has ready, if anything. A pipe that has ended is moved to `finished`.
    pub fn read<'a>(
        &mut self,
        number: usize,
        buffer: &'a mut [u8],
        finished: &mut Vec<Pipe>,
    ) -> Option<&'a [u8]> {
        let pipe = self.pipes.get_mut(number)?;
        let bytes = match pipe.as_mut()?.read(buffer) {
            Ok(length @ 1..) => &buffer[..length],
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            _ => {
                finished.extend(pipe.take());
                return None;
            }
        };
        match Stream::BOTH.get(number) {
            Some(Stream::Stdout) => {}
            Some(Stream::Stderr) => self.note_stderr(bytes),
            None => self.forwards.collect(number - Stream::BOTH.len(), bytes),
        }
        Some(bytes)
    }

    /// Adds a line of farm's own to what the case has printed.
    pub fn add_to_stderr(
        &mut self,
        cause: impl Display,
        recorder: &mut dyn Recorder,
    ) -> Result<()> {
        self.add_line_to_stderr(&format!("farm: {cause:#}"), recorder)
    }

    pub fn add_line_to_stderr(&mut self, line: &str, recorder: &mut dyn Recorder) -> Result<()> {
        let line = format!("{line}\n").into_bytes();
        self.note_stderr(&line);
        recorder.capture(self.start.case, Stream::Stderr, &line)
    }

    /// Returns the record of the attempt's end.
    pub fn ended(&self, exit: Exit, output_to: u64) -> Ended {
        let Exit { at, outcome, cpu_micros, peak_memory_kib } = exit;
        let has_failed = matches!(outcome, Outcome::Failed(_));
        let stderr_tail = if has_failed { self.stderr_tail() } else { String::new() };
        Ended {
            start: self.start,
            at,
            outcome,
            cpu_micros,
            peak_memory_kib,
            output_to,
            stderr_tail,
        }
    }

    fn note_stderr(&mut self, bytes: &[u8]) {
        self.stderr_tail.extend(&bytes[bytes.len().saturating_sub(STDERR_TAIL)..]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
    }

    /// The last lines of stderr, without a first one that may be cut.
    fn stderr_tail(&self) -> String {
        let tail = String::from_utf8_lossy(&self.stderr_tail);
        let whole_lines = tail.trim_end().split_once('\n').map(|(_, rest)| rest);
        let is_cut = self.stderr_tail.len() == STDERR_TAIL;
        whole_lines.filter(|_| is_cut).unwrap_or(tail.trim_end()).to_owned()
    }
}

#[derive(Clone, Copy)]
pub struct Exit {
    pub at: Timestamp,
    pub outcome: Outcome,
    pub cpu_micros: u64,
    pub peak_memory_kib: u64,
}

impl Exit {
    /// Whether this is how a case would exit if Slurm were ending the job.
    pub fn looks_terminated(&self) -> bool {
        died_of(self.outcome, Signal::SIGTERM)
    }
}

/// What there is to know of a case's exit, besides its status.
pub enum Remark {
    /// A line for the end of the case's stderr.
    Stderr(String),
    /// The case has not started, and the worker must halt: the cause would stop the next one too.
    NoStart(anyhow::Error),
}

/// Whether the signal ended the process, or the process is a shell that reports so of its command.
pub fn died_of(outcome: Outcome, signal: Signal) -> bool {
    let failures = [Failure::Signal(signal as i32), Failure::Exit(128 + signal as i32)];
    failures.map(Outcome::Failed).contains(&outcome)
}
