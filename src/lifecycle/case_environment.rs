//! The variables that tell a case, and the launchers that it calls, which part of the job is its own.

use super::setup;
use super::station::Station;
use crate::worker::Environment;

impl Station {
    pub(super) fn case_environment(&self, rank: usize, node: &str) -> Environment {
        /// These differ from node to node, so they come from the worker's own environment.
        const OF_THE_NODE: [&str; 5] = [
            "TMPDIR",
            "CUDA_VISIBLE_DEVICES",
            "ROCR_VISIBLE_DEVICES",
            "SLURM_GPUS_ON_NODE",
            "SLURM_TMPDIR",
        ];
        let config = &self.round.plan.config;
        let mut environment = setup::environment(&self.round, self.briefing.environment.clone());
        if config.packs_cases() {
            // Else a case's `srun` would wait for ever for CPUs that other steps hold.
            environment.set("SLURM_OVERLAP", "1");
        }
        if config.spreads_over_nodes() {
            // A case is to see a job of one node, its own, and `srun` to start one task.
            let cores = self.cores(rank).to_string();
            let of_one_node = [
                (&["SLURMD_NODENAME", "SLURM_NODELIST", "SLURM_JOB_NODELIST"][..], node),
                (&["SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS", "SLURM_NPROCS"], "1"),
                (
                    &["SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE", "SLURM_TASKS_PER_NODE"],
                    &cores,
                ),
            ];
            for (names, value) in of_one_node {
                names.iter().for_each(|name| environment.set(name, value));
            }
            environment.remove("SLURM_NTASKS_PER_NODE");
            environment.remove("HOSTNAME");
            for (name, value) in OF_THE_NODE.iter().flat_map(|n| Some((n, std::env::var_os(n)?))) {
                environment.set(name, value);
            }
        }
        environment
    }
}
