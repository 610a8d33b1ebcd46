//! What a worker asks of the operating system, and how Linux answers.
//!
//! The rest of the worker only decides and keeps records, so the simulation of faults runs it
//! unchanged, on a [`System`] of its own.

use std::collections::HashSet;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::guardian::Guardian;
use super::oom::OomKills;
pub use super::pipe::Pipe;
pub use super::process::{Exit, Remark};
pub use super::signals::Arrived;
use super::spawn::Spawner;
use super::suspension::Suspensions;
use super::warning::warn_groups;
use super::{Assignment, Packing, Saving, Setup, Signals, savers};
use crate::case::{CaseId, Failure, Outcome};
use crate::store::output::Stream;
use crate::time::Timestamp;

/// The most that one wait reports.
pub const MOST_READY: usize = 64;
/// Pipes have their process group and number as their key in epoll, and no group is zero.
const SIGNALS_KEY: u64 = 0;
const PACKING_KEY: u64 = 1;
const BELL_KEY: u64 = 2;

/// The reading ends, and the writing ends.
pub type Pipes = (Vec<Pipe>, Vec<OwnedFd>);

/// Something that can be read without waiting.
#[derive(Clone, Copy)]
pub enum Ready {
    Signals,
    /// The pipe of this number, of the case with this process group.
    Pipe(Pid, usize),
    /// News from the threads that pack and unpack folders.
    Packing,
    /// The setup's bell, which only the worker's owner reads.
    Bell,
}

/// Starts and signals cases, and lets time pass. Each case is known by its process group.
pub trait System {
    /// Opens a case's pipes: for stdout, for stderr, and `extra` more.
    fn open_pipes(&mut self, extra: usize) -> Result<Pipes>;

    /// Makes a case's process, which may take any time to reach its program.
    fn spawn(&mut self, assignment: &Assignment, slot: u32, pipes: Vec<OwnedFd>) -> Result<Pid>;

    /// Has `wait` report on a case's pipes, and has the case killed if the worker dies.
    fn watch(&mut self, slot: u32, group: Pid, pipes: &[Pipe]) -> Result<()>;

    /// Forgets the case in `slot`, which has ended.
    fn release(&mut self, slot: u32) -> Result<()>;

    /// Sleeps for at most `time`. Fills `ready` from its start, and returns how far.
    fn wait(&mut self, time: Duration, ready: &mut [Ready; MOST_READY]) -> Result<usize>;

    fn take_signals(&mut self) -> Result<Arrived>;

    /// Collects one case whose first process has exited, if there is one.
    fn reap(&mut self) -> Option<(Pid, Exit, Option<Remark>)>;

    fn signal(&mut self, group: Pid, signal: Signal);

    /// Whether every process of the group has ended.
    fn is_empty(&mut self, group: Pid) -> bool;

    /// Sends a warning to the processes that handle it, and returns the groups that had one.
    fn warn(&mut self, groups: &HashSet<Pid>, signal: Signal) -> HashSet<Pid>;

    /// Sends the checkpoint signal to these cases, and returns those that had a process ready for it.
    fn ask_to_save(&mut self, cases: &[(Pid, CaseId)], saving: &Saving) -> HashSet<CaseId>;

    /// How many of the job's processes the kernel has killed for lack of memory.
    fn memory_kills(&mut self) -> u64;

    /// For how long the worker has been suspended, in all.
    fn suspended(&mut self) -> Duration;
}

pub(super) struct Linux {
    spawner: Spawner,
    guardian: Guardian,
    signals: Signals,
    epoll: Rc<Epoll>,
    /// The next case's pipes are opened while others run, and not between one and the next.
    spare_pipes: Option<Pipes>,
    suspensions: Suspensions,
    oom_kills: OomKills,
}

impl Linux {
    pub fn open(setup: &mut Setup, signals: Signals) -> Result<Self> {
        std::env::set_current_dir(&setup.dir)
            .with_context(|| format!("cannot enter {}", setup.dir.display()))?;
        let slots = setup.slots.len() as u32;
        // The limit is raised only where the slots need it, since the cases inherit it.
        let (needed, (soft, hard)) =
            (2 * u64::from(slots) + 256, getrlimit(Resource::RLIMIT_NOFILE)?);
        if soft < needed {
            setrlimit(Resource::RLIMIT_NOFILE, needed.min(hard), hard)?;
        }
        let epoll = Rc::new(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?);
        epoll.add(&signals, EpollEvent::new(EpollFlags::EPOLLIN, SIGNALS_KEY))?;
        if let Some(packing) = &setup.packing {
            epoll.add(packing.bell(), EpollEvent::new(EpollFlags::EPOLLIN, PACKING_KEY))?;
        }
        if let Some(bell) = &setup.bell {
            epoll
                .add(bell, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, BELL_KEY))?;
        }
        let node_folder = setup.packing.as_ref().map(Packing::node_folder);
        let guardian = Guardian::start(slots, node_folder, &mut setup.environment)?;
        let (spawner, suspensions) = (Spawner::new(setup, guardian.pipe())?, Suspensions::watch()?);
        let oom_kills = OomKills::of_this_process();
        Ok(Self { spawner, guardian, signals, epoll, spare_pipes: None, suspensions, oom_kills })
    }

    fn poll(&self, time: Duration, events: &mut [EpollEvent]) -> nix::Result<usize> {
        // epoll counts whole milliseconds, which is long for a rank that polls for its next case.
        if !time.is_zero() && time < Duration::from_millis(1) {
            let descriptor = PollFd::new(self.epoll.0.as_fd(), PollFlags::POLLIN);
            if ppoll(&mut [descriptor], Some(time.into()), None)? == 0 {
                return Ok(0);
            }
        }
        // The kernel may oversleep by a thousandth, which on days would miss the deadline.
        self.epoll.wait(events, EpollTimeout::from(time.as_millis().min(u16::MAX.into()) as u16))
    }
}

impl System for Linux {
    fn open_pipes(&mut self, extra: usize) -> Result<Pipes> {
        if let Some(spare) = self.spare_pipes.take_if(|_| extra == 0) {
            return Ok(spare);
        }
        let pipes = (0..Stream::BOTH.len() + extra).map(|_| Pipe::open(&self.epoll));
        pipes.collect::<nix::Result<_>>().context("cannot open a pipe")
    }

    fn spawn(&mut self, assignment: &Assignment, slot: u32, pipes: Vec<OwnedFd>) -> Result<Pid> {
        self.spawner.spawn(assignment, slot, pipes)
    }

    fn watch(&mut self, slot: u32, group: Pid, pipes: &[Pipe]) -> Result<()> {
        self.guardian.guard(slot, group)?;
        let key = |number: u64| (group.as_raw() as u64) << 32 | number;
        Ok(pipes.iter().zip(0..).try_for_each(|(pipe, number)| pipe.watch(key(number)))?)
    }

    fn release(&mut self, slot: u32) -> Result<()> {
        self.guardian.release(slot)
    }

    fn wait(&mut self, time: Duration, ready: &mut [Ready; MOST_READY]) -> Result<usize> {
        self.spare_pipes = self.open_pipes(0).ok();
        let mut events = [EpollEvent::empty(); MOST_READY];
        let count = match self.poll(time, &mut events) {
            // A process that is stopped and continued sees this even without a handler.
            Err(Errno::EINTR) => 0,
            count => count?,
        };
        for (ready, event) in ready.iter_mut().zip(&events[..count]) {
            *ready = match event.data() {
                SIGNALS_KEY => Ready::Signals,
                PACKING_KEY => Ready::Packing,
                BELL_KEY => Ready::Bell,
                key => Ready::Pipe(Pid::from_raw((key >> 32) as i32), key as u32 as usize),
            };
        }
        Ok(count)
    }

    fn take_signals(&mut self) -> Result<Arrived> {
        self.signals.take()
    }

    /// Collects only this thread's children, since other threads wait for their own.
    fn reap(&mut self) -> Option<(Pid, Exit, Option<Remark>)> {
        let mut status = 0;
        // SAFETY: zeroes are a valid `rusage`, and both pointers outlive the call.
        let (pid, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(-1, &mut status, libc::WNOHANG | libc::__WNOTHREAD, &mut usage), usage)
        };
        let pid = (pid > 0).then_some(Pid::from_raw(pid))?;
        // SAFETY: with these flags, `wait4` reports only processes that have ended.
        let (status, remark) = unsafe { self.spawner.reaped(pid, ExitStatus::from_raw(status)) };
        let outcome = match status.code() {
            Some(0) => Outcome::Succeeded,
            Some(code) => Outcome::Failed(Failure::Exit(code)),
            None => Outcome::Failed(Failure::Signal(status.signal()?)),
        };
        let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
        let cpu_micros = micros(usage.ru_utime) + micros(usage.ru_stime);
        let peak_memory_kib = usage.ru_maxrss as u64;
        let exit = Exit { at: Timestamp::now(), outcome, cpu_micros, peak_memory_kib };
        Some((pid, exit, remark))
    }

    fn signal(&mut self, group: Pid, signal: Signal) {
        // It fails only if the group is gone.
        _ = killpg(group, signal);
    }

    fn is_empty(&mut self, group: Pid) -> bool {
        killpg(group, None).is_err()
    }

    fn warn(&mut self, groups: &HashSet<Pid>, signal: Signal) -> HashSet<Pid> {
        warn_groups(groups, signal)
    }

    fn ask_to_save(&mut self, cases: &[(Pid, CaseId)], saving: &Saving) -> HashSet<CaseId> {
        savers::signal(cases, saving.signal, &saving.mark)
    }

    fn memory_kills(&mut self) -> u64 {
        self.oom_kills.count()
    }

    fn suspended(&mut self) -> Duration {
        self.suspensions.total()
    }
}
