//! The variables that tell a case, and the launchers that it calls, which part of the job is its own.

use super::JobContext;
use crate::job::setup;
use crate::worker::Environment;

/// These differ from node to node, so they come from the worker's own environment.
#[rustfmt::skip]
const OF_THE_NODE: [&str; 7] = [
    "TMPDIR", "SLURM_TMPDIR", "SLURM_GPUS_ON_NODE", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
    "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
];

impl JobContext {
    pub(super) fn case_environment(&self, rank: usize, node: &str) -> Environment {
        let mut environment = setup::environment(&self.round, self.info.environment.clone());
        if self.round.plan.config.packs_cases() {
            for (name, value) in OF_THE_NODE.iter().flat_map(|n| Some((n, std::env::var_os(n)?))) {
                environment.set(name, value);
            }
            environment.pack_on(node, self.cores(rank));
        }
        environment
    }
}
