//! How many cases a node holds, given what each takes.

use serde::{Deserialize, Serialize};

use super::Config;
use crate::problem::Problem;
use crate::request::Request;
use crate::wording::count;

/// What a job, or a local run, has on one node.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Resources {
    pub cpus: u32,
    /// In megabytes.
    pub memory: u32,
    pub gpus: u32,
}

impl Config {
    /// What a case needs unless it says otherwise. A workflow's tasks give their own CPUs and memory.
    pub fn request(&self) -> Request {
        let of_table = |amount: Option<u32>| amount.filter(|_| !self.workload.is_workflow());
        Request {
            cpus: of_table(self.cpus_per_case).unwrap_or(1),
            memory: of_table(self.memory_per_case).unwrap_or(0),
            gpus: self.gpus_per_case.unwrap_or(0),
            time: self.case_timeout,
            has_own_time: false,
        }
    }

    /// Whether a job runs several cases at once, rather than each having the job.
    pub fn packs_cases(&self) -> bool {
        self.spreads_over_nodes() || self.cpus_per_case.is_some() || self.gpus_per_case.is_some()
    }

    /// Whether cases are packed by memory. Finding out how much there is may take a question to
    /// Slurm, so it is done only then.
    pub fn minds_memory(&self) -> bool {
        self.memory_per_case.is_some() || self.workload.is_workflow()
    }

    /// The number of cases that run at once on a node with these resources. It is never zero.
    pub fn slots_in(&self, Resources { cpus, memory, gpus }: Resources) -> Result<u32, Problem> {
        let request = self.request();
        let mut slots = (cpus / request.cpus).max(1);
        if let each @ 1.. = request.memory {
            if each > memory {
                return Err(Problem::new(
                    format!(
                        "memory_per_case is {each} MB, but there are only {memory} MB on the node"
                    ),
                    "lower it, or ask for more in job_script.sh; --mem=0 asks for all of a node's",
                ));
            }
            slots = slots.min(memory / each);
        }
        if let each @ 1.. = request.gpus {
            if each > gpus {
                return Err(Problem::new(
                    format!("gpus_per_case is {each}, but there are {} to use", count(gpus, "GPU")),
                    "ask for them in job_script.sh, as with --gpus-per-node=4; \
                     for `farm run`, list them in CUDA_VISIBLE_DEVICES",
                ));
            }
            slots = slots.min(gpus / each);
        }
        Ok(slots)
    }
}
