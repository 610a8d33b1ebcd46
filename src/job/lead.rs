//! Leads a round's cases in one job or local run, from whichever source the farm has.

use anyhow::Result;

use crate::case::{Outcome, Stop};
use crate::executor::{EventLoop, RemoteWorkers, Source};
use crate::schedule::{Host, Rule, Scheduler};
use crate::state::round::Round;
use crate::state::round_files::WorkerName;
use crate::store::stats::SharedStats;
use crate::time::Timestamp;
use crate::worker::Worker;

pub struct Lead<'a> {
    pub round: &'a Round,
    pub name: WorkerName,
    /// The first is `worker`'s, and the others are those of `remote`.
    pub hosts: Vec<Host>,
    pub deadline: Option<Timestamp>,
    pub worker: &'a mut Worker,
    pub remote: &'a mut dyn RemoteWorkers,
    pub on_settle: &'a mut dyn FnMut(Outcome),
}

impl Lead<'_> {
    pub fn run(self) -> Result<Stop> {
        let (round, hosts) = (self.round, self.hosts.clone());
        round.plan.config.workload.offer(round, self.name, &hosts, |source| self.drive(source))
    }

    fn drive(self, source: &mut dyn Source) -> Stop {
        let Self { round, name, hosts, deadline, worker, remote, on_settle } = self;
        // Under `-1` no other job could take a case that this one refused.
        let has_share = round.plan.submission.as_ref().is_some_and(|s| s.share.is_some());
        let rule = if has_share { Rule::Off } else { round.plan.config.cutoff };
        let shared_stats = Some(SharedStats::new(round.files.evidence(), name.to_string()));
        let scheduler =
            &mut Scheduler::new(hosts, rule, Timestamp::now(), deadline, name.task.into());
        EventLoop { scheduler, source, worker, remote, shared_stats, on_settle }.run()
    }
}
