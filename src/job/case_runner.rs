//! Runs a round's cases in one job or local run: joins the workload's source of cases, the
//! scheduler and the workers in the executor's loop.

use anyhow::Result;

use crate::case::{Outcome, Stop};
use crate::executor::{EventLoop, RemoteWorkers};
use crate::schedule::{Host, Rule, Scheduler};
use crate::state::{Round, WorkerName};
use crate::store::stats::SharedStats;
use crate::time::Timestamp;
use crate::worker::Worker;

pub struct CaseRunner<'a> {
    pub round: &'a Round,
    pub name: WorkerName,
    /// The first host is `worker`'s own, and the others are those of the job's other workers.
    pub hosts: Vec<Host>,
    pub deadline: Option<Timestamp>,
    pub worker: &'a mut Worker,
    pub remote: &'a mut dyn RemoteWorkers,
    pub on_settle: &'a mut dyn FnMut(Outcome),
}

impl CaseRunner<'_> {
    pub fn run(self) -> Result<Stop> {
        let Self { round, name, hosts, deadline, worker, remote, on_settle } = self;
        // Under `-1` no other job could take a case that this one refused.
        let submission = round.plan.submission.as_ref();
        let has_share = submission.is_some_and(|it| it.share.is_some());
        let rule = if has_share { Rule::Off } else { round.plan.config.cutoff };
        let has_time_min =
            submission.is_some_and(|it| it.least_time.is_some() && it.least_time != it.time_limit);
        let may_have_promises =
            round.plan.is_open || !round.plan.config.largest_asked.time.is_zero();
        let shared_stats = Some(SharedStats::new(round.files.evidence(), name.to_string()));
        round.plan.config.workload.offer(round, name, &hosts, |source| {
            let (now, seed) = (Timestamp::now(), name.task.into());
            let scheduler = &mut Scheduler::new(hosts.clone(), rule, now, deadline, seed);
            scheduler.cutoff().may_be_short = has_time_min && may_have_promises;
            if submission.is_some_and(|it| it.args.auto) {
                scheduler.expect_later_jobs();
            }
            if let Some(checkpoints) = round.plan.config.checkpoints {
                scheduler.cutoff().expect_checkpoints(checkpoints.grace);
            }
            EventLoop { scheduler, source, worker, remote, shared_stats, on_settle }.run()
        })
    }
}
