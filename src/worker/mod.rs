//! Runs cases in the slots of one node, and keeps their journal.
//!
//! Its owner gives the [`Worker`] instructions and calls [`Worker::turn`] in a loop, which sleeps
//! when nothing happens. This file starts the cases, `ending` and `more` judge their exits,
//! `deadline` stops them in time, and `saving` has them save first. They reach processes and
//! signals through [`system::System`]. `packed_cases` waits for the threads of `packing`.

pub mod affinity;
mod case_dirs;
mod case_launchers;
mod case_variables;
mod deadline;
mod direct;
mod ending;
mod environment;
mod exec;
mod forwards;
mod guardian;
mod host_script;
mod killed;
mod launch;
mod more;
mod oom;
mod outputs;
mod packed_cases;
mod packing;
mod pipe;
mod process;
mod programs;
mod protocol;
mod records;
mod relay;
pub mod savers;
mod saving;
pub mod script;
mod setup;
mod signals;
mod slurm_calls;
mod spawn;
pub mod srun;
mod startup;
mod surroundings;
mod suspension;
mod syscall;
pub mod system;
mod warning;

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

pub use self::case_dirs::{case_dir, case_of_dir};
pub use self::case_launchers::gpus;
use self::deadline::DeadlineCheck;
use self::ending::Halt;
pub use self::environment::{Environment, THREADS};
pub use self::guardian::MARK as WORKER_MARK;
pub use self::host_script::HostScript;
#[cfg(feature = "mpi")]
pub use self::host_script::HostScriptError;
pub use self::more::Allowance;
use self::outputs::Outputs;
use self::packed_cases::PackedCases;
use self::packing::Folder;
pub use self::packing::{Packing, Places, mirrored_by, unlinked};
use self::process::{Beginning, Process};
pub use self::protocol::{Assignment, Command, Instruction, Report, Variables};
pub use self::records::{JournalRecorder, Recorder};
pub use self::relay::{Notice, Relay, follow};
pub use self::saving::Saving;
pub use self::setup::Setup;
pub use self::signals::{Signals, USER_SIGNALS};
pub use self::slurm_calls::ANSWER_PATIENCE;
use self::slurm_calls::SlurmCalls;
use self::system::{Linux, MOST_READY, Pipe, Ready, System};
pub use self::warning::warn_process;
use crate::case::Stop;
use crate::store::fresh;
use crate::store::journal::{Record, Started};
use crate::store::output::Stream;
use crate::time::Timestamp;

/// A case queued this long is stuck behind slow ones, and another host should have it.
const QUEUE_PATIENCE: Duration = Duration::from_secs(1);
/// A pipe's usual capacity.
const READ_SIZE: usize = 1 << 16;
/// The most pipes that wait to be closed. The limit on open files leaves room for far more.
const MOST_FINISHED_PIPES: usize = 16;

pub struct Worker {
    setup: Setup,
    system: Box<dyn System>,
    /// How many of the kernel's kills for lack of memory have been put down to a case.
    explained_kills: u64,
    opened_at: Timestamp,
    /// How many attempts it has started.
    attempts: u64,
    buffer: Vec<u8>,
    free_slots: Vec<u32>,
    /// Pipes that have ended. They are closed once the next cases have started, to save time.
    finished_pipes: Vec<Pipe>,
    /// The cases that wait for a slot, each with the time at which it came.
    queue: VecDeque<(Assignment, Timestamp)>,
    /// The hasher is fixed, so that a simulated run visits them in the same order each time.
    processes: HashMap<Pid, Process, BuildHasherDefault<DefaultHasher>>,
    packed: PackedCases,
    reports: Vec<Report>,
    halt: Option<Halt>,
    /// An exit before this time may mean that Slurm is ending the job.
    doubt_until: Timestamp,
    /// The warning signals that have been passed on to the cases. No case starts after the first.
    warnings: Vec<Signal>,
    /// When to look again at the cases that are ending. Unset while all simply run.
    review_at: Option<Timestamp>,
    /// No running case reaches its timeout before then.
    timeout_at: Option<Timestamp>,
    slurm_calls: SlurmCalls,
    /// Set where Slurm can be asked for the deadline.
    deadline_check: Option<DeadlineCheck>,
    /// Whether this is a remote worker. The job's first worker tells those when to halt, and why.
    is_follower: bool,
    /// The length of the suspensions for which the timers have already been put off.
    suspended: Duration,
}

impl Worker {
    pub fn open(mut setup: Setup, signals: Signals) -> Result<Self> {
        seam!(open_worker(setup));
        Self::on(Box::new(Linux::open(&mut setup, signals)?), setup)
    }

    /// Opens a worker on the given operating system.
    pub fn on(mut system: Box<dyn System>, setup: Setup) -> Result<Self> {
        let mut worker = Self {
            free_slots: (0..setup.slots.len() as u32).rev().collect(),
            explained_kills: system.memory_kills(),
            setup,
            system,
            opened_at: Timestamp::now(),
            attempts: 0,
            buffer: vec![0; READ_SIZE],
            finished_pipes: Vec::new(),
            queue: VecDeque::new(),
            processes: HashMap::default(),
            packed: PackedCases::default(),
            reports: Vec::new(),
            halt: None,
            doubt_until: Timestamp::default(),
            warnings: Vec::new(),
            review_at: None,
            timeout_at: None,
            slurm_calls: SlurmCalls::default(),
            deadline_check: None,
            is_follower: false,
            suspended: Duration::ZERO,
        };
        // No case may start if a signal came while the node was being set up.
        worker.take_signals()?;
        Ok(worker)
    }

    pub fn obey(&mut self, instruction: Instruction) {
        let now = self.now();
        match instruction {
            Instruction::Run(assignment) => self.queue.push_back((assignment, now)),
            Instruction::Halt(stop) => self.halt(stop),
            Instruction::Warn(number) => {
                Signal::try_from(number).into_iter().for_each(|it| self.warn(it))
            }
            Instruction::Deadline(deadline) => self.move_deadline(deadline),
            Instruction::Delivered(case, result) => self.delivered(case, result),
            Instruction::Withdraw(case) => self.withdraw(case, now),
        }
    }

    /// Whether a slot has nothing to run.
    #[cfg(feature = "mpi")]
    pub fn is_waiting(&self) -> bool {
        self.busy_slots() + self.queue.len() < self.setup.host.slots as usize
    }

    fn busy_slots(&self) -> usize {
        self.setup.slots.len() - self.free_slots.len()
    }

    /// Starts the cases that have a slot, sleeps until something happens or until `wake_at`, and
    /// returns what has happened.
    pub fn turn(&mut self, wake_at: Option<Timestamp>) -> Vec<Report> {
        let result = self.try_turn(wake_at);
        self.halt_on_error(result);
        std::mem::take(&mut self.reports)
    }

    /// Ends the processes that the cases have left behind, and completes the journal.
    pub fn close(mut self, stop: &Stop) -> Result<()> {
        self.setup.packing.iter().for_each(Packing::sync_now);
        while !self.processes.is_empty() || self.packed.is_busy() {
            self.turn(None);
        }
        let stop = self.packed.stop_after(stop);
        self.setup.recorder.note(&Record::Closed(Timestamp::now(), stop))?;
        self.setup.recorder.sync()
    }

    fn try_turn(&mut self, wake_at: Option<Timestamp>) -> Result<()> {
        let now = self.now();
        self.keep_deadline(now);
        self.serve_queue()?;
        self.finished_pipes.clear();

        let mut ready = [Ready::Signals; MOST_READY];
        let count = self.system.wait(self.time_to_sleep(wake_at), &mut ready)?;
        for ready in &ready[..count] {
            match *ready {
                Ready::Signals => self.take_signals()?,
                Ready::Pipe(group, pipe) => _ = self.capture(group, pipe),
                Ready::Packing => self.take_packing_news(),
                Ready::Bell => {}
            }
        }

        let now = self.now();
        self.keep_deadline(now);
        self.take_answers(now);
        self.keep_packing_in_time(now);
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
            self.packing_timer(),
            self.slurm_calls.poll_at(),
            self.setup.recorder.sync_at(),
        ];
        timers.into_iter().flatten().min().map_or(Duration::MAX, |at| at - Timestamp::now())
    }

    /// Starts the queued cases, and returns to the scheduler those that must not or cannot start.
    fn serve_queue(&mut self) -> Result<()> {
        while let Some((mut assignment, since)) = self.queue.pop_front() {
            let returned = Report::Returned(assignment.case);
            let must_wait =
                assignment.is_queued && self.busy_slots() >= self.setup.host.slots as usize;
            if self.halt.is_some() || !self.warnings.is_empty() {
                self.reports.push(returned);
            } else if let Some(slot) = self.free_slots.pop_if(|_| !must_wait) {
                let started = match self.prepare_folder(&assignment, slot) {
                    Ok(Folder::Ready) => self.start(&mut assignment, slot),
                    Ok(Folder::BeingFilled) => Ok(()),
                    Err(error) => Err(error),
                };
                if let Err(error) = started {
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
        let cpus = assignment.request.all_cpus();
        let start = Started { case: assignment.case, at: self.now(), slot, cpus, output_from };
        assignment.input_folders.iter().for_each(|dir| fresh::refresh(&self.setup.dir.join(dir)));
        let outputs = Outputs::prepare(std::mem::take(&mut assignment.outputs))?;
        self.setup.recorder.introduce(assignment, slot)?;
        // The start is recorded first, since the case may kill the worker at once.
        self.setup.recorder.note(&Record::Started(start))?;
        let (beginning, cpus) = (self.begin(assignment), self.take_cpus(assignment));
        let group = self.system.spawn(assignment, slot, writers)?;

        let watched = self.system.watch(slot, group, &readers);
        let mut process = Process::new(group, start, readers, assignment);
        (process.outputs, process.beginning, process.cpus) = (outputs, beginning, cpus);
        self.timeout_at = self.timeout_at.into_iter().chain(process.due).min();
        self.processes.insert(group, process);
        self.halt_on_error(watched);
        Ok(())
    }

    fn begin(&mut self, assignment: &Assignment) -> Beginning {
        self.attempts += 1;
        let minds_kills = self.setup.allowance.memory.is_some();
        Beginning {
            memory_kills: if minds_kills { self.system.memory_kills() } else { 0 },
            alone_as: (self.busy_slots() == 1).then_some(self.attempts),
            is_second_try: assignment.past.is_suspect,
        }
    }

    /// Pins the case to the lowest CPUs that are free, which are the likeliest to be neighbours.
    fn take_cpus(&mut self, assignment: &mut Assignment) -> Vec<usize> {
        let (free, count) = (&mut self.setup.cpus_to_pin, assignment.request.all_cpus() as usize);
        if free.len() < count {
            return Vec::new();
        }
        free.sort_unstable();
        assignment.cpus = free.drain(..count).collect();
        assignment.cpus.clone()
    }

    /// Moves one read's worth of output to the file, and says whether there may be more.
    fn capture(&mut self, group: Pid, pipe: usize) -> bool {
        let Some(process) = self.processes.get_mut(&group) else { return false };
        self.finished_pipes.truncate(MOST_FINISHED_PIPES);
        let Some(bytes) = process.read(pipe, &mut self.buffer, &mut self.finished_pipes) else {
            return false;
        };
        if let Some(stream) = Stream::BOTH.get(pipe) {
            let captured = self.setup.recorder.capture(process.start.case, *stream, bytes);
            self.halt_on_error(captured);
        }
        true
    }
}
