//! The variables that keep the `srun` and `mpirun` of a packed case within what the case has.
//!
//! A case is packed if others run beside it. What variables cannot do is left to [`super::srun`].

use std::ffi::OsStr;

use nix::unistd::getuid;

use super::{Environment, Variables};
use crate::request::{CpusFrom, Request};
use crate::slurm;

/// Holds the id of the job in which the case is packed. A job that the case submits has another.
const PACKED_IN: &str = "SLURM_FARM_JOB";

const SESSION_FOLDER: &str = "OMPI_MCA_orte_top_session_dir";

/// Open MPI 5 reads a setting under either name.
const MAPPING: [&str; 2] =
    ["PRTE_MCA_rmaps_default_mapping_policy", "OMPI_MCA_rmaps_default_mapping_policy"];

/// The requests for GPUs that do not count them by the node.
const GPU_COUNTS: [&str; 4] =
    ["SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET", "SLURM_NTASKS_PER_GPU"];

/// Each is set under its first name, unless the user has set any of its names.
#[rustfmt::skip]
const MPI_DEFAULTS: &[(&[&str], &str)] = &[
    // Open MPI 4, Open MPI 5 and Intel MPI would bind every case's first rank to the same core.
    (&["OMPI_MCA_hwloc_base_binding_policy"], "none"),
    (&["PRTE_MCA_hwloc_default_binding_policy", "OMPI_MCA_hwloc_default_binding_policy"], "none"),
    (&["I_MPI_PIN"], "off"),
    // A case may start more ranks than it has CPUs.
    (&["OMPI_MCA_rmaps_base_oversubscribe", "OMPI_MCA_rmaps_base_no_oversubscribe"], "1"),
];

/// The variables of a packed case that depend on what it has. Its own affinity and list of GPUs
/// tell [`super::srun`] the rest.
pub(super) fn variables_in_job(request: &Request) -> Variables {
    let Request { cpus, ranks, .. } = *request;
    // The first is how many ranks `mpirun` starts if it is given no number, and the next is srun's.
    let counts = match request.cpus_from {
        CpusFrom::Comment => &[
            ("SLURM_TASKS_PER_NODE", ranks),
            ("SLURM_NTASKS", ranks),
            ("SLURM_NPROCS", ranks),
            ("SLURM_CPUS_PER_TASK", cpus),
        ][..],
        _ => &[("SLURM_TASKS_PER_NODE", request.all_cpus().max(1))],
    };
    counts.iter().map(|(name, count)| (name.to_string(), count.to_string())).collect()
}

/// Tells Open MPI 4 and 5 how many ranks to start, where no job does.
pub(super) fn variables_outside_jobs(request: &Request) -> Variables {
    let names = ["OMPI_MCA_orte_set_default_slots", "PRTE_MCA_prte_set_default_slots"];
    let names = names.into_iter().filter(|_| request.cpus_from == CpusFrom::Comment);
    names.map(|name| (name.into(), request.ranks.to_string())).collect()
}

impl Environment {
    /// Makes the ranks of any `mpirun` keep the CPUs that they inherit.
    pub fn unbind_ranks(&mut self) {
        for (names, value) in MPI_DEFAULTS {
            if names.iter().all(|name| self.get(name).is_none()) {
                self.set(names[0], value);
            }
        }
        let mapping = MAPPING.iter().find_map(|name| self.text(name)).unwrap_or_default();
        if !mapping.to_lowercase().contains("oversub") {
            self.set(MAPPING[0], format!("{mapping}:oversubscribe"));
        }
    }

    /// Returns the variable that gives the `mpirun` of a slot a session folder of its own. Open MPI 4
    /// would share one, and fail if another `mpirun` made or removed it at the same moment.
    pub(super) fn session_folder(&self, slot: u32) -> Option<(String, String)> {
        let is_unset = |name| self.get(name).is_none();
        let is_ours = [SESSION_FOLDER, "OMPI_MCA_orte_tmpdir_base"].into_iter().all(is_unset);
        let is_shared = MAPPING.iter().any(|name| !is_unset(name));
        let parent = self.text("TMPDIR").filter(|it| !it.is_empty()).unwrap_or("/tmp");
        let folder = format!("{parent}/ompi.{}.{}.{slot}", getuid(), std::process::id());
        (is_ours && is_shared).then(|| (SESSION_FOLDER.into(), folder))
    }

    /// Turns a job's variables into those of a job of one task on `node`, where it has `cpus`.
    pub fn pack_on(&mut self, node: &str, cpus: u32) {
        // A step inherits the job's request for GPUs, which may not fit one node or more tasks.
        let by_tres = self.text("SLURM_TRES_PER_TASK").is_some_and(|list| list.contains("gpu"));
        let counts_gpus_otherwise = by_tres || GPU_COUNTS.iter().any(|it| self.get(it).is_some());
        if let Some(gpus) = self.number("SLURM_GPUS_ON_NODE").filter(|_| counts_gpus_otherwise) {
            self.set("SLURM_GPUS_PER_NODE", gpus.to_string());
        }
        if !self.has_own_cpu_binding() {
            self.remove_where(|name| name.as_encoded_bytes().starts_with(b"SLURM_CPU_BIND"));
            self.set("SLURM_CPU_BIND", "none");
        }
        self.remove_where(|name| slurm::shapes_steps(name) || slurm::belongs_to_step(name));
        self.remove("HOSTNAME");
        let (job, cpus) =
            (self.text("SLURM_JOB_ID").unwrap_or_default().to_owned(), cpus.to_string());
        for (names, value) in [
            (&["SLURMD_NODENAME", "SLURM_NODELIST", "SLURM_JOB_NODELIST"][..], node),
            (&["SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS", "SLURM_NPROCS"], "1"),
            (&["SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE", "SLURM_TASKS_PER_NODE"], &cpus),
            // Else a step would wait for ever for the CPUs and memory that other steps hold.
            (&["SLURM_OVERLAP"], "1"),
            // Else a count of CPUs for each task would confine the step to the job's first cores.
            (&["SLURM_OVERCOMMIT"], "1"),
            (&[PACKED_IN], &job),
        ] {
            names.iter().for_each(|name| self.set(name, value));
        }
    }

    pub(super) fn is_packed_in_job(&self) -> bool {
        self.get(PACKED_IN).is_some_and(|job| self.get("SLURM_JOB_ID") == Some(job))
    }

    /// Whether the user has set `SLURM_CPU_BIND` to a binding. Slurm also reports a task's binding
    /// in that variable, and then begins it with the verbosity.
    pub(super) fn has_own_cpu_binding(&self) -> bool {
        let is_reported = |binding: &str| {
            self.get("SLURM_CPU_BIND_VERBOSE") == binding.split(',').next().map(OsStr::new)
        };
        self.text("SLURM_CPU_BIND").is_some_and(|it| slurm::binds_cpus(it) && !is_reported(it))
    }
}

/// The variable that lists the GPUs to use, and its items.
pub fn gpus(environment: &Environment) -> (&'static str, Vec<String>) {
    let listed = |name| Some((name, environment.text(name)?));
    let (name, list) = (listed("CUDA_VISIBLE_DEVICES").or_else(|| listed("ROCR_VISIBLE_DEVICES")))
        .unwrap_or_default();
    let is_gpu = |item: &&str| !["", "-1", "NoDevFiles"].contains(item);
    (name, list.split(',').map(str::trim).filter(is_gpu).map(Into::into).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(variables: &str) -> Environment {
        let mut environment = Environment::of(variables);
        environment.pack_on("n2", 4);
        environment.unbind_ranks();
        environment
    }

    #[test]
    fn a_step_gets_the_nodes_gpus_however_the_job_counted_them() {
        for request in ["SLURM_GPUS=6", "SLURM_GPUS_PER_TASK=1", "SLURM_TRES_PER_TASK=gres/gpu=1"] {
            let case = packed(&format!("{request} SLURM_GPUS_ON_NODE=2"));
            assert_eq!(case.text("SLURM_GPUS_PER_NODE"), Some("2"));
            assert_eq!(case.get(request.split('=').next().unwrap()), None);
        }
    }

    #[test]
    fn the_users_settings_win_and_slurms_reports_do_not() {
        let case = packed(
            "SLURM_CPU_BIND=cores OMPI_MCA_hwloc_default_binding_policy=core I_MPI_PIN=on \
             OMPI_MCA_rmaps_default_mapping_policy=numa",
        );
        assert!(case.has_own_cpu_binding());
        assert_eq!(case.get("PRTE_MCA_hwloc_default_binding_policy"), None);
        assert_eq!(case.text("I_MPI_PIN"), Some("on"));
        assert_eq!(case.text(MAPPING[0]), Some("numa:oversubscribe"));

        let case = packed("SLURM_CPU_BIND=quiet,mask_cpu:0x3 SLURM_CPU_BIND_VERBOSE=quiet");
        assert_eq!(case.text("SLURM_CPU_BIND"), Some("none"));
    }

    #[test]
    fn a_job_that_a_case_submits_is_not_packed() {
        let mut case = packed("SLURM_JOB_ID=7");
        assert!(case.is_packed_in_job());
        case.set("SLURM_JOB_ID", "8");
        assert!(!case.is_packed_in_job());
    }
}
