//! The loop that runs a job's cases: it carries out the scheduler's actions, lets the worker take
//! a turn, and tells the scheduler what the workers have reported.

use anyhow::Result;

use super::claim::claim;
use super::remote::RemoteWorkers;
use super::source::{Available, News, Source};
use crate::case::{Outcome, Stop};
use crate::schedule::{Action, Event, HostId, Scheduler};
use crate::store::stats::SharedStats;
use crate::time::Timestamp;
use crate::worker::{Assignment, Instruction, Report, Worker};

/// The node on which the loop runs.
const HERE: HostId = HostId(0);

/// Runs in the process of the job's first worker, so that no core is spent on coordination.
pub struct EventLoop<'a> {
    pub scheduler: &'a mut Scheduler,
    pub source: &'a mut dyn Source,
    pub worker: &'a mut Worker,
    pub remote: &'a mut dyn RemoteWorkers,
    /// Where the round's jobs share their runtimes, if they do.
    pub shared_stats: Option<SharedStats>,
    /// Called with the outcome of each case's last attempt.
    pub on_settle: &'a mut dyn FnMut(Outcome),
}

impl EventLoop<'_> {
    /// Returns why the job stops, once no case is running on any node.
    pub fn run(mut self) -> Stop {
        self.scheduler.expect_deadline_to_move();
        self.mind_sizes();
        loop {
            let now = Timestamp::now();
            if let Err(error) = self.take_news(now) {
                self.fail(&error);
            }
            while let Some(action) = self.scheduler.next(now) {
                match self.carry_out(action, now) {
                    Ok(Some(stop)) => {
                        // This only helps the jobs that start later, so it may fail.
                        _ = self
                            .shared_stats
                            .map(|shared| shared.publish(&self.scheduler.stats(now)));
                        return stop;
                    }
                    Ok(None) => {}
                    Err(error) => self.fail(&error),
                }
            }
            if self.scheduler.take_doubt() {
                self.worker.check_deadline();
            }
            let mut reports = self.remote.exchange();
            let wake_at = match reports.is_empty() {
                true => [self.scheduler.wake_at(), self.remote.wake_at(), self.source.wake_at()]
                    .into_iter()
                    .flatten()
                    .min(),
                false => Some(now),
            };
            reports.extend(self.worker.turn(wake_at));
            reports.into_iter().for_each(|report| self.handle_report(report));
        }
    }

    /// Returns why the job stops, if the action is to finish.
    fn carry_out(&mut self, action: Action, now: Timestamp) -> Result<Option<Stop>> {
        match action {
            Action::Claim(demand) => {
                let event = match self.source.available()? {
                    Available::Known(event) => event,
                    Available::ToClaim(list) => {
                        claim(list, self.scheduler.cutoff(), demand, Timestamp::now)?
                    }
                };
                let event = match event {
                    Event::NothingLeft if self.scheduler.is_idle() => self.source.run_dry(now)?,
                    event => event,
                };
                self.mind_sizes();
                self.scheduler.handle(event, now);
            }
            Action::Describe(case) => self.scheduler.admit(self.source.forecast_input(case), now),
            Action::Start { case, host, gpus, is_queued } => {
                if let Some(stop) = self.source.stop_reason() {
                    self.scheduler.handle(Event::Returned(case), now);
                    self.scheduler.stop(stop);
                    return Ok(None);
                }
                let assignment = self.source.start(case, host);
                let assignment =
                    assignment.inspect_err(|_| self.handle_report(Report::Returned(case)))?;
                self.send(host, Instruction::Run(Assignment { gpus, is_queued, ..assignment }));
            }
            Action::Settle { case, outcome } => {
                (self.on_settle)(outcome);
                if let Some(event) = self.source.settle(case, outcome)? {
                    self.scheduler.handle(event, now);
                }
            }
            Action::Release(cases) => self.source.release(&cases)?,
            Action::ExchangeStats => self.exchange_stats(now),
            Action::Halt(stop) => self.handle_report(Report::Halted(stop)),
            Action::Finish(stop) => return Ok(Some(stop)),
        }
        Ok(None)
    }

    fn mind_sizes(&mut self) {
        if self.source.has_mixed_sizes() {
            self.scheduler.expect_mixed_sizes();
        }
    }

    fn take_news(&mut self, now: Timestamp) -> Result<()> {
        let News { is_worth_a_claim, withdrawn } = self.source.news(now)?;
        if is_worth_a_claim {
            self.scheduler.handle(Event::News, now);
        }
        if !withdrawn.is_empty() {
            for (case, host) in self.scheduler.withdraw(&withdrawn) {
                self.send(host, Instruction::Withdraw(case));
            }
        }
        Ok(())
    }

    fn exchange_stats(&mut self, now: Timestamp) {
        let Some(shared) = &self.shared_stats else { return };
        match shared.publish(&self.scheduler.stats(now)).and_then(|()| shared.gather()) {
            Ok(others) => self.scheduler.handle(Event::Learned(others), now),
            // The cases can run without it.
            Err(error) => tracing::warn!("cannot share runtimes: {error:#}"),
        }
    }

    fn send(&mut self, host: HostId, instruction: Instruction) {
        match host {
            HERE => self.worker.obey(instruction),
            _ => self.remote.send(host, instruction),
        }
    }

    fn send_to_all(&mut self, instruction: Instruction) {
        self.worker.obey(instruction.clone());
        self.remote.send_to_all(instruction);
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.handle_report(Report::Halted(Stop::Error(format!("{error:#}"))));
    }

    fn handle_report(&mut self, report: Report) {
        let event = match report {
            Report::Ended { case, outcome, runtime } => {
                if let Err(error) = self.source.ended(case, outcome, runtime) {
                    self.fail(&error);
                }
                Event::Ended { case, outcome, runtime }
            }
            Report::Forward(case, parts) => {
                let result =
                    self.source.deliver(case, &parts).map_err(|error| format!("{error:#}"));
                if let Some(host) = self.scheduler.host_of(case) {
                    self.send(host, Instruction::Delivered(case, result));
                }
                return;
            }
            Report::Returned(case) => Event::Returned(case),
            Report::Halted(stop) => {
                self.send_to_all(Instruction::Halt(stop.clone()));
                // Another node's signal may be reported after this one has learnt its cause.
                match self.worker.halt_cause() {
                    Some(cause) if stop == Stop::Signal => Event::Stop(cause.clone()),
                    _ => Event::Stop(stop),
                }
            }
            Report::Warned(signal) => {
                self.send_to_all(Instruction::Warn(signal));
                Event::Stop(self.worker.halt_cause().cloned().unwrap_or(Stop::Warned))
            }
            Report::Deadline(deadline) => {
                self.scheduler.set_deadline(deadline, Timestamp::now());
                self.source.reconsider();
                return self.remote.send_to_all(Instruction::Deadline(deadline));
            }
            Report::Suspended(span) => {
                self.scheduler.skip(span);
                return self.source.reconsider();
            }
        };
        self.scheduler.handle(event, Timestamp::now());
    }
}
