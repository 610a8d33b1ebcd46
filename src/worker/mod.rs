//! Runs cases in the slots of one node: a single event loop that sleeps when nothing happens.

pub mod affinity;
mod deadline;
mod ending;
mod environment;
mod forwards;
mod guardian;
mod host_script;
mod launchers;
mod oom;
mod outputs;
mod plain;
mod process;
mod protocol;
mod questions;
mod records;
mod relay;
pub mod script;
mod setup;
mod signals;
mod spawn;
pub mod srun;
mod suspension;
pub mod system;
mod warning;

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use self::deadline::Inquiry;
use self::ending::Halt;
pub use self::environment::{Environment, THREADS};
use self::forwards::Forwards;
#[cfg(feature = "mpi")]
pub use self::host_script::Fault;
pub use self::host_script::HostScript;
pub use self::launchers::gpus;
use self::oom::OomKills;
use self::outputs::Outputs;
pub use self::plain::is_executable;
use self::process::Process;
pub use self::protocol::{Assignment, Command, Order, Report, Variables};
pub use self::questions::PATIENCE;
use self::questions::Questions;
pub use self::records::{Recorder, Records};
pub use self::relay::{Notice, Relay, follow};
pub use self::setup::{Setup, Slot};
pub use self::signals::{Signals, USER_SIGNALS};
pub use self::spawn::case_dir;
use self::system::{Linux, MOST_READY, Ready, System};
pub use self::warning::warn_process;
use crate::case::{Failure, Stop};
use crate::request::Request;
use crate::store::fresh;
use crate::store::journal::{Record, Started};
use crate::store::output::Stream;
use crate::time::Timestamp;

/// A case queued this long is stuck behind slow ones, and another host should have it.
const QUEUE_PATIENCE: Duration = Duration::from_secs(1);
/// A pipe's usual capacity.
const READ_SIZE: usize = 1 << 16;
/// Well within the open files that are allowed beside the slots' own.
const MOST_SPENT_PIPES: usize = 16;

pub struct Worker {
    setup: Setup,
    system: Box<dyn System>,
    oom_kills: OomKills,
    buffer: Vec<u8>,
    free_slots: Vec<u32>,
    /// Pipes are closed while cases run, and not between one and the next.
    spent_pipes: Vec<File>,
    queue: VecDeque<(Assignment, Timestamp)>,
    /// The hasher is fixed, so that a simulated run visits them in the same order each time.
    processes: HashMap<Pid, Process, BuildHasherDefault<DefaultHasher>>,
    reports: Vec<Report>,
    halt: Option<Halt>,
    /// Exits until then may be Slurm's doing.
    doubt_until: Timestamp,
    /// The warning signals that the cases have been passed. No case starts after the first.
    warnings: Vec<Signal>,
    /// Set while a process is in doubt or has leftovers.
    review_at: Option<Timestamp>,
    /// No running case reaches its timeout before then.
    timeout_at: Option<Timestamp>,
    questions: Questions,
    /// Set where Slurm can be asked for the deadline.
    inquiry: Option<Inquiry>,
    /// Set on a job's other nodes, which the first worker tells when to halt, and why.
    is_follower: bool,
    /// The suspensions so far, by which the timers have been put off.
    suspended: Duration,
}

impl Worker {
    pub fn open(mut setup: Setup, signals: Signals) -> Result<Self> {
        seam!(open_worker(setup));
        Self::on(Box::new(Linux::open(&mut setup, signals)?), setup)
    }

    pub fn on(system: Box<dyn System>, setup: Setup) -> Result<Self> {
        let mut worker = Self {
            free_slots: (0..setup.slots.len() as u32).rev().collect(),
            setup,
            system,
            oom_kills: OomKills::of_this_process(),
            buffer: vec![0; READ_SIZE],
            spent_pipes: Vec::new(),
            queue: VecDeque::new(),
            processes: HashMap::default(),
            reports: Vec::new(),
            halt: None,
            doubt_until: Timestamp::default(),
            warnings: Vec::new(),
            review_at: None,
            timeout_at: None,
            questions: Questions::default(),
            inquiry: None,
            is_follower: false,
            suspended: Duration::ZERO,
        };
        // No case may start if a signal came while the node was being set up.
        worker.take_signals()?;
        Ok(worker)
    }

    pub fn obey(&mut self, order: Order) {
        let now = self.now();
        match order {
            Order::Run(assignment) => self.queue.push_back((assignment, now)),
            Order::Halt(stop) => self.halt(stop),
            Order::Warn(number) => {
                Signal::try_from(number).into_iter().for_each(|it| self.warn(it))
            }
            Order::Deadline(deadline) => self.move_deadline(deadline),
            Order::Delivered(case, result) => self.delivered(case, result),
        }
    }

    /// Whether a slot has nothing to run.
    #[cfg(feature = "mpi")]
    pub fn is_waiting(&self) -> bool {
        self.free_slots.len() > self.queue.len()
    }

    /// Starts what it can, then sleeps until something happens, or until `wake_at`.
    pub fn turn(&mut self, wake_at: Option<Timestamp>) -> Vec<Report> {
        if let Err(error) = self.try_turn(wake_at) {
            self.fail(&error);
        }
        std::mem::take(&mut self.reports)
    }

    /// Sees off what the cases left behind, and completes the journal.
    pub fn close(mut self, stop: &Stop) -> Result<()> {
        while !self.processes.is_empty() {
            self.turn(None);
        }
        self.setup.recorder.note(&Record::Closed(Timestamp::now(), stop.clone()))?;
        self.setup.recorder.sync()
    }

    fn try_turn(&mut self, wake_at: Option<Timestamp>) -> Result<()> {
        let now = self.now();
        self.mind_deadline(now);
        self.serve_queue()?;
        self.spent_pipes.clear();

        let mut ready = [Ready::Signals; MOST_READY];
        let count = self.system.wait(self.time_to_sleep(wake_at), &mut ready)?;
        for ready in &ready[..count] {
            match *ready {
                Ready::Signals => self.take_signals()?,
                Ready::Pipe(group, pipe) => _ = self.capture(group, pipe),
            }
        }

        let now = self.now();
        self.mind_deadline(now);
        self.take_answers(now);
        if self.timeout_at.take_if(|at| now >= *at).is_some() {
            // A case may have ended in time while this process was stopped.
            self.take_signals()?;
            self.end_overdue(now);
        }
        if self.review_at.take_if(|at| now >= *at).is_some() {
            self.review(now);
        }
        if self.setup.recorder.sync_at().is_some_and(|at| now >= at) {
            self.setup.recorder.sync()?;
        }
        Ok(())
    }

    fn time_to_sleep(&self, wake_at: Option<Timestamp>) -> Duration {
        if !self.reports.is_empty() {
            return Duration::ZERO;
        }
        let queue_stale_at = self.queue.front().map(|(_, since)| *since + QUEUE_PATIENCE);
        let timers = [
            wake_at,
            self.deadline_timer(),
            queue_stale_at,
            self.timeout_at,
            self.review_at,
            self.questions.poll_at(),
            self.setup.recorder.sync_at(),
        ];
        timers.into_iter().flatten().min().map_or(Duration::MAX, |at| at - Timestamp::now())
    }

    fn serve_queue(&mut self) -> Result<()> {
        while let Some((mut assignment, since)) = self.queue.pop_front() {
            let returned = Report::Returned(assignment.case);
            if self.halt.is_some() || !self.warnings.is_empty() {
                self.reports.push(returned);
            } else if let Some(slot) = self.free_slots.pop() {
                if let Err(error) = self.start(&mut assignment, slot) {
                    self.queue.push_front((assignment, since));
                    return Err(error);
                }
            } else if Timestamp::now() - since >= QUEUE_PATIENCE {
                self.reports.push(returned);
            } else {
                self.queue.push_front((assignment, since));
                break;
            }
        }
        Ok(())
    }

    fn start(&mut self, assignment: &mut Assignment, slot: u32) -> Result<()> {
        let (readers, writers) = self.system.open_pipes(assignment.pipe_forwards.len())?;
        let output_from = self.setup.recorder.output_position();
        let Request { cpus, time, has_own_time, .. } = assignment.request;
        let start = Started { case: assignment.case, at: self.now(), slot, cpus, output_from };
        assignment.input_folders.iter().for_each(|dir| fresh::refresh(&self.setup.dir.join(dir)));
        let outputs = Outputs::prepare(std::mem::take(&mut assignment.outputs))?;
        self.setup.recorder.introduce(assignment, slot)?;
        // On record first, in case the first thing it does is take the worker down.
        self.setup.recorder.note(&Record::Started(start))?;
        let group = self.system.spawn(assignment, slot, writers)?;

        let failure = if has_own_time { Failure::Walltime } else { Failure::Timeout };
        let due = time.map(|time| (start.at + time, failure));
        self.timeout_at = self.timeout_at.into_iter().chain(due.map(|(at, _)| at)).min();
        let watched = self.system.watch(slot, group, &readers);
        let mut process = Process::new(group, start, readers, Forwards::of(assignment));
        (process.outputs, process.due) = (outputs, due);
        self.processes.insert(group, process);
        if let Err(error) = watched {
            self.fail(&error);
        }
        Ok(())
    }

    /// Moves one read's worth of output to the file, and says whether there may be more.
    fn capture(&mut self, group: Pid, pipe: usize) -> bool {
        let Some(process) = self.processes.get_mut(&group) else { return false };
        self.spent_pipes.truncate(MOST_SPENT_PIPES);
        let Some(bytes) = process.read(pipe, &mut self.buffer, &mut self.spent_pipes) else {
            return false;
        };
        if let Some(stream) = Stream::BOTH.get(pipe)
            && let Err(error) = self.setup.recorder.capture(process.start.case, *stream, bytes)
        {
            self.fail(&error);
        }
        true
    }
}
