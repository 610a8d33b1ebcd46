//! The operating system under a simulated worker. Its cases only take time on the virtual clock.

use std::collections::{BTreeMap, HashSet};
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal::{self, SIGKILL, SIGTERM};
use nix::unistd::Pid;

use super::controller::own_job;
use super::faults::Fault;
use super::job::supervise_signal;
use super::process::{self, world};
use super::scenario::Defect;
use super::{attempts, driver};
use crate::case::{CaseId, Failure, Outcome};
use crate::time::Timestamp;
use crate::worker::system::{Arrived, Exit, MOST_READY, Pipe, Pipes, Ready, Remark, System};
use crate::worker::{Assignment, Saving};

/// Above every id that Linux gives, so that no real process can be taken for a case.
const FIRST_GROUP: i32 = 1 << 30;

const FAILED: Outcome = Outcome::Failed(Failure::Exit(1));

pub struct SimulatedSystem {
    groups: BTreeMap<Pid, Group>,
    spawned: i32,
    /// Slurm has signalled the cases themselves, and the worker's TERM is still on its way.
    is_term_delayed: bool,
    memory_kills: u64,
}

/// The processes of one attempt.
struct Group {
    case: CaseId,
    began: Timestamp,
    /// The megabytes at which the kernel kills it, if it has too few.
    killed_at_memory: Option<u32>,
    /// When the first process exits, and how.
    exit_at: Timestamp,
    exit: Outcome,
    /// Whether a signal has cut the work short, whatever `exit` says.
    is_cut_short: bool,
    is_reaped: bool,
    /// For how long other processes outlive the first.
    lingers: Duration,
    /// How soon it exits after TERM, and how. `None` if it ignores that signal.
    at_term: Option<(Duration, Outcome)>,
}

fn killed_by(signal: Signal) -> Outcome {
    Outcome::Failed(Failure::Signal(signal as i32))
}

fn up_to(milliseconds: u64) -> Duration {
    Duration::from_millis(fastrand::u64(..milliseconds))
}

fn has_signal() -> bool {
    world(|world| world.processes[world.current].signal.is_some())
}

impl SimulatedSystem {
    pub fn open() -> Self {
        world(attempts::worker_opens);
        Self { groups: BTreeMap::new(), spawned: 0, is_term_delayed: false, memory_kills: 0 }
    }

    fn next_exit(&self) -> Option<(Timestamp, Pid)> {
        let unreaped = self.groups.iter().filter(|(_, group)| !group.is_reaped);
        unreaped.map(|(id, group)| (group.exit_at, *id)).min()
    }

    fn has_exit(&self) -> bool {
        self.next_exit().is_some_and(|(at, _)| at <= Timestamp::now())
    }

    /// Drops the groups whose last process has ended.
    fn sweep(&mut self) {
        let now = Timestamp::now();
        let is_gone = |_: &Pid, it: &mut Group| it.is_reaped && now >= it.exit_at + it.lingers;
        for (_, group) in self.groups.extract_if(.., is_gone) {
            world(|world| world.attempts.case_is_gone(group.case));
        }
    }

    fn kill_for_memory(&mut self) {
        self.memory_kills += 1;
        let neighbour = self.groups.values_mut().find(|it| !it.is_reaped && !it.is_cut_short);
        if let Some(group) = neighbour.filter(|_| world(|it| it.strikes(Fault::InnocentKill))) {
            (group.exit_at, group.exit) = (Timestamp::now(), killed_by(SIGKILL));
        }
    }

    fn deliver(&mut self, id: Pid, signal: Signal) {
        let (now, Some(group)) = (Timestamp::now(), self.groups.get_mut(&id)) else { return };
        let reaction = match signal {
            SIGTERM => group.at_term,
            SIGKILL => Some((Duration::ZERO, killed_by(SIGKILL))),
            _ => panic!("the simulated cases do not know {signal}"),
        };
        if let Some((delay, exit)) = reaction.filter(|(delay, _)| now + *delay < group.exit_at) {
            (group.exit_at, group.exit, group.is_cut_short) = (now + delay, exit, true);
        }
        if signal == SIGKILL {
            group.lingers = Duration::ZERO;
        }
        self.sweep();
    }
}

impl System for SimulatedSystem {
    fn open_pipes(&mut self, _: usize) -> Result<Pipes> {
        Ok(Pipes::default())
    }

    fn spawn(&mut self, assignment: &Assignment, slot: u32, _: Vec<OwnedFd>) -> Result<Pid> {
        let case = assignment.case;
        let (runtime, fails, defect) = world(|world| {
            world.note(format_args!("starts case {case} in slot {slot}"));
            attempts::case_starts(world, assignment, slot);
            let defect = world.scenario.bad_case.filter(|(bad, _)| *bad == case).map(|it| it.1);
            let runtime =
                world.scenario.case(case).runtime.saturating_sub(world.attempts.saved(case));
            (runtime, world.strikes(Fault::CaseFailure), defect)
        });
        let needs = world(|world| world.scenario.case(case).needs_memory);
        // A case that is alone can use all of the job's memory, whatever it holds.
        let (held, of_job) = (assignment.request.memory, world(|it| own_job(it).memory));
        let has = if self.groups.values().all(|it| it.is_reaped) { of_job } else { held };
        let killed_at_memory = (needs > has).then_some(held);
        let fails = fails | driver::push_children(assignment).is_err();
        let (runtime, exit) = match (defect, fails) {
            (Some(Defect::KillsWorker), _) => process::crash(),
            // A wrapper may turn the kill into any exit code.
            _ if killed_at_memory.is_some() => {
                (runtime.min(up_to(3000)), fastrand::choice([killed_by(SIGKILL), FAILED]).unwrap())
            }
            (Some(Defect::NeverEnds), _) => (Duration::MAX, Outcome::Succeeded),
            (Some(Defect::Fails), _) | (None, true) => (runtime, FAILED),
            (None, false) => (runtime, Outcome::Succeeded),
        };
        let leaves_processes = exit != Outcome::Succeeded && fastrand::u32(..4) == 0;
        let group = Group {
            case,
            began: Timestamp::now(),
            killed_at_memory,
            exit_at: Timestamp::now() + runtime,
            exit,
            is_cut_short: false,
            is_reaped: false,
            lingers: if leaves_processes { up_to(2000) } else { Duration::ZERO },
            at_term: match fastrand::u32(..8) {
                0 => None,
                1 | 2 => Some((up_to(200), Outcome::Succeeded)),
                _ => Some((Duration::ZERO, killed_by(SIGTERM))),
            },
        };
        self.spawned += 1;
        let id = Pid::from_raw(FIRST_GROUP + self.spawned);
        self.groups.insert(id, group);
        Ok(id)
    }

    fn watch(&mut self, _: u32, _: Pid, _: &[Pipe]) -> Result<()> {
        Ok(())
    }

    fn release(&mut self, _: u32) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self, time: Duration, ready: &mut [Ready; MOST_READY]) -> Result<usize> {
        let now = Timestamp::now();
        let time = self.next_exit().map_or(time, |(at, _)| time.min(at - now));
        if !has_signal() {
            assert!(now + time < now + Duration::MAX, "the worker would sleep for ever");
            if !time.is_zero() {
                world(|world| attempts::worker_sleeps(world, now + time));
            }
            process::sleep(time);
        }
        world(attempts::worker_wakes);
        ready[0] = Ready::Signals;
        Ok(usize::from(has_signal() || self.has_exit()))
    }

    fn take_signals(&mut self) -> Result<Arrived> {
        // Slurm sends CONT first. Without cgroups, its TERM may then reach the cases before the worker.
        let continued = has_signal() && !self.is_term_delayed;
        self.is_term_delayed = continued && !self.groups.is_empty() && fastrand::u32(..4) == 0;
        let mut stop = None;
        if self.is_term_delayed {
            let groups = Vec::from_iter(self.groups.keys().copied());
            groups.into_iter().for_each(|group| self.deliver(group, SIGTERM));
        } else if supervise_signal() {
            world(|world| world.attempts.worker_gets_term(world.current));
            stop = Some(SIGTERM);
        }
        Ok(Arrived { child_ended: self.has_exit(), continued, stop, ..Arrived::default() })
    }

    fn reap(&mut self) -> Option<(Pid, Exit, Option<Remark>)> {
        let now = Timestamp::now();
        let (_, id) = self.next_exit().filter(|(at, _)| *at <= now)?;
        let group = self.groups.get_mut(&id)?;
        group.is_reaped = true;
        let (case, outcome) = (group.case, group.exit);
        let truth = if group.is_cut_short { Outcome::Interrupted } else { outcome };
        let peak = group.killed_at_memory.filter(|_| !group.is_cut_short);
        world(|world| {
            world.note(format_args!("case {case} exits as {outcome:?}, and is {truth:?}"));
            world.attempts.case_exits(case, truth);
        });
        if peak.is_some() {
            self.kill_for_memory();
        }
        self.sweep();
        // The largest process may be only a part of the case.
        let peak_memory_kib = peak.map_or(0, |peak| u64::from(fastrand::u32(..2 * peak + 1)) << 10);
        Some((id, Exit { at: now, outcome, cpu_micros: 0, peak_memory_kib }, None))
    }

    fn signal(&mut self, id: Pid, signal: Signal) {
        if let Some(group) = self.groups.get(&id) {
            world(|world| world.attempts.case_is_signalled(group.case));
        }
        self.deliver(id, signal);
    }

    fn is_empty(&mut self, group: Pid) -> bool {
        self.sweep();
        !self.groups.contains_key(&group)
    }

    fn warn(&mut self, _: &HashSet<Pid>, signal: Signal) -> HashSet<Pid> {
        panic!("the simulation sends no warning, yet the worker passes on {signal}")
    }

    fn ask_to_save(&mut self, cases: &[(Pid, CaseId)], saving: &Saving) -> HashSet<CaseId> {
        let (now, mut asked) = (Timestamp::now(), HashSet::new());
        for (id, case) in cases {
            let Some(group) = self.groups.get_mut(id).filter(|it| now < it.exit_at) else {
                continue;
            };
            // A worker that is late through a stall still gives the whole grace, as far as Slurm lets it.
            if now + saving.grace > world(|world| own_job(world).ends_at) {
                world(|world| world.attempts.case_is_signalled(*case));
            }
            // A program that has only just begun has yet to set its handler.
            if now - group.began >= Duration::from_millis(20) && !group.is_cut_short {
                let exit = fastrand::choice([Outcome::Succeeded, FAILED]).unwrap();
                (group.exit_at, group.exit, group.is_cut_short) = (now + up_to(7000), exit, true);
                world(|world| world.attempts.case_saves(*case, now - group.began));
                asked.insert(*case);
            }
        }
        asked
    }

    fn memory_kills(&mut self) -> u64 {
        self.memory_kills
    }

    fn suspended(&mut self) -> Duration {
        Duration::ZERO
    }
}
