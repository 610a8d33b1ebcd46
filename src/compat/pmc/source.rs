//! Offers the DAG's tasks to the scheduler, and writes PMC's logs and rescue file as they run.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use tracing::{debug, error, trace, warn};

use super::PmcArgs;
use super::events::EventLogs;
use super::node::NodeRanks;
use super::records::{self, Label, Tally};
use super::rescue::{self, Rescue};
use crate::case::{CaseId, Failure, Outcome};
use crate::executor::{Available, Source};
use crate::problem::Problem;
use crate::request::Request;
use crate::schedule::{Event, ForecastInput, HostId};
use crate::store::forward::Forwarder;
use crate::time::Timestamp;
use crate::worker::{Assignment, Command};
use crate::workload::dag::Dag;
use crate::workload::dag::walk::{DagWalk, Forwarding, TaskRole, WalkOptions};

/// The source of cases for a PMC run. A case's id is its task's index in the DAG.
pub struct PmcSource<'a> {
    args: &'a PmcArgs,
    dag: &'a Dag,
    walk: DagWalk<'a>,
    rescue: Rescue,
    events: EventLogs,
    /// The nodes, with what is free on each.
    nodes: Vec<NodeRanks>,
    running: HashMap<CaseId, Try>,
    first_start: Option<Timestamp>,
    unfinished: usize,
    tally: Tally,
}

struct Try {
    number: u64,
    host: HostId,
    affinity: Vec<usize>,
}

impl<'a> PmcSource<'a> {
    pub fn new(args: &'a PmcArgs, dag: &'a Dag, nodes: &[NodeRanks]) -> Result<Self> {
        let rescue_path = args.rescue.clone().unwrap_or_else(|| args.dag_with("rescue"));
        let done = if args.skip_rescue { None } else { rescue::read(&rescue_path, dag)? };
        let mut roles: Vec<_> =
            (0..dag.len() as u64).map(|task| TaskRole::Runs(CaseId(task))).collect();
        done.iter().flatten().for_each(|task| roles[*task] = TaskRole::Done);

        // Without a rescue file the workflow starts over, and so does its forwarding.
        let is_settled = |name: &str| {
            done.is_none() || dag.index_of(name).is_none_or(|task| roles[task] == TaskRole::Done)
        };
        let (log, dir) = (args.dag_with("forwarding"), std::env::current_dir()?);
        let most_open = args.maxfds.filter(|most| *most > 0);
        let forwarder = Forwarder::open(log, dir, most_open, is_settled)?;
        let forwarding = Forwarding { forwarder, key: Box::new(|task| dag.name(task).into()) };
        let walk_options = WalkOptions {
            tries: args.tries.get(),
            max_failures: Some(args.max_failures).filter(|most| *most > 0),
            longest_path_first: false,
            request: Box::new(|task| request(dag, task)),
        };
        let hosts: Vec<_> = nodes.iter().map(|node| node.host).collect();
        let walk = DagWalk::new(dag, roles, walk_options, &hosts, forwarding);
        if let Some(task) = walk.first_too_large() {
            let (name, Request { cpus, memory, .. }) = (dag.name(task), request(dag, task));
            bail!(Problem::new(
                format!("FATAL ERROR: No host is capable of running task {name}"),
                format!("it has -c {cpus} -m {memory}; see also --host-cpus and --host-memory"),
            ));
        }

        let done = done.unwrap_or_default();
        let rescue = Rescue::create(&rescue_path, done.iter().map(|task| dag.name(*task)))?;
        let mut events = EventLogs::open(args)?;
        nodes[1..].iter().for_each(|node| events.free(&node.name, node.host));
        Ok(Self {
            args,
            dag,
            walk,
            rescue,
            events,
            nodes: nodes.into(),
            running: HashMap::new(),
            first_start: None,
            unfinished: dag.len() - done.len(),
            tally: Tally::default(),
        })
    }

    /// Returns whether every task has succeeded, in this run or before, with the tally and the
    /// logs.
    pub fn close(self) -> (bool, Tally, EventLogs) {
        let closed = self.walk.close().inspect_err(|error| error!("{error:#}"));
        (self.unfinished == 0 && closed.is_ok(), self.tally, self.events)
    }
}

/// A task's `-c` and `-m`. pegasus-mpi-cluster knows no other request, so `#FARM` is a mere comment.
fn request(dag: &Dag, task: usize) -> Request {
    dag.options_over(task, Request::ONE_CPU)
}

impl Source for PmcSource<'_> {
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        self.walk.forecast_input(case)
    }

    fn available(&mut self) -> Result<Available<'_>> {
        self.walk.available()
    }

    fn start(&mut self, case: CaseId, host: HostId) -> Result<Assignment> {
        let (dag, task) = (self.dag, case.0 as usize);
        let (name, Request { cpus, memory, .. }) = (dag.name(task), request(dag, task));
        let mut assignment = self.walk.start(case, host)?;
        let program = match &assignment.command {
            Command::Words(words) => words[0].clone(),
            Command::Line(line) => line.clone(),
        };
        let pegasus_id = dag.pegasus_id(task).map(Into::into);
        assignment.label =
            postcard::to_stdvec(&Label { name: name.into(), pegasus_id, program, cpus, memory })?;
        trace!("Scheduling task {name}");
        let affinity = self.nodes[host.0].cpus.take(cpus);
        if !affinity.is_empty() {
            let numbers: Vec<_> = affinity.iter().map(usize::to_string).collect();
            assignment.variables.push(("PMC_AFFINITY".into(), numbers.join(",")));
        }
        if self.args.set_affinity && cpus > 1 {
            if affinity.is_empty() {
                warn!("Task {name} is not bound: no {cpus} adjacent CPUs are free");
            } else if self.nodes[host.0].cpus.can_bind_to(&affinity) {
                assignment.cpus.clone_from(&affinity);
            } else {
                warn!("Task {name} is not bound: --host-cpus is more than there are");
            }
        }

        self.tally.submitted += 1;
        self.first_start.get_or_insert_with(Timestamp::now);
        let (number, node) = (self.tally.submitted, &mut self.nodes[host.0]);
        debug!("Submitting task {name} to {}", node.name);
        trace!("Task {}", dag.line(task));
        node.host.slots -= 1;
        node.host.cpus -= cpus;
        node.host.memory -= memory;
        self.events.free(&node.name, node.host);
        self.events.started(name, number);
        self.running.insert(case, Try { number, host, affinity });
        Ok(assignment)
    }

    fn deliver(&mut self, case: CaseId, parts: &[Vec<u8>]) -> Result<()> {
        self.walk.deliver(case, parts).inspect_err(|error| error!("{error:#}"))
    }

    fn ended(&mut self, case: CaseId, outcome: Outcome, runtime: Duration) -> Result<()> {
        let Some(Try { number, host, affinity }) = self.running.remove(&case) else {
            return Ok(());
        };
        let (task, node) = (case.0 as usize, &mut self.nodes[host.0]);
        let (name, Request { cpus, memory, .. }) = (self.dag.name(task), request(self.dag, task));
        node.host.slots += 1;
        node.host.cpus += cpus;
        node.host.memory += memory;
        node.cpus.give_back(&affinity);
        self.events.free(&node.name, node.host);
        self.events.ended(name, number, records::status(outcome));

        self.tally.runtime += runtime;
        self.tally.makespan = Timestamp::now() - self.first_start.unwrap_or_default();
        self.tally.failed_tries += u64::from(matches!(outcome, Outcome::Failed(_)));
        match outcome {
            Outcome::Succeeded => debug!("Task {name} succeeded"),
            Outcome::Failed(Failure::Forwarding) => {
                error!("Task {name} failed due to collective I/O errors");
            }
            Outcome::Failed(failure) => error!("Task {name} failed with {failure}"),
            Outcome::Interrupted | Outcome::Again(_) => warn!("Task {name} was interrupted"),
        }
        Ok(())
    }

    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>> {
        if outcome == Outcome::Succeeded {
            self.rescue.add(self.dag.name(case.0 as usize))?;
            self.tally.succeeded += 1;
            self.unfinished -= 1;
        }
        self.walk.settle(case, outcome)
    }
}
