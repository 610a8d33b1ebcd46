//! Leads a round's cases in one job or local run, from whichever source the farm has.

use anyhow::Result;

use super::supply::{Places, Supply};
use super::tasks::{self, Tasks};
use crate::case::{Outcome, Stop};
use crate::executor::{Crew, Leader, Source};
use crate::farm::config;
use crate::farm::round::{Round, WorkerName};
use crate::farm::workflow;
use crate::schedule::{Cutoff, Host, Policy, Scheduler};
use crate::store::runtimes::SharedRuntimes;
use crate::time::Timestamp;
use crate::worker::Worker;

pub struct Lead<'a> {
    pub round: &'a Round,
    pub name: WorkerName,
    /// The first is `worker`'s, and the others are the crew's.
    pub hosts: Vec<Host>,
    pub deadline: Option<Timestamp>,
    pub worker: &'a mut Worker,
    pub crew: &'a mut dyn Crew,
    pub on_settle: &'a mut dyn FnMut(Outcome),
}

impl Lead<'_> {
    pub fn run(self) -> Result<Stop> {
        let round = self.round;
        if let Some(dag) = workflow::frozen_in(round)? {
            let ledger = tasks::ledger_of(round)?;
            let mut tasks = Tasks::new(round, &dag, &ledger, &self.hosts)?;
            let stop = self.drive(&mut tasks);
            tasks.close().map(|()| stop)
        } else {
            let widest = self.hosts.iter().map(|host| host.cpus).max().unwrap_or(1);
            let mut supply = Supply::new(round, Places::of(round, self.name)?, widest)?;
            let stop = self.drive(&mut supply);
            supply.close().map(|()| stop)
        }
    }

    fn drive(self, source: &mut dyn Source) -> Stop {
        let Self { round, name, hosts, deadline, worker, crew, on_settle } = self;
        // Under `-1` no other job could take a case that this one refused.
        let may_refuse = round.plan.submission.as_ref().is_some_and(|s| s.share.is_none());
        let cutoff = match (round.plan.config.cutoff, deadline) {
            (config::Cutoff::Quantile(quantile), Some(at)) if may_refuse => {
                Cutoff::at_quantile(quantile, at, hosts.iter().map(|h| u64::from(h.slots)).sum())
            }
            _ => Cutoff::default(),
        };
        let share = || SharedRuntimes::new(round.files.runtimes(), name.to_string(), deadline);
        let shared_runtimes = may_refuse.then(share);
        let scheduler = &mut Scheduler::new(hosts, cutoff, Policy::FAIR);
        Leader { scheduler, source, worker, crew, shared_runtimes, on_settle }.run()
    }
}
