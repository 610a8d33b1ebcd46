//! Feeds a job from its round's DAG.

use anyhow::{Result, bail};

use super::Dag;
use super::listing;
use super::walk::{Forwarding, Part, Rules, Workflow};
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::{Available, Source};
use crate::schedule::{Event, ForecastInput, Host, HostId};
use crate::state::ledger::{Ledger, State};
use crate::state::round::Round;
use crate::state::setbacks::Setbacks;
use crate::state::stop_check::StopCheck;
use crate::store::forward::Forwarder;
use crate::worker::THREADS;

use crate::worker::Assignment;

struct DagSource<'a> {
    ledger: &'a Ledger,
    workflow: Workflow<'a>,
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
    source.workflow.close().map(|()| stop)
}

impl<'a> DagSource<'a> {
    pub fn new(round: &'a Round, dag: &'a Dag, ledger: &'a Ledger, hosts: &[Host]) -> Result<Self> {
        let (table, setbacks) = (ledger.table()?, Setbacks::of(ledger));
        let part = |task| match ledger.state(task) {
            State::Succeeded => Part::Done,
            _ if !round.plan.includes(table.get(task).id) => Part::LeftOut,
            _ if setbacks.is_set_aside(task, round.plan.origin) => Part::LeftOut,
            _ if setbacks.needs_whole_job(task) => Part::RunsAlone(table.get(task).id),
            _ if setbacks.runs_apart(task) => Part::RunsApart(table.get(task).id),
            _ => Part::Runs(table.get(task).id),
        };
        let parts = (0..dag.len()).map(part).collect();
        let (tries, request) = (round.plan.config.tries, round.plan.config.request());
        let rules = Rules { tries, request, max_failures: None, longest_path_first: true };
        let workflow = Workflow::new(dag, parts, rules, hosts, forwarding(round, dag, ledger)?);
        if let Some(task) = workflow.misfit() {
            bail!(listing::too_large(dag, task, hosts));
        }
        Ok(Self { ledger, workflow, stop_check: StopCheck::of(round) })
    }
}

fn forwarding<'a>(round: &Round, dag: &'a Dag, ledger: &'a Ledger) -> Result<Forwarding<'a>> {
    let table = ledger.table()?;
    // A task that the user has run afresh forwards afresh.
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
        ForecastInput { ran_for: self.ledger.ran_for(case), ..self.workflow.forecast_input(case) }
    }

    fn available(&mut self) -> Result<Available<'_>> {
        self.workflow.available()
    }

    fn stop_reason(&mut self) -> Option<Stop> {
        self.stop_check.check()
    }

    fn start(&mut self, case: CaseId, host: HostId) -> Result<Assignment> {
        let mut assignment = self.workflow.start(case, host)?;
        assignment.variables.push(("ID".into(), case.to_string()));
        if std::env::var_os(THREADS).is_none() {
            assignment.variables.push((THREADS.into(), assignment.request.cpus.max(1).to_string()));
        }
        Ok(assignment)
    }

    fn deliver(&mut self, case: CaseId, parts: &[Vec<u8>]) -> Result<()> {
        self.workflow.deliver(case, parts)
    }

    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>> {
        self.workflow.settle(case, outcome)
    }
}
