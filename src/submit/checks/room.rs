//! Finds a case or task for which the job could not have the CPUs, memory or GPUs on any node.
//!
//! Every amount here is the most that Slurm might give, so that what does not fit surely fails.

use anyhow::{Result, bail};

use super::Obstacle;
use crate::config::{Config, Resources, Workload};
use crate::prepare::Prepared;
use crate::problem::Problem;
use crate::request::Capacity;
use crate::schedule::Host;
use crate::slurm::{Memory, NodeSize, Options, Site};
use crate::state::{Misfits, Size, SubmitArgs};
use crate::submit::{SbatchBuilder, fit};

const ANY_NODE: NodeSize = NodeSize { cpus: u32::MAX, memory: u32::MAX, threads_per_core: 1 };

/// Finds the case that cannot fit, if any. `cores` is the size of a workflow's job on shared nodes.
pub fn obstacle(
    site: &Site,
    builder: &SbatchBuilder,
    prepared: &Prepared,
    cores: Option<u32>,
) -> Result<Option<Obstacle>> {
    let (config, options) = (&prepared.config, &builder.options);
    let minds_gpus = config.gpus_per_case.is_some() || config.has_gpu_requests();
    if !config.packs_cases() || !(config.minds_memory() || minds_gpus) || site.name.is_none() {
        return Ok(None);
    }
    let most = most_resources(site, builder, config, cores.or(options.cpus()));
    // What the job does not ask for, a site's plugin may add, and a sourced script may list GPUs.
    let sources =
        || builder.script.body().split_whitespace().any(|it| ["source", "."].contains(&it));
    let is_sure = match (minds_gpus, most.gpus) {
        (true, 0) => !site.rewrites_jobs && !sources(),
        _ => !site.rewrites_jobs || matches!(options.memory(), Some(Memory::PerNode(_))),
    };
    // Workers go by these variables, which a script may set or unset.
    let is_sure = is_sure && !builder.script.body().contains("SLURM_MEM_PER_");
    Ok(misfit(config, prepared, most)?.map(|problem| Obstacle { problem, is_sure }))
}

/// The most that one of the jobs could give a case. `cores` is as in [`obstacle`].
pub fn capacity(
    site: &Site,
    builder: &SbatchBuilder,
    config: &Config,
    cores: Option<u32>,
) -> Result<Capacity> {
    let most = most_resources(site, builder, config, cores.or(builder.options.cpus_of_tasks()));
    let most = Resources { cpus: most.cpus.max(config.request().cpus), ..most };
    Ok(config.capacity(most.into(), builder.time_limit()?))
}

/// Warns of the cases for whose requests `capacity` is too little, and returns that warning. It is an
/// error if a job would then have nothing to do.
pub fn misfits(
    prepared: &Prepared,
    capacity: Capacity,
    (args, options): (&SubmitArgs, &Options),
    site: &Site,
) -> Result<Option<Problem>> {
    let Some(misfits) = prepared.misfits(capacity, args.auto)? else {
        return Ok(long_module(&prepared.config, capacity, options).inspect(Problem::warn));
    };
    let problem = fit::problem(&misfits, prepared.table()?, &prepared.config, Some(options));
    let are_all = misfits.cases.len() as u64 == prepared.order.sections().total();
    let is_in_vain = args.size == Size::OnePerCase || (are_all && !prepared.is_open);
    if is_in_vain && !site.rewrites_jobs {
        bail!(problem);
    }
    problem.warn();
    Ok(Some(problem))
}

/// Finds a model's `time` that no job has. Its instances start all the same, and may be cut off.
fn long_module(config: &Config, capacity: Capacity, options: &Options) -> Option<Problem> {
    let need = Capacity { time: config.largest_asked.time, ..Capacity::default() };
    let is_promised = matches!(config.workload, Workload::Model(_)) && config.checkpoints.is_none();
    let misfits = Misfits::among([(0, need)].into_iter(), capacity).filter(|_| is_promised)?;
    Some(fit::problem_of("a module", &misfits, config, Some(options)))
}

/// The most that a job has on one node, if it asks for so many `cpus`.
fn most_resources(
    site: &Site,
    builder: &SbatchBuilder,
    config: &Config,
    cpus: Option<u32>,
) -> Resources {
    let options = &builder.options;
    let partitions = site.partitions_of(options);
    let node = site.largest_node_of(options).unwrap_or(ANY_NODE);
    let gets_whole_nodes = config.whole_node
        || options.get("exclusive").is_some()
        || partitions.is_empty()
        || !(site.shares_by_core && partitions.iter().all(|it| it.shares_by_core()));
    let cpus = match cpus {
        // Each CPU that is asked for may come with its core's other threads.
        Some(cpus) if !gets_whole_nodes => {
            node.cpus.min(cpus.saturating_mul(node.threads_per_core))
        }
        _ => node.cpus,
    };
    let memory = memory_of(site, options).and_then(|memory| memory.with_cpus(cpus));
    let gpus = most_gpus(builder).filter(|_| !gets_whole_nodes);
    Resources {
        cpus: config.cores_per_node.filter(|_| config.whole_node).unwrap_or(cpus),
        memory: memory.unwrap_or(node.memory),
        gpus: gpus.unwrap_or(u32::MAX),
    }
}

/// The CPUs that one node must give a job for its tasks to have their memory there.
pub fn cpus_for_memory(site: &Site, options: &Options, prepared: &Prepared) -> u32 {
    let needed =
        prepared.largest_request(Host::with_only_cpus_known(u32::MAX)).map_or(0, |it| it.memory);
    match (needed > 0).then(|| memory_of(site, options)).flatten() {
        Some(Memory::PerCpu(each)) => needed.div_ceil(each),
        _ => 1,
    }
}

/// The CPUs that each node of a job of `cores` is to give it, so that any task fits there.
pub fn least_cpus(site: &Site, options: &Options, prepared: &Prepared, cores: u32) -> Result<u32> {
    let widest = prepared.largest_request(Host::with_only_cpus_known(cores))?.cpus;
    let wanted = cpus_for_memory(site, options, prepared).min(cores);
    // If so few nodes cannot hold all the cores, one full node among more may still serve.
    let is_possible = |node: NodeSize| (cores / wanted).saturating_mul(node.cpus) >= cores;
    let asks_for_more = wanted > widest && site.largest_node_of(options).is_some_and(is_possible);
    Ok(if asks_for_more { wanted } else { widest })
}

/// The job's request, or else the default, unless that differs among its partitions.
fn memory_of(site: &Site, options: &Options) -> Option<Memory> {
    options.memory().or_else(|| {
        let partitions = site.partitions_of(options);
        let mut defaults = partitions.iter().map(|it| it.default_memory().or(site.default_memory));
        let first = defaults.next()?;
        first.filter(|_| defaults.all(|other| other == first))
    })
}

/// The most GPUs that the job will see on a node, or `None` if it may see more than it asks for by
/// that name.
fn most_gpus(SbatchBuilder { options, script, .. }: &SbatchBuilder) -> Option<u32> {
    let mut texts = [script.body()].into_iter().chain(options.value("export"));
    let lists_its_own = texts.any(|text| text.contains("VISIBLE_DEVICES"));
    let shares = |list: &str| list.contains("shard") || list.contains("mps");
    options.most_gpus().filter(|_| !lists_its_own && !options.value("gres").is_some_and(shares))
}

fn misfit(config: &Config, prepared: &Prepared, most: Resources) -> Result<Option<Problem>> {
    if let Err(problem) = config.slots_in(most) {
        return Ok(Some(problem));
    }
    let host = Host { memory: most.memory, gpus: most.gpus, ..Host::with_slots(most.cpus) };
    prepared.largest_request(host).err().map(anyhow::Error::downcast).transpose()
}
