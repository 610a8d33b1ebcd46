//! Works out what each attempt at a case is to have, in one job.

use std::collections::HashMap;

use crate::case::{CaseId, Outcome};
use crate::config::Config;
use crate::request::{Capacity, CpusFrom, OwnRequest, Past, Request};
use crate::schedule::Host;
use crate::state::{Ledger, Plan};

/// Gives a case that asks for no memory its CPUs' share of the host's, if it may be retried with more.
/// If its neighbours held none, a larger request would not make room for it.
pub fn with_share_of_memory(request: Request, config: &Config, host: &Host) -> Request {
    if request.memory > 0 || config.max_memory_per_case.is_none() {
        return request;
    }
    let cpus = u64::from(request.all_cpus().min(host.cpus));
    let share = u64::from(host.memory) * cpus / u64::from(host.cpus.max(1));
    Request { memory: share as u32, ..request }
}

pub struct Requests<'a> {
    config: &'a Config,
    first_host: Host,
    /// What the job's hosts can give a case, with identical ones listed once.
    capacities: Vec<Capacity>,
}

impl<'a> Requests<'a> {
    pub fn new(plan: &'a Plan, hosts: &[Host]) -> Self {
        let mut capacities = Vec::from_iter(hosts.iter().map(|it| plan.capacity_of(it.room())));
        capacities.sort_unstable();
        capacities.dedup();
        Self { config: &plan.config, first_host: hosts[0], capacities }
    }

    /// The request of a table's case.
    pub fn of_line(&self, line: &str, past: Past) -> Request {
        let own = OwnRequest::of(line);
        let usual = if own.asks_for_room() { self.config.request() } else { self.first_host.usual };
        self.complete(own.over(usual), past)
    }

    /// Gives a request its share of memory, and whatever retries have raised it to.
    pub fn complete(&self, request: Request, past: Past) -> Request {
        self.config.raised(with_share_of_memory(request, self.config, &self.first_host), past)
    }

    /// What the case needs of one node.
    pub fn need(&self, request: &Request) -> Capacity {
        let mut need = request.need();
        if request.cpus_from == CpusFrom::Job {
            need.room.cpus = self.first_host.cpus;
        }
        need
    }

    pub fn fits(&self, request: &Request) -> bool {
        let need = self.need(request);
        self.capacities.iter().any(|capacity| capacity.holds(need))
    }

    /// Whether `max_resumes` lets the case run again.
    pub fn may_resume(&self, past: Past) -> bool {
        self.config.checkpoints.is_none_or(|it| past.resumes <= it.max_resumes)
    }

    /// The most of each thing that any host has.
    pub fn capacity(&self) -> Capacity {
        self.capacities.iter().copied().fold(Capacity::default(), Capacity::join)
    }

    /// The most CPUs of a host that could hold the case.
    pub fn widest_host_for(&self, request: &Request) -> u32 {
        let need = self.need(request);
        let able = self.capacities.iter().filter(|capacity| capacity.room.holds(need.room));
        able.map(|capacity| capacity.room.cpus).fold(need.room.cpus, u32::max)
    }
}

/// The pasts of a workflow's tasks: those on record, and what this job has added.
pub struct Pasts<'a> {
    ledger: &'a Ledger,
    plan: &'a Plan,
    own: HashMap<CaseId, Past>,
}

impl<'a> Pasts<'a> {
    pub fn new(ledger: &'a Ledger, plan: &'a Plan) -> Self {
        Self { ledger, plan, own: HashMap::new() }
    }

    pub fn of(&self, case: CaseId) -> Past {
        self.own.get(&case).copied().unwrap_or_else(|| self.ledger.past(case, self.plan.origin))
    }

    pub fn add(&mut self, case: CaseId, outcome: Outcome) {
        if outcome != Outcome::Succeeded {
            let mut past = self.of(case);
            past.add(outcome);
            self.own.insert(case, past);
        }
    }
}
