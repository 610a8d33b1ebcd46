//! The variables that tell a case what it has: its CPUs, ranks, memory, GPUs and attempt.

use super::case_launchers::{gpus, variables_in_job, variables_outside_jobs};
use super::{Assignment, Environment, THREADS, Variables};
use crate::request::{CpusFrom, Request};
use crate::schedule::Host;

const ATTEMPT: &str = "FARM_ATTEMPT";
/// Each of these wins over [`THREADS`] in its library, so it follows too if the user has set it.
const OTHER_THREADS: [&str; 5] = [
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "JULIA_NUM_THREADS",
];

pub struct CaseVariables {
    host: Host,
    is_packed_in_job: bool,
    /// The variable that lists the node's GPUs, and its items.
    gpus: (&'static str, Vec<String>),
    thread_counts: Vec<&'static str>,
}

impl CaseVariables {
    /// Puts the variables of a usual case's first attempt in `environment`, so that such a case
    /// needs none of its own.
    pub fn add_to(environment: &mut Environment, host: Host) -> Self {
        let others = OTHER_THREADS.into_iter().filter(|name| environment.get(name).is_some());
        let this = Self {
            host,
            is_packed_in_job: environment.is_packed_in_job(),
            gpus: gpus(environment),
            thread_counts: others.chain([THREADS]).collect(),
        };
        this.of_request(&host.usual).iter().for_each(|(name, value)| environment.set(name, value));
        environment.set(ATTEMPT, "1");
        this
    }

    /// The variables in which this attempt differs from a usual one.
    pub fn of(&self, Assignment { request, past, gpus, .. }: &Assignment) -> Variables {
        let is_usual = *request == self.host.usual;
        let mut variables = if is_usual { Vec::new() } else { self.of_request(request) };
        if past.attempts > 0 {
            variables.push((ATTEMPT.into(), (u64::from(past.attempts) + 1).to_string()));
        }
        let (name, all) = &self.gpus;
        if request.gpus.is_some() && !all.is_empty() {
            let own = gpus.iter().filter_map(|at| Some(all.get(usize::from(*at))?.as_str()));
            variables.push((name.to_string(), Vec::from_iter(own).join(",")));
        }
        variables
    }

    fn of_request(&self, request: &Request) -> Variables {
        // A case that asks for no memory is told its CPUs' share of the node's.
        let share = u64::from(self.host.memory) * u64::from(request.all_cpus().min(self.host.cpus))
            / u64::from(self.host.cpus.max(1));
        let memory = if request.memory > 0 { request.memory } else { share as u32 };
        let mut counts = vec![
            ("FARM_CPUS", request.cpus),
            ("FARM_RANKS", request.ranks),
            ("FARM_MEMORY_MB", memory),
        ];
        if request.cpus_from == CpusFrom::Comment {
            counts.extend(self.thread_counts.iter().map(|name| (*name, request.cpus)));
        }
        let of_launchers = match self.is_packed_in_job {
            true => variables_in_job(request),
            false => variables_outside_jobs(request),
        };
        let counts = counts.into_iter().map(|(name, count)| (name.into(), count.to_string()));
        counts.chain(of_launchers).collect()
    }
}
