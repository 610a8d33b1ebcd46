//! A worker whose cases only take time. Its scheduler, supply and journal are the real ones.

use std::time::Duration;

use anyhow::Result;

use super::controller::own_place;
use super::faults::Fault;
use super::job::take_signal;
use super::process::{self, world};
use super::world::Vice;
use crate::case::{CaseId, Failure, Outcome, Stop};
use crate::executor::{Available, Source, claim};
use crate::job::deadline::margin;
use crate::job::this_job::ThisJob;
use crate::schedule::{Action, Event, Host, Rule, Scheduler};
use crate::store::FORMAT;
use crate::store::journal::{Ended, Journal, Opened, Record, Started};
use crate::store::stats::SharedStats;
use crate::time::Timestamp;
use crate::workload::table::source::TableSource;

struct Worker<'a> {
    scheduler: Scheduler,
    supply: TableSource<'a>,
    journal: Journal,
    evidence: SharedStats,
    /// Each with the time at which it will end, and how.
    running: Vec<(Started, Timestamp, Outcome)>,
    /// `None` once it is halting.
    deadline: Option<Timestamp>,
}

pub fn work(job: &ThisJob) -> Result<()> {
    let (round, name) = (&job.round, job.leader);
    let submission = round.plan.submission.as_ref().unwrap();
    let (at, limit, slots) =
        (Timestamp::now(), submission.time_limit.unwrap(), fastrand::u32(1..=3));
    let deadline = Some(at + limit - margin(limit));
    let mut journal = Journal::create(round.files.journal(name))?;
    let opened = Opened { format: FORMAT, at, slots, cpus: slots, deadline, ..Opened::default() };
    journal.append(&Record::Opened(opened))?;

    let rule = if submission.share.is_some() { Rule::Off } else { round.plan.config.cutoff };
    let mut worker = Worker {
        scheduler: Scheduler::new(
            vec![Host::with_slots(slots)],
            rule,
            at,
            deadline,
            name.task.into(),
        ),
        supply: TableSource::new(round, name, &[Host::with_slots(slots)])?,
        journal,
        evidence: SharedStats::new(round.files.evidence(), name.to_string()),
        running: Vec::new(),
        deadline,
    };
    let stop = loop {
        if let Some(stop) = take_signal(job) {
            worker.halt(stop);
        }
        match worker.turn() {
            Ok(Some(stop)) => break stop,
            Ok(None) => {}
            Err(error) => worker.halt(Stop::Error(format!("{error:#}"))),
        }
    };
    world(|world| world.note(format_args!("stops: {stop}")));
    worker.supply.close()?;
    worker.journal.append(&Record::Closed(Timestamp::now(), stop))
}

impl Worker<'_> {
    fn turn(&mut self) -> Result<Option<Stop>> {
        let now = Timestamp::now();
        match self.scheduler.next(now) {
            Some(Action::Claim(demand)) => {
                let event = match self.supply.available()? {
                    Available::Known(event) => event,
                    Available::ToClaim(list) => {
                        claim(list, self.scheduler.cutoff(), demand, Timestamp::now)?
                    }
                };
                self.scheduler.handle(event, now);
            }
            Some(Action::Describe(case)) => {
                self.scheduler.admit(self.supply.forecast_input(case), now)
            }
            Some(Action::Start { case, .. }) => self
                .start(case)
                .inspect_err(|_| self.scheduler.handle(Event::Returned(case), now))?,
            Some(Action::Settle { case, outcome }) => drop(self.supply.settle(case, outcome)?),
            Some(Action::Release(cases)) => self.supply.release(&cases)?,
            Some(Action::ExchangeStats) => {
                let published = self.evidence.publish(&self.scheduler.stats(now));
                if let Ok(others) = published.and_then(|()| self.evidence.gather()) {
                    self.scheduler.handle(Event::Learned(others), now);
                }
            }
            Some(Action::Halt(stop)) => self.halt(stop),
            Some(Action::Finish(stop)) => return Ok(Some(stop)),
            None => self.wait()?,
        }
        Ok(None)
    }

    fn start(&mut self, case: CaseId) -> Result<()> {
        let start = Started { case, at: Timestamp::now(), slot: 0, cpus: 1, output_from: 0 };
        self.journal.append(&Record::Started(start))?;
        let (runtime, fails, vice) = world(|world| {
            world.note(format_args!("starts case {case}"));
            let job = &world.controller.jobs[own_place(world).unwrap()];
            world.witness.started(case, world.current, job);
            let vice = world.bad_case.filter(|(bad, _)| *bad == case).map(|(_, vice)| vice);
            (world.runtimes[case.0 as usize - 1], world.strikes(Fault::CaseFailure), vice)
        });
        let (runtime, outcome) = match (vice, fails) {
            (Some(Vice::KillsWorker), _) => process::crash(),
            (Some(Vice::NeverEnds), _) => (Duration::MAX, Outcome::Interrupted),
            (Some(Vice::Fails), _) | (None, true) => (runtime, Outcome::Failed(Failure::Exit(1))),
            (None, false) => (runtime, Outcome::Succeeded),
        };
        self.running.push((start, Timestamp::now() + runtime, outcome));
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        let ends = self.running.iter().map(|(_, at, _)| *at);
        let wake_at = ends.chain(self.scheduler.wake_at()).chain(self.deadline).min();
        let wake_at = wake_at.expect("the worker would sleep for ever");
        if world(|world| world.processes[world.current].signal.is_none()) {
            process::sleep(wake_at - Timestamp::now());
        }
        while let Some(place) = self.running.iter().position(|(_, at, _)| *at <= Timestamp::now()) {
            let (start, _, outcome) = self.running.remove(place);
            self.end(start, outcome)?;
        }
        if self.deadline.is_some_and(|deadline| deadline <= Timestamp::now()) {
            self.halt(Stop::TimeLimit);
        }
        Ok(())
    }

    fn end(&mut self, start: Started, outcome: Outcome) -> Result<()> {
        let (case, at) = (start.case, Timestamp::now());
        world(|world| {
            world.note(format_args!("case {case} ends: {outcome:?}"));
            world.witness.ended(case, outcome);
        });
        self.scheduler.handle(Event::Ended { case, outcome, runtime: at - start.at }, at);
        self.journal.append(&Record::Ended(Ended {
            start,
            at,
            outcome,
            cpu_micros: 0,
            peak_memory_kib: 0,
            output_to: 0,
            stderr_tail: String::new(),
        }))?;
        world(|world| world.witness.recorded(case, outcome));
        Ok(())
    }

    /// A record that cannot be written changes nothing, as the worker is leaving anyway.
    fn halt(&mut self, stop: Stop) {
        if self.deadline.take().is_some() {
            self.scheduler.handle(Event::Stop(stop.clone()), Timestamp::now());
            _ = self.journal.append(&Record::Halting(Timestamp::now(), stop));
        }
        for (start, ..) in std::mem::take(&mut self.running) {
            _ = self.end(start, Outcome::Interrupted);
        }
    }
}
