//! Which environment variables describe one job, step or launch, and so must not reach the next.

use std::ffi::OsStr;

/// The variables that describe one job. In all these lists, a trailing `*` stands for any ending.
#[rustfmt::skip]
const OF_A_JOB: &[&str] = &[
    // The job and its steps.
    "SLURM_*", "SLURMD_*", "SRUN_*", "ENVIRONMENT",
    // The node, and the job's share of it.
    "HOST", "HOSTNAME", "TMPDIR", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
    // What farm tells its own jobs and cases.
    "FARM_DIR", "FARM_ROUND", "FARM_SIGNALLED", "FARM_SLOT", "FARM_CPUS", "FARM_RANKS",
    "FARM_MEMORY_MB", "FARM_ATTEMPT", "METAJOB_ID", "BASH_FUNC_farm%%",
    "BASH_FUNC_farm_outlive%%", "BASH_FUNC_task.run%%",
];

/// The variables that an MPI launcher sets. Open MPI's are listed one by one, since they share
/// their prefix with the site's settings.
#[rustfmt::skip]
const OF_A_LAUNCH: &[&str] = &[
    "PMI_*", "PMIX_*", "OMPI_APP_CTX_NUM_PROCS", "OMPI_ARGV", "OMPI_COMMAND", "OMPI_COMM_WORLD_*",
    "OMPI_FILE_LOCATION", "OMPI_FIRST_RANKS", "OMPI_NUM_APP_CTX", "OMPI_UNIVERSE_SIZE",
    "OMPI_WORLD_*", "OMPI_MCA_ess*", "OMPI_MCA_initial_wdir", "OMPI_MCA_mpi_oversubscribe",
    "OMPI_MCA_orte_app_num", "OMPI_MCA_orte_bound_at_launch", "OMPI_MCA_orte_ess_*",
    "OMPI_MCA_orte_hnp_uri", "OMPI_MCA_orte_jobfam_session_dir", "OMPI_MCA_orte_launch",
    "OMPI_MCA_orte_local_daemon_uri", "OMPI_MCA_orte_num_*",
    "OMPI_MCA_orte_precondition_transports", "OMPI_MCA_orte_top_session_dir", "OMPI_MCA_pmix",
    "OMPI_MCA_shmem_RUNTIME_QUERY_hint",
    // Open MPI 5 adds these.
    "OMPI_MCA_cpu_type", "OMPI_MCA_num_procs", "OMPI_TOOL_NAME", "PRTE_LAUNCHED",
    // MPICH's and Intel MPI's launcher adds these.
    "HYDI_CONTROL_FD", "MPI_LOCALNRANKS", "MPI_LOCALRANKID", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
];

/// The variables from which an MPI program concludes that srun started it.
#[rustfmt::skip]
const OF_A_STEP: &[&str] = &[
    "SLURM_STEPID", "SLURM_STEP_ID", "SLURM_STEP_LAUNCHER_PORT", "SLURM_STEP_NODELIST",
    "SLURM_STEP_NUM_*", "SLURM_STEP_RESV_PORTS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_SRUN_COMM_*",
    "SLURM_PMI2_*", "SLURM_PMIX_MAPPING_SERV", "SLURM_PMIXP_ABORT_AGENT_PORT",
];

/// The variables that srun takes for options. They divide a job among its Slurm tasks.
#[rustfmt::skip]
const SHAPING_STEPS: &[&str] = &[
    "SLURM_NTASKS_PER_*", "SLURM_THREADS_PER_CORE", "SLURM_TRES_PER_TASK", "SLURM_CPUS_PER_GPU",
    "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_GPUS", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK",
    "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_DISTRIBUTION", "SLURM_DIST_PLANESIZE",
    "SLURM_HOSTFILE", "SLURM_ARBITRARY_NODELIST",
];

/// Exceptions to the lists above: the site's and the user's own choices, which are passed on.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "SLURM_ACCOUNT", "SLURM_CLUSTERS", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_HINT",
    "SLURM_JWT", "SLURM_MPI_TYPE", "SLURM_PMIX_DIRECT_*", "SLURM_SACK_*", "SLURM_TIME_FORMAT",
    "PMIX_INSTALL_PREFIX", "PMIX_MCA_*",
];

/// Whether the variable describes a node, a job or an MPI launch.
pub fn belongs_to_job(name: &OsStr) -> bool {
    is_among(OF_A_JOB, name) || belongs_to_launch(name)
}

pub fn belongs_to_launch(name: &OsStr) -> bool {
    is_among(OF_A_LAUNCH, name)
}

/// Whether `srun` has started this process, or one of its ancestors.
pub fn is_in_step() -> bool {
    // Slurm 26.05 gives the batch script the id -5.
    std::env::var("SLURM_STEP_ID").is_ok_and(|id| id.parse::<i32>().is_ok_and(|id| id >= 0))
}

pub fn belongs_to_step(name: &OsStr) -> bool {
    is_among(OF_A_STEP, name)
}

/// Whether the variable would give a step the layout that was asked for the whole job.
pub fn shapes_steps(name: &OsStr) -> bool {
    is_among(SHAPING_STEPS, name)
}

fn is_among(patterns: &[&str], name: &OsStr) -> bool {
    let Some(name) = name.to_str() else { return false };
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == *pattern,
    };
    patterns.iter().any(matches) && !SETTINGS.iter().any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_told_from_the_settings_that_outlast_it() {
        let of_a_job = "SLURM_MEM_PER_CPU SLURM_CPU_BIND_LIST SLURM_EXPORT_ENV SRUN_CPUS_PER_TASK \
                        PMIX_RANK OMPI_COMM_WORLD_RANK OMPI_MCA_ess_base_jobid TMPDIR FARM_ROUND";
        let settings = "SLURM_CONF SLURM_SACK_SOCKET SLURM_MPI_TYPE SBATCH_ACCOUNT PMIX_MCA_gds \
                        OMPI_MCA_btl_tcp_if_include OMPI_ALLOW_RUN_AS_ROOT PATH FARM_ANIMALS";
        for name in of_a_job.split(' ') {
            assert!(belongs_to_job(name.as_ref()), "{name}");
        }
        for name in settings.split(' ') {
            assert!(!belongs_to_job(name.as_ref()), "{name}");
        }
    }
}
