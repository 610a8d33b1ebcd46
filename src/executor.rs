//! Joins the scheduler to a source of cases and to the workers of one job.

use anyhow::Result;

use crate::case::{CaseId, Outcome, Stop};
use crate::schedule::{Action, Event, HostId, Runtimes, Scheduler, Want};
use crate::time::Timestamp;
use crate::worker::{Assignment, Order, Report, Worker};

/// The leader's own node.
const HERE: HostId = HostId(0);

/// Where a job's cases come from.
pub trait Source {
    fn claim(&mut self, want: Want) -> Result<Event>;

    /// How to run a case that was offered.
    fn assignment(&self, case: CaseId) -> Assignment;

    fn settle(&mut self, case: CaseId, outcome: Outcome);

    fn release(&mut self, cases: &[CaseId]) -> Result<()>;

    /// Trades this job's runtimes for those of the others, when that is due.
    fn trade_runtimes(&mut self, own: &Runtimes, now: Timestamp) -> Option<Runtimes>;
}

/// The job's workers on other nodes.
pub trait Crew {
    fn order(&mut self, host: HostId, order: Order);

    fn halt(&mut self, stop: &Stop);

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

    fn halt(&mut self, _: &Stop) {}

    fn exchange(&mut self) -> Vec<Report> {
        Vec::new()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        None
    }
}

/// The worker that also claims and assigns, so that no core is spent on coordination.
pub struct Leader<'a> {
    pub scheduler: &'a mut Scheduler,
    pub source: &'a mut dyn Source,
    pub worker: &'a mut Worker,
    pub crew: &'a mut dyn Crew,
}

impl Leader<'_> {
    /// Returns once no case is running on any node.
    pub fn run(mut self) -> Stop {
        loop {
            let now = Timestamp::now();
            if let Some(others) = self.source.trade_runtimes(self.scheduler.runtimes(), now) {
                self.scheduler.handle(Event::Learned(others), now);
            }
            while let Some(action) = self.scheduler.next(now) {
                match self.carry_out(action, now) {
                    Ok(Some(stop)) => return stop,
                    Ok(None) => {}
                    Err(error) => self.hear(Report::Halted(Stop::Error(format!("{error:#}")))),
                }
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
            Action::Claim(want) => self.scheduler.handle(self.source.claim(want)?, now),
            Action::Start { case, host } => {
                let order = Order::Run(self.source.assignment(case));
                match host {
                    HERE => self.worker.obey(order),
                    _ => self.crew.order(host, order),
                }
            }
            Action::Settle { case, outcome } => self.source.settle(case, outcome),
            Action::Release(cases) => self.source.release(&cases)?,
            Action::Finish(stop) => return Ok(Some(stop)),
        }
        Ok(None)
    }

    fn hear(&mut self, report: Report) {
        let event = match report {
            Report::Ended { case, outcome, runtime } => Event::Ended { case, outcome, runtime },
            Report::Returned(case) => Event::Returned(case),
            Report::Halted(stop) => {
                self.worker.obey(Order::Halt(stop.clone()));
                self.crew.halt(&stop);
                Event::Stop(stop)
            }
        };
        self.scheduler.handle(event, Timestamp::now());
    }
}
