//! Turns the `N` of `farm submit N` into a number of jobs, and their shape.

use std::time::Duration;

use anyhow::{Result, bail};
use nix::unistd::getuid;
use tracing::{info, warn};

use crate::config::{Config, Resources};
use crate::problem::Problem;
use crate::queue::Activity;
use crate::request::{Gpus, Room};
use crate::schedule::rolling::{self, Backlog};
use crate::slurm::{self, Options, Site, TimeLimit};
use crate::state::{Size, SubmitArgs};
use crate::wording::count;

/// Beyond so many, a job for each case weighs on Slurm and waits longer than shared jobs would.
const MANY_JOBS: u64 = 100;

/// What limits the jobs of a round, besides `max_jobs`.
pub struct QueueLimits {
    pub other_jobs: u32,
    pub largest_array: Option<u32>,
}

/// The number of the user's jobs that count against a cluster's limit, or zero if Slurm does not
/// say.
pub fn live_jobs_of_user(activity: &Activity) -> u32 {
    let ask = || slurm::jobs_of(getuid().as_raw()).map_or(0, |jobs| slurm::count_live(&jobs));
    activity.live_jobs_of_user.unwrap_or_else(ask)
}

/// How many jobs to submit for `cases`, if each runs `slots` of them at once.
pub fn jobs(
    args: &SubmitArgs,
    cases: u64,
    slots: u64,
    config: &Config,
    queue_limits: &QueueLimits,
) -> Result<u32> {
    let useful = cases.div_ceil(slots);
    let wanted = match args.size {
        _ if config.workload.is_workflow() => cases.min(1),
        Size::OnePerCase if useful > MANY_JOBS => {
            let message = format!("-1 makes {} of {}", count(useful, "job"), count(cases, "case"));
            let help =
                "unless each case takes hours, let fewer jobs share them: `farm submit 32 -auto`";
            Problem::new(message, help).warn();
            useful
        }
        Size::OnePerCase => useful,
        Size::Count(n) => shared_jobs(n, useful, config.nodes_per_job)?,
    };
    let (most, limit) = queue_limits.most(config.max_jobs, args.rounds.unwrap_or(1));
    if most == 0 && wanted > 0 {
        let help = "wait for some of your jobs to end, or raise max_jobs in farm.toml";
        bail!(Problem::new(format!("{limit} leaves room for no job"), help));
    }
    if wanted > most.into() {
        let rest = match args.size {
            Size::Count(_) => "",
            _ if args.goes_on() => "; later rounds will run the other cases",
            _ => "; add -auto, or resubmit, for the other cases",
        };
        warn!("{limit} allows only {most} of the {wanted} jobs{rest}");
    }
    Ok(wanted.min(most.into()) as u32)
}

/// How many successors `jobs` jobs get, or `None` if they do not roll. `backlog` is `None` for an
/// open farm.
pub fn successors(
    args: &SubmitArgs,
    jobs: u32,
    backlog: Option<Backlog>,
    config: &Config,
    queue_limits: &QueueLimits,
) -> Option<u32> {
    let rolls = args.auto && args.size != Size::OnePerCase && !config.workload.is_workflow();
    let room =
        rolling::room_for_successors(jobs.into(), queue_limits.most(config.max_jobs, 1).0.into());
    rolls.then(|| rolling::successors(jobs.into(), backlog).min(room) as u32)
}

/// The time that a job is sure to have for cases, unless that is unlimited.
pub fn window(options: &Options, config: &Config) -> Result<Option<Duration>> {
    Ok(match options.least_time()? {
        Some(TimeLimit::Limited(limit)) => Some(limit.saturating_sub(config.reserve())),
        _ => None,
    })
}

impl QueueLimits {
    /// The most jobs in each of `rounds` that are queued together, and what says so.
    fn most(&self, max_jobs: u32, rounds: u32) -> (u32, String) {
        let room = max_jobs.saturating_sub(self.other_jobs) / rounds;
        if let Some(largest) = self.largest_array.filter(|largest| *largest < room) {
            return (largest, "Slurm's limit on job arrays (MaxArraySize)".into());
        }
        let less = (self.other_jobs > 0)
            .then(|| format!("less your {}", count(self.other_jobs, "other job")));
        let shared = (rounds > 1).then(|| format!("shared by {rounds} rounds"));
        let notes: Vec<_> = [max_jobs.to_string()].into_iter().chain(less).chain(shared).collect();
        (room, format!("max_jobs ({})", notes.join(", ")))
    }
}

/// The number of cases that a job will run at once. In doubt it is too low, so that no fewer jobs
/// are submitted than are useful.
pub fn expected_slots(size: Size, config: &Config, options: &Options) -> Result<u64> {
    let smallest = || slurm::smallest_node(options.value("partition"));
    let (cpus, node) = match (config.cores_per_node, size) {
        _ if !config.whole_node || config.workload.is_workflow() => return Ok(1),
        (Some(cores), _) => (cores, None),
        (None, Size::OnePerCase) => smallest().map(|node| (node.0, Some(node)))?,
        (None, Size::Count(_)) => return Ok(1),
    };
    let of_node = || config.minds_memory().then(|| Some(node.or_else(|| smallest().ok())?.1))?;
    let memory = options.memory_per_node(cpus).or_else(of_node).unwrap_or(u32::MAX);
    let gpus = options.gpus_per_node().or(config.gpus_per_case.map(Gpus::devices));
    let node = Resources { cpus, memory, gpus: gpus.unwrap_or_default() };
    let slots = config.slots_in(node)?.min(largest_cases_in(node.into(), config));
    Ok(u64::from(slots) * u64::from(config.nodes_per_job))
}

/// What a job is likely to have on one node. Memory that the options leave open counts as enough.
pub fn expected_room(config: &Config, options: &Options) -> Result<Room> {
    let smallest = || slurm::smallest_node(options.value("partition"));
    let (cpus, memory) = match (config.whole_node, config.cores_per_node) {
        (false, _) => (options.cpus_of_tasks().unwrap_or(1), u32::MAX),
        (true, Some(cores)) => (cores, smallest().map_or(u32::MAX, |node| node.1)),
        (true, None) => smallest()?,
    };
    let gpus = Gpus::whole(options.most_gpus().unwrap_or(1));
    Ok(Room { cpus, memory: options.memory_per_node(cpus).unwrap_or(memory), gpus })
}

/// How many cases a node holds if each asks for the most that any does. It is never zero.
pub fn largest_cases_in(node: Room, config: &Config) -> u32 {
    if config.has_room_requests() { node.times(config.largest_asked.room).max(1) } else { u32::MAX }
}

/// The sbatch arguments for a job of whole nodes, with a task on each for the launcher.
pub fn whole_nodes(config: &Config) -> Vec<String> {
    let nodes = config.nodes_per_job;
    let mut args = vec![format!("--nodes={nodes}"), format!("--ntasks={nodes}")];
    args.extend(["--ntasks-per-node=1".into(), "--exclusive".into()]);
    let cores = config.conventions.needs_cpus_per_task.then(|| config.cores_per_node.unwrap_or(1));
    args.extend(cores.map(|cores| format!("--cpus-per-task={cores}")));
    args
}

/// The sbatch arguments for a workflow's job on shared nodes, each of which must hold the `widest`
/// task.
pub fn cores(cores: u32, widest: u32, most_nodes: u32) -> Vec<String> {
    let nodes = most_nodes.min(cores / widest);
    let sizes = [("ntasks", cores), ("cpus-per-task", 1), ("mincpus", widest)];
    let sizes = sizes.iter().map(|(name, n)| format!("--{name}={n}"));
    sizes.chain([format!("--nodes=1-{nodes}")]).collect()
}

/// The sbatch arguments for the shared nodes of a table with requests, and whether its jobs may have
/// several nodes. A case lives on one, so a job is kept to one if that can hold it.
pub fn for_requests(site: &Site, options: &Options, widest: u32) -> (Vec<String>, bool) {
    let tasks = options.number("ntasks").unwrap_or(1);
    if let Some(nodes) = options.value("nodes") {
        return (Vec::new(), nodes.split('-').any(|bound| bound.trim() != "1"));
    }
    if tasks == 1 || options.number("ntasks-per-node").is_some() {
        return (Vec::new(), options.number("ntasks-per-node").is_some_and(|each| each < tasks));
    }
    let node = site.largest_node_of(options).map_or(u32::MAX, |node| node.cpus);
    match options.cpus_of_tasks().unwrap_or(tasks) <= node {
        true => (vec!["--nodes=1".into()], false),
        false => (vec![format!("--mincpus={}", widest.min(node))], true),
    }
}

/// The number of nodes or cores for a workflow's one job.
pub fn of_workflow(size: Size) -> Result<u32> {
    match size {
        Size::Count(n) => Ok(n),
        Size::OnePerCase => bail!(Problem::new(
            "a DAG runs in one job, so -1 does not apply to it",
            "give the number of cores, or of nodes with `whole_node = true`",
        )),
    }
}

fn shared_jobs(n: u32, useful: u64, nodes: u32) -> Result<u64> {
    if !n.is_multiple_of(nodes) {
        bail!(Problem::new(
            format!(
                "{} cannot be split into jobs of {nodes} (nodes_per_job in farm.toml)",
                count(n, "node")
            ),
            format!("N counts nodes here: use {}", u64::from(n).next_multiple_of(nodes.into())),
        ));
    }
    let asked = u64::from(n / nodes);
    if (1..asked).contains(&useful) {
        info!("There is work for only {} of the {asked}.", count(useful, "job"));
    }
    Ok(asked.min(useful))
}
