//! The command that starts the MPI executor on the nodes of a job.
//!
//! Every `mpirun` reaches the other nodes through `srun`, so what srun reads from the environment
//! matters under any launcher. Cases do not see these changes: they get the job script's variables.

use std::path::Path;
use std::process::Command;

use tracing::warn;

use crate::slurm;
use crate::worker::Environment;

/// The user's settings for the cases' launches that would bind, crowd or silence farm's ranks.
#[rustfmt::skip]
const MEANT_FOR_CASES: &[&str] = &[
    "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_HINT", "SLURM_MEM_BIND", "SLURM_TIMELIMIT",
    "SLURM_WAIT", "SRUN_EXPORT_ENV", "SRUN_ERROR", "SRUN_INPUT", "SRUN_OUTPUT",
    "SLURM_STDERRMODE", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_GRES", "SLURM_STEP_GRES",
    "SLURM_BCAST", "SLURM_IMMEDIATE", "SLURM_SIGNAL",
    "OMPI_MCA_rmaps_base_mapping_policy", "OMPI_MCA_rmaps_default_mapping_policy",
    "PRTE_MCA_rmaps_default_mapping_policy", "HYDRA_BINDING", "HYDRA_HOST_FILE",
    "I_MPI_HYDRA_HOST_FILE", "I_MPI_PERHOST",
];

#[rustfmt::skip]
const SETTINGS: &[(&str, &str)] = &[
    ("SLURM_OVERLAP", "1"), ("SLURM_CPU_BIND", "none"), ("SLURM_EXPORT_ENV", "ALL"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"), ("I_MPI_PIN", "off"),
    // Else MPICH's launcher would give every rank the first node's list of GPUs.
    ("HYDRA_ENV", "none"),
];

/// Starts one unpinned rank on each node, with all that the job has there.
pub fn launcher(words: &[String], ranks: usize) -> Command {
    launcher_in(&Environment::inherited(), words, ranks)
}

fn launcher_in(job: &Environment, words: &[String], ranks: usize) -> Command {
    let mut command = Command::new(&words[0]);
    for (name, _) in job.iter() {
        if slurm::shapes_steps(name) || MEANT_FOR_CASES.iter().any(|meant| name == meant) {
            command.env_remove(name);
        }
    }
    command.envs(SETTINGS.iter().copied());
    if let Some(gpus) = gpus_per_node(job, ranks as u32) {
        command.env("SLURM_GPUS_PER_NODE", gpus.to_string());
    }
    // The options for this differ between MPI libraries, but all count their slots from here.
    command.env("SLURM_TASKS_PER_NODE", format!("1(x{ranks})"));
    command.envs(["SLURM_NTASKS", "SLURM_NPROCS"].map(|name| (name, ranks.to_string())));
    if Path::new(&words[0]).ends_with("srun") {
        command.args(["--overlap", "--cpu-bind=none", "--kill-on-bad-exit=1", "--export=ALL"]);
        command.args(["--ntasks-per-node=1", &format!("--nodes={ranks}")]);
    }
    command.args(&words[1..]).args(["-n", &ranks.to_string()]);
    command
}

/// How many GPUs a rank should ask for, unless the job's own request already counts by the node.
///
/// A step inherits that request, which may not suit one task on each node. Asking for a total is no
/// way out: Slurm 24.11 gives such a step too few, or never starts it.
fn gpus_per_node(job: &Environment, nodes: u32) -> Option<u32> {
    let total = gpus_in_all(job)?;
    let are_whole_nodes = job.number("SLURM_NTASKS_PER_NODE") == Some(1);
    let follow_even_tasks = job.get("SLURM_GPUS").is_none()
        && job.text("SLURM_TASKS_PER_NODE").is_some_and(|counts| !counts.contains(','));
    let here = job.number("SLURM_GPUS_ON_NODE").unwrap_or(0);
    if are_whole_nodes || follow_even_tasks || here.checked_mul(nodes) == Some(total) {
        return Some(total.div_ceil(nodes));
    }
    warn!(
        "this job's GPUs are spread unevenly, so its ranks ask for one each; use --gpus-per-node"
    );
    Some(1)
}

/// `None` if the job has no GPUs, or asked for them by the node.
fn gpus_in_all(job: &Environment) -> Option<u32> {
    // A type may come first, as in `a100:2` or `gres/gpu:a100=2`.
    let count = |request: &str| request.rsplit([':', '=']).next()?.parse::<u32>().ok();
    let sum = |requests: &str| requests.split(',').map(count).sum::<Option<u32>>();
    let per_task = job.text("SLURM_GPUS_PER_TASK").or_else(|| {
        job.text("SLURM_TRES_PER_TASK")?.split(',').find(|it| it.starts_with("gres/gpu"))
    });
    let tasks = job.number("SLURM_NTASKS");
    (job.text("SLURM_GPUS").and_then(sum))
        .or_else(|| sum(per_task?)?.checked_mul(tasks?))
        .or_else(|| tasks?.checked_div(job.number("SLURM_NTASKS_PER_GPU")?))
        .filter(|total| *total > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The variables that the launcher of two ranks has in a job with these.
    fn launched_from(variables: &str) -> Environment {
        let mut environment = Environment::of(variables);
        for (name, value) in launcher_in(&environment, &["mpirun".into()], 2).get_envs() {
            match value {
                Some(value) => environment.set(name.to_str().unwrap(), value),
                None => environment.remove(name),
            }
        }
        environment
    }

    #[test]
    fn nothing_that_the_job_asked_for_each_task_narrows_a_rank() {
        let variables = "SLURM_CPUS_PER_TASK=1 SRUN_CPUS_PER_TASK=1 SLURM_TRES_PER_TASK=cpu=1 \
                         SLURM_CPUS_PER_GPU=2 SLURM_HINT=nomultithread SLURM_EXACT=1 \
                         SLURM_TRES_BIND=gres/gpu:per_task:1 HYDRA_BINDING=core";
        let launcher = launched_from(variables);
        for (name, _) in Environment::of(variables).iter() {
            assert_eq!(launcher.get(name.to_str().unwrap()), None, "{name:?}");
        }
    }

    #[test]
    fn the_ranks_ask_for_the_jobs_gpus_by_the_node() {
        for request in [
            "SLURM_GPUS=a100:6",
            "SLURM_GPUS_PER_TASK=1",
            "SLURM_TRES_PER_TASK=cpu=1,gres/gpu:a100=1",
            "SLURM_NTASKS_PER_GPU=1",
        ] {
            for (on_first_node, each) in [(3, "3"), (4, "1")] {
                let job = format!("{request} SLURM_NTASKS=6 SLURM_GPUS_ON_NODE={on_first_node}");
                let launcher = launched_from(&job);
                assert_eq!(launcher.text("SLURM_GPUS_PER_NODE"), Some(each), "{request}");
                assert_eq!(launcher.get("SLURM_GPUS"), None);
            }
        }
        let whole_nodes = launched_from("SLURM_GPUS=8 SLURM_NTASKS_PER_NODE=1");
        assert_eq!(whole_nodes.text("SLURM_GPUS_PER_NODE"), Some("4"));
        assert_eq!(whole_nodes.get("SLURM_GPUS"), None);
    }
}
