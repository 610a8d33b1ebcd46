//! Sets up the worker of one node of a Slurm job, and leads the job from the first.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::lead::Lead;
use super::setup::{self, Post};
use crate::case::{Outcome, RoundNumber, Stop};
use crate::executor::Crew;
use crate::farm::config::Resources;
use crate::farm::owner::node_name;
use crate::farm::round::{Round, WorkerName};
use crate::problem::{self, Problem};
use crate::schedule::Host;
use crate::slurm::{self, Allocation, Ending, JobId};
use crate::store::FORMAT;
use crate::store::journal::Opened;
use crate::time::Timestamp;
use crate::words::count;
use crate::worker::{Environment, HostScript, Setup, Signals, Worker};

/// What `farm work` finds out once, for all of a job's workers.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub farm_dir: PathBuf,
    pub round: RoundNumber,
    pub allocation: Allocation,
    pub array: JobId,
    pub leader: WorkerName,
    pub deadline: Option<Timestamp>,
    pub grace: Duration,
    /// That of the job script. A rank's own has the launcher's variables in it, which would
    /// break a case that uses MPI itself.
    pub environment: Environment,
}

pub struct Station {
    pub briefing: Briefing,
    pub round: Round,
}

pub struct Node {
    pub worker: Worker,
    pub host: Offer,
    _left_running: Option<HostScript>,
}

/// What a node has for cases, or why it can run none.
pub type Offer = Result<Host, String>;

pub fn stop_for(ending: Ending) -> Stop {
    match ending {
        Ending::TimeLimit => Stop::TimeLimit,
        Ending::Preempted => Stop::Preempted,
        Ending::Requeued => Stop::Requeued,
        Ending::Cancelled => Stop::Cancelled,
    }
}

impl Station {
    /// How many have a worker. Where a case has the whole job, only the first does.
    pub fn nodes(&self) -> usize {
        let spreads = self.round.plan.config.spreads_over_nodes();
        if spreads { self.briefing.allocation.cpus_per_node.len() } else { 1 }
    }

    /// The CPUs that cases may use on a node. Launchers number ranks in the order of the nodes.
    pub(super) fn cores(&self, rank: usize) -> u32 {
        let config = &self.round.plan.config;
        let given = self.briefing.allocation.cpus_per_node.get(rank).copied().unwrap_or(1);
        config.cores_per_node.filter(|_| config.whole_node).unwrap_or(given)
    }

    fn host(&self, rank: usize, environment: &Environment) -> Result<Host, Problem> {
        let config = &self.round.plan.config;
        if !config.packs_cases() {
            return Ok(Host::with_slots(1));
        }
        let given = self.briefing.allocation.cpus_per_node.get(rank).copied().unwrap_or(1);
        let resources = Resources {
            cpus: self.cores(rank),
            memory: if config.minds_memory() { slurm::memory_on_node(given) } else { 0 },
            gpus: setup::gpus(environment).1.len() as u32,
        };
        Ok(Host { remote: rank > 0, ..setup::host(config, resources)? })
    }

    /// Sets the node up. One that is unfit gets a worker too, whose journal will say why.
    pub fn open(&self, rank: usize, signals: Signals) -> Result<Node> {
        let Briefing { array, leader, allocation, deadline, grace, .. } = &self.briefing;
        let (round, node) = (&self.round, node_name());
        let environment = self.case_environment(rank, &node);
        let fit = self
            .host(rank, &environment)
            .and_then(|host| Ok((host, setup::run_node_setup(round, &environment, *deadline)?)));
        let (host, _left_running) = match fit {
            Ok((host, left_running)) => (Ok(host), left_running),
            Err(Problem { message, help }) => (Err(format!("on {node}, {message}; {help}")), None),
        };
        let slots = host.as_ref().map_or(0, |host| host.slots);
        let job = format!("{array}_{}", leader.task);
        let slot_variables = &|slot| match (slots, self.nodes()) {
            (1, 1) => vec![("METAJOB_ID".into(), job.clone())],
            _ => vec![("METAJOB_ID".into(), format!("{job}_{rank}_{slot}"))],
        };
        let opened = Opened {
            format: FORMAT,
            at: Timestamp::now(),
            host: node,
            job: Some(allocation.id.0),
            slots,
            cpus: match round.plan.config.spreads_over_nodes() {
                true => self.cores(rank),
                false => allocation.cpus_per_node.iter().sum(),
            },
            deadline: *deadline,
        };
        let (name, allocation) = (WorkerName { rank: rank as u32, ..*leader }, allocation.clone());
        let setup = Setup {
            grace: *grace,
            job_ending: Box::new(move || allocation.ending().ok()?.map(stop_for)),
            ..Post { round, name, opened, environment, job: job.clone(), slot_variables }.setup()?
        };
        Ok(Node { worker: Worker::open(setup, signals)?, host, _left_running })
    }

    /// Claims and assigns cases for the job's workers, of which `worker` is the first.
    pub fn lead(&self, offers: Vec<Offer>, worker: &mut Worker, crew: &mut dyn Crew) -> Stop {
        let stop = match offers.into_iter().collect() {
            Ok(hosts) => self.run_cases(hosts, worker, crew),
            Err(objection) => Stop::Error(objection),
        };
        info!("stopped: {stop}");
        stop
    }

    fn run_cases(&self, hosts: Vec<Host>, worker: &mut Worker, crew: &mut dyn Crew) -> Stop {
        let (round, Briefing { leader, array, deadline, .. }) = (&self.round, &self.briefing);
        let slots = count(hosts.iter().map(|host| host.slots).sum::<u32>(), "slot");
        let until = deadline.map(|at| format!(", until {at}")).unwrap_or_default();
        let (number, nodes) = (round.number, count(hosts.len(), "node"));
        info!("round {number}, job {array}_{}: {slots} on {nodes}{until}", leader.task);

        let (mut succeeded, mut failed) = (0, 0);
        let on_settle = &mut |outcome| match outcome {
            Outcome::Succeeded => succeeded += 1,
            Outcome::Failed(_) => failed += 1,
            Outcome::Interrupted => {}
        };
        let lead =
            Lead { round, name: *leader, hosts, deadline: *deadline, worker, crew, on_settle };
        let stop = lead.run().unwrap_or_else(|error| Stop::Error(problem::in_one_line(&error)));
        info!("{} succeeded, {failed} failed", count(succeeded, "case"));
        stop
    }
}
