//! Turns the `N` of `farm submit N` into a number of jobs.

use anyhow::{Result, bail};
use tracing::{info, warn};

use crate::farm::config::Config;
use crate::farm::plan::Size;
use crate::problem::Problem;
use crate::slurm::{self, Options};
use crate::words::count;

/// Beyond this, a job for each case weighs on Slurm and waits longer than shared jobs would.
const MANY_JOBS: u64 = 100;

pub struct Sizing {
    pub jobs: u32,
    /// With `-1`, the cases of each job.
    pub share: Option<u64>,
}

pub fn size(size: Size, cases: u64, config: &Config, options: &Options) -> Result<Sizing> {
    let (wanted, share) = match size {
        _ if config.dag.is_some() => (cases.min(1), None),
        Size::OnePerCase => {
            let share = one_per_core(config, options)?;
            let jobs = cases.div_ceil(share);
            if jobs > MANY_JOBS {
                let message =
                    format!("-1 makes {} of {}", count(jobs, "job"), count(cases, "case"));
                let help = "unless each case takes hours, let fewer jobs share them: `farm submit 32 -auto`";
                warn!("{}", Problem::new(message, help).with_help());
            }
            (jobs, Some(share))
        }
        Size::Count(n) => (shared_jobs(n, cases, config)?, None),
    };
    let jobs = wanted.min(config.max_jobs.into());
    if jobs < wanted {
        let rest = if share.is_some() { "; the other cases wait for a later round" } else { "" };
        warn!("max_jobs allows only {jobs} of the {wanted} jobs{rest}");
    }
    Ok(Sizing { jobs: jobs as u32, share })
}

/// The sbatch arguments for a job of whole nodes, with a task on each for the launcher.
pub fn whole_nodes(nodes: u32) -> Vec<String> {
    let sizes = [format!("--nodes={nodes}"), format!("--ntasks={nodes}")];
    sizes.into_iter().chain(["--ntasks-per-node=1".into(), "--exclusive".into()]).collect()
}

/// The same for a DAG's job on shared nodes, each of which is to hold the `widest` task.
pub fn cores(cores: u32, widest: u32, most_nodes: u32) -> Vec<String> {
    let nodes = most_nodes.min(cores / widest);
    let sizes = [("ntasks", cores), ("cpus-per-task", 1), ("mincpus", widest)];
    sizes
        .iter()
        .map(|(name, n)| format!("--{name}={n}"))
        .chain([format!("--nodes=1-{nodes}")])
        .collect()
}

/// The nodes or cores of a DAG's one job.
pub fn of_workflow(size: Size) -> Result<u32> {
    match size {
        Size::Count(n) => Ok(n),
        Size::OnePerCase => bail!(Problem::new(
            "a DAG runs in one job, so -1 does not apply to it",
            "give the number of cores, or of nodes with `whole_node = true`",
        )),
    }
}

fn shared_jobs(n: u32, cases: u64, config: &Config) -> Result<u64> {
    let nodes = config.nodes_per_job;
    if !n.is_multiple_of(nodes) {
        bail!(Problem::new(
            format!(
                "{} cannot be split into jobs of {nodes} (nodes_per_job in farm.toml)",
                count(n, "node")
            ),
            format!("N counts nodes here: use {}", u64::from(n).next_multiple_of(nodes.into())),
        ));
    }
    let slots = config.cores_per_node.filter(|_| config.whole_node);
    let slots = slots.map_or(1, |cores| config.slots_in(cores) * nodes);
    let (asked, useful) = (u64::from(n / nodes), cases.div_ceil(slots.into()));
    if (1..asked).contains(&useful) {
        info!("There is work for only {} of the {asked}.", count(useful, "job"));
    }
    Ok(asked.min(useful))
}

fn one_per_core(config: &Config, options: &Options) -> Result<u64> {
    let partition = options.get("partition").map(|setting| setting.value.as_str());
    let cores = match config.cores_per_node {
        _ if !config.whole_node => return Ok(1),
        Some(cores) => cores,
        None => slurm::smallest_node_cores(partition)?,
    };
    Ok(u64::from(config.slots_in(cores)) * u64::from(config.nodes_per_job))
}
