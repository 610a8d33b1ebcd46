//! Rewrites the `srun` of a case that shares its node, so that the step stays on the case's CPUs
//! and GPUs.
//!
//! Slurm does not know how farm has divided a node. It gives every step that asks for a part of the
//! node the same first cores and GPUs, and a cgroup keeps the step there. So a step asks for all
//! that the job has on the node, and a task prolog then narrows each Slurm task to the case's
//! share. In this module, "task" always means a Slurm task.

mod arguments;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::Path;

use self::arguments::{SrunOption, split};

/// Options that send a step elsewhere, whatever their value.
const PLACING: [&str; 5] = ["exclude", "het-group", "nodefile", "pack-group", "relative"];
/// Options that say how many nodes a step has.
const SIZING: [&str; 5] = ["het-group", "nodefile", "nodelist", "nodes", "pack-group"];
/// Options that leave the choice of GPUs to Slurm.
const BINDING_GPUS: [&str; 4] = ["gpu-bind", "ntasks-per-gpu", "tres-bind", "tres-per-task"];

/// The part of its job that one case may use.
pub struct Share {
    pub job: String,
    pub node: String,
    /// `None` if it may use all of the job's CPUs on the node.
    pub cpus: Option<Vec<usize>>,
    /// `None` if it may use all of the job's GPUs on the node.
    pub gpus: Option<Vec<String>>,
    pub gpus_on_node: usize,
    /// Whether the user has chosen a CPU binding through the environment.
    pub has_own_binding: bool,
}

/// How to run the real srun for one step.
#[derive(Debug, Default, PartialEq)]
pub struct Step {
    pub arguments: Vec<OsString>,
    /// Variables that srun must not see.
    pub unset: Vec<&'static str>,
    /// Whether farm chose the node, and not the user.
    pub is_placed_by_farm: bool,
    /// The CPUs for the prolog to pin each task to, if any.
    pub cpus: Vec<usize>,
    /// The GPUs for the prolog to show. Tasks take these lists in turn.
    pub gpus: Vec<Vec<String>>,
}

impl Step {
    pub fn within(share: &Share, arguments: &[OsString], prolog: &Path) -> Self {
        let (mut options, command) = split(arguments);
        let is_heterogeneous = command.iter().any(|word| word == ":");
        if is_heterogeneous || options.iter().any(|option| leaves_node(share, option)) {
            let mut unset = vec!["SLURM_JOB_NODELIST"];
            // These variables hold a step to one task on one node, unless it asks for more.
            if is_heterogeneous || options.iter().any(|it| SIZING.contains(&&*it.name)) {
                unset.extend(["SLURM_JOB_NUM_NODES", "SLURM_NPROCS", "SLURM_NTASKS"]);
            }
            return Self { arguments: arguments.into(), unset, ..Self::default() };
        }
        let has = |name: &str| options.iter().any(|option| option.name == name);
        // A step has one task prolog, and in a container that would be out of reach.
        let takes_prolog =
            !has("task-prolog") && !options.iter().any(|it| it.name.starts_with("container"));
        let mut step = Self { is_placed_by_farm: !has("nodelist"), ..Self::default() };
        if step.is_placed_by_farm {
            step.add(format!("--nodelist={}", share.node));
        }

        let binding = options.iter().rfind(|it| ["cpu-bind", "cpu_bind"].contains(&&*it.name));
        if !binding.map_or(share.has_own_binding, |option| binds_cpus(&option.value)) {
            step.add("--cpu-bind=none");
            step.cpus = share.cpus.clone().filter(|_| takes_prolog).unwrap_or_default();
        }

        let keeps_own_gpus = takes_prolog && !options.iter().any(overrules_share_of_gpus);
        let asks_for_gpus =
            options.iter().any(|it| gpus_asked_by(it).is_some() || it.name == "gres");
        let own_gpus = share.gpus.as_ref().filter(|_| keeps_own_gpus);
        if let Some(gpus) = own_gpus.filter(|gpus| !gpus.is_empty()) {
            let per_task = options.iter().rfind(|option| option.name == "gpus-per-task");
            let each = per_task.and_then(gpus_asked_by).unwrap_or(gpus.len());
            step.gpus = gpus.chunks(each.max(1)).map(Vec::from).collect();
            step.add(format!("--gpus-per-node={}", share.gpus_on_node));
            options.retain(|option| gpus_asked_by(option).is_none());
        } else if asks_for_gpus {
            // srun would add this variable to the request on its command line.
            step.unset.push("SLURM_GPUS_PER_NODE");
        } else {
            step.gpus.extend(own_gpus.cloned());
        }

        if !step.cpus.is_empty() || !step.gpus.is_empty() {
            step.add(OsString::from_iter(["--task-prolog=".as_ref(), prolog.as_os_str()]));
        }
        // These options ask for cores of the step's own, which the case already has.
        options.retain(|option| !["exact", "exclusive"].contains(&&*option.name));
        step.arguments.extend(options.into_iter().flat_map(|option| option.words));
        step.arguments.extend_from_slice(command);
        step
    }

    fn add(&mut self, option: impl Into<OsString>) {
        self.arguments.push(option.into());
    }
}

/// Whether the option asks for a node other than the case's.
fn leaves_node(share: &Share, SrunOption { name, value, .. }: &SrunOption) -> bool {
    match name.as_str() {
        "jobid" => *value != share.job,
        "nodelist" => *value != share.node,
        "nodes" => value.split('-').next() != Some("1"),
        name => PLACING.contains(&name),
    }
}

/// Whether a value of `--cpu-bind` asks for a binding, and not only for a report or for none.
pub fn binds_cpus(value: &str) -> bool {
    let binds_nothing = |word| ["", "no", "none", "q", "quiet", "v", "verbose"].contains(&word);
    !value.to_lowercase().split(',').all(binds_nothing)
}

/// The count in a request for GPUs and nothing else, such as `--gpus=a100:2` or `--gres=gpu`.
fn gpus_asked_by(SrunOption { name, value, .. }: &SrunOption) -> Option<usize> {
    let is_request = match name.as_str() {
        "gres" => value.split(':').next() == Some("gpu") && !value.contains(','),
        name => ["gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"].contains(&name),
    };
    is_request.then(|| value.rsplit(':').next().and_then(|n| n.parse().ok()).unwrap_or(1))
}

fn overrules_share_of_gpus(option: &SrunOption) -> bool {
    match gpus_asked_by(option) {
        Some(count) => count == 0,
        None => option.name == "gres" || BINDING_GPUS.contains(&&*option.name),
    }
}
