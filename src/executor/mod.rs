//! Joins the scheduler to a source of cases and to the workers of one job.

mod claim;
mod source;

use anyhow::Result;

pub use self::claim::{CaseList, claim};
pub use self::source::{Available, Source};
use crate::case::{Outcome, Stop};
use crate::schedule::{Action, Event, HostId, Scheduler};
use crate::store::stats::SharedStats;
use crate::time::Timestamp;
use crate::worker::{Order, Report, Worker};

/// The leader's own node.
const HERE: HostId = HostId(0);

/// The job's workers on other nodes.
pub trait Crew {
    fn order(&mut self, host: HostId, order: Order);

    fn order_all(&mut self, order: Order);

    /// Sends the orders, and collects what has been reported.
    fn exchange(&mut self) -> Vec<Report>;

    /// When to exchange again.
    fn wake_at(&self) -> Option<Timestamp>;
}

/// The crew of a job on one node.
pub struct Nobody;

impl Crew for Nobody {
    fn order(&mut self, host: HostId, _: Order) {
        unreachable!("the scheduler was given no {host:?}");
    }

    fn order_all(&mut self, _: Order) {}

    fn exchange(&mut self) -> Vec<Report> {
        Vec::new()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        None
    }
}

/// The worker that also claims and assigns, so that no core is spent on coordination.
pub struct EventLoop<'a> {
    pub scheduler: &'a mut Scheduler,
    pub source: &'a mut dyn Source,
    pub worker: &'a mut Worker,
    pub crew: &'a mut dyn Crew,
    pub shared_stats: Option<SharedStats>,
    pub on_settle: &'a mut dyn FnMut(Outcome),
}

impl EventLoop<'_> {
    /// Returns once no case is running on any node.
    pub fn run(mut self) -> Stop {
        self.scheduler.expect_deadline_to_move();
        loop {
            let now = Timestamp::now();
            while let Some(action) = self.scheduler.next(now) {
                match self.carry_out(action, now) {
                    Ok(Some(stop)) => {
                        // For the jobs that start later, which can do without.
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
            let mut reports = self.crew.exchange();
            let wake_at = match reports.is_empty() {
                true => self.scheduler.wake_at().into_iter().chain(self.crew.wake_at()).min(),
                false => Some(now),
            };
            reports.extend(self.worker.turn(wake_at));
            reports.into_iter().for_each(|report| self.hear(report));
        }
    }

    fn carry_out(&mut self, action: Action, now: Timestamp) -> Result<Option<Stop>> {
        match action {
            Action::Claim(demand) => {
                let event = match self.source.available()? {
                    Available::Known(event) => event,
                    Available::ToClaim(list) => {
                        claim(list, self.scheduler.cutoff(), demand, Timestamp::now)?
                    }
                };
                self.scheduler.handle(event, now);
            }
            Action::Describe(case) => self.scheduler.admit(self.source.forecast_input(case), now),
            Action::Start { case, host } => {
                if let Some(stop) = self.source.stop_reason() {
                    self.scheduler.handle(Event::Returned(case), now);
                    self.scheduler.stop(stop);
                    return Ok(None);
                }
                let assignment = self.source.start(case, host);
                let assignment = assignment.inspect_err(|_| self.hear(Report::Returned(case)))?;
                self.order(host, Order::Run(assignment));
            }
            Action::Settle { case, outcome } => {
                (self.on_settle)(outcome);
                if let Some(event) = self.source.settle(case, outcome)? {
                    self.scheduler.handle(event, now);
                }
            }
            Action::Release(cases) => self.source.release(&cases)?,
            Action::ExchangeStats => self.exchange_stats(now),
            Action::Halt(stop) => self.hear(Report::Halted(stop)),
            Action::Finish(stop) => return Ok(Some(stop)),
        }
        Ok(None)
    }

    fn exchange_stats(&mut self, now: Timestamp) {
        let Some(shared) = &self.shared_stats else { return };
        match shared.publish(&self.scheduler.stats(now)).and_then(|()| shared.gather()) {
            Ok(others) => self.scheduler.handle(Event::Learned(others), now),
            // The cases can run without it.
            Err(error) => tracing::warn!("cannot share runtimes: {error:#}"),
        }
    }

    fn order(&mut self, host: HostId, order: Order) {
        match host {
            HERE => self.worker.obey(order),
            _ => self.crew.order(host, order),
        }
    }

    fn order_all(&mut self, order: Order) {
        self.worker.obey(order.clone());
        self.crew.order_all(order);
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.hear(Report::Halted(Stop::Error(format!("{error:#}"))));
    }

    fn hear(&mut self, report: Report) {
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
                    self.order(host, Order::Delivered(case, result));
                }
                return;
            }
            Report::Returned(case) => Event::Returned(case),
            Report::Halted(stop) => {
                self.order_all(Order::Halt(stop.clone()));
                // Another node's signal may be reported after this one has learnt its cause.
                match self.worker.halt_cause() {
                    Some(cause) if stop == Stop::Signal => Event::Stop(cause.clone()),
                    _ => Event::Stop(stop),
                }
            }
            Report::Warned(signal) => {
                self.order_all(Order::Warn(signal));
                Event::Stop(self.worker.halt_cause().cloned().unwrap_or(Stop::Warned))
            }
            Report::Deadline(deadline) => {
                self.scheduler.set_deadline(deadline, Timestamp::now());
                self.source.reconsider();
                return self.crew.order_all(Order::Deadline(deadline));
            }
            Report::Suspended(span) => {
                self.scheduler.skip(span);
                return self.source.reconsider();
            }
        };
        self.scheduler.handle(event, Timestamp::now());
    }
}
