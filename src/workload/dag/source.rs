//! Offers the tasks of a round's DAG to a job, leaving out those that earlier rounds have done.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::walk::{DagWalk, Forwarding, TaskRole, WalkOptions};
use super::{Dag, listing};
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::{Available, Source};
use crate::schedule::{Event, ForecastInput, Host, HostId};
use crate::state::{Ledger, Round, Setbacks, State, StopCheck};
use crate::store::forward::Forwarder;
use crate::worker::{Assignment, THREADS};
use crate::workload::requests::{Pasts, Requests};

struct DagSource<'a> {
    ledger: &'a Ledger,
    /// The walk reads these too, for each task's request.
    pasts: Rc<RefCell<Pasts<'a>>>,
    walk: DagWalk<'a>,
    stop_check: StopCheck<'a>,
}

pub fn offer(
    round: &Round,
    hosts: &[Host],
    run: impl FnOnce(&mut dyn Source) -> Stop,
) -> Result<Stop> {
    // The round has one job, so the ledger has all that has happened, even before a requeue.
    let (dag, ledger) = (listing::frozen_in(round)?, Ledger::of(round)?);
    let mut source = DagSource::new(round, &dag, &ledger, hosts)?;
    let stop = run(&mut source);
    source.walk.close().map(|()| stop)
}

impl<'a> DagSource<'a> {
    pub fn new(round: &'a Round, dag: &'a Dag, ledger: &'a Ledger, hosts: &[Host]) -> Result<Self> {
        let (table, setbacks) = (ledger.table()?, Setbacks::of(ledger));
        let (requests, usual) = (Requests::new(&round.plan, hosts), round.plan.config.request());
        let pasts = Rc::new(RefCell::new(Pasts::new(ledger, &round.plan)));
        let past = {
            let pasts = pasts.clone();
            move |task| pasts.borrow().of(table.get(task).id)
        };
        // A task that its own CPUs, memory or GPUs rule out is an error, which the walk reports.
        let waits_for_more = |task| {
            let asked = dag.request(task, usual);
            let may_run = requests.fits(&requests.complete(asked, past(task)))
                && requests.may_resume(past(task));
            !may_run && hosts.iter().any(|host| host.could_hold(asked))
        };
        let role = |task| match ledger.state(task) {
            State::Succeeded => TaskRole::Done,
            _ if waits_for_more(task) => TaskRole::LeftOut,
            _ if !round.plan.includes(table.get(task).id) => TaskRole::LeftOut,
            _ if setbacks.is_set_aside(task, round.plan.origin) => TaskRole::LeftOut,
            _ if setbacks.needs_whole_job(task) => TaskRole::RunsAlone(table.get(task).id),
            _ if setbacks.runs_apart(task) => TaskRole::RunsApart(table.get(task).id),
            _ => TaskRole::Runs(table.get(task).id),
        };
        let roles = (0..dag.len()).map(role).collect();
        let request = Box::new(move |task| requests.complete(dag.request(task, usual), past(task)));
        let tries = round.plan.config.tries;
        let options = WalkOptions { tries, request, max_failures: None, longest_path_first: true };
        let walk = DagWalk::new(dag, roles, options, hosts, forwarding(round, dag, ledger)?);
        if let Some(task) = walk.first_too_large() {
            bail!(listing::too_large(dag, task, hosts));
        }
        Ok(Self { ledger, pasts, walk, stop_check: StopCheck::of(round) })
    }
}

fn forwarding<'a>(round: &Round, dag: &'a Dag, ledger: &'a Ledger) -> Result<Forwarding<'a>> {
    let table = ledger.table()?;
    // The key holds the round since which the task's results count, so a task that the user runs
    // again forwards its data again.
    let key = |task| format!("{} {}", dag.name(task), table.get(task).since);
    let is_done = |old: &str| {
        let task = old.split(' ').next().and_then(|name| dag.index_of(name));
        task.is_none_or(|task| key(task) != old || ledger.state(task) == State::Succeeded)
    };
    let forwarder =
        Forwarder::open(round.farm.forwarding_log(), round.farm.dir.clone(), None, is_done)?;
    Ok(Forwarding { forwarder, key: Box::new(key) })
}

impl Source for DagSource<'_> {
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        ForecastInput { ran_for: self.ledger.ran_for(case), ..self.walk.forecast_input(case) }
    }

    fn available(&mut self) -> Result<Available<'_>> {
        self.walk.available()
    }

    fn stop_reason(&mut self) -> Option<Stop> {
        self.stop_check.check()
    }

    fn start(&mut self, case: CaseId, host: HostId) -> Result<Assignment> {
        let mut assignment = self.walk.start(case, host)?;
        assignment.past = self.pasts.borrow().of(case);
        assignment.variables.push(("ID".into(), case.to_string()));
        if std::env::var_os(THREADS).is_none() {
            assignment.variables.push((THREADS.into(), assignment.request.cpus.max(1).to_string()));
        }
        Ok(assignment)
    }

    fn deliver(&mut self, case: CaseId, parts: &[Vec<u8>]) -> Result<()> {
        self.walk.deliver(case, parts)
    }

    fn ended(&mut self, case: CaseId, outcome: Outcome, _: Duration) -> Result<()> {
        self.pasts.borrow_mut().add(case, outcome);
        Ok(())
    }

    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>> {
        self.walk.settle(case, outcome)
    }
}
