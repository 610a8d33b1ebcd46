//! What a case takes under the farm's settings, and how many such cases a node holds.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Config;
use crate::problem::Problem;
use crate::request::{Capacity, Gpus, OwnRequest, Past, Request, Room};
use crate::wording::count;

/// What a job, or a local run, has on one node.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Resources {
    pub cpus: u32,
    /// In megabytes.
    pub memory: u32,
    pub gpus: u32,
}

impl From<Resources> for Room {
    fn from(Resources { cpus, memory, gpus }: Resources) -> Self {
        Self { cpus, memory, gpus: Gpus::whole(gpus) }
    }
}

impl Config {
    /// What a case needs unless it says otherwise. A workflow's tasks give their own CPUs and memory.
    pub fn request(&self) -> Request {
        let of_table = |amount: Option<u32>| amount.filter(|_| !self.workload.is_workflow());
        Request {
            cpus: of_table(self.cpus_per_case).unwrap_or(1),
            memory: of_table(self.memory_per_case).unwrap_or(0),
            // Where some cases hold GPUs, the others must keep off them.
            gpus: self.gpus_per_case.or(self.has_gpu_requests().then_some(Gpus::NONE)),
            time: self.case_timeout,
            ..Request::ONE_CPU
        }
    }

    /// What the case on a line needs of a job, after these attempts.
    pub fn need_of(&self, line: &str, past: Past) -> Capacity {
        self.raised(OwnRequest::of(line).over(self.request()), past).need()
    }

    /// Adds to a request what the case's attempts have shown it to need, as far as that is allowed.
    pub fn raised(&self, request: Request, past: Past) -> Request {
        let memory = request.memory.max(past.memory.min(self.max_memory_per_case.unwrap_or(0)));
        let raised = past.time().zip(self.max_time_per_case).map(|(time, most)| time.min(most));
        let time = request.time.map(|limit| limit.max(raised.unwrap_or_default()));
        // A case that saves its state need not end in the job that starts it.
        let promise = request.promise.max(raised).filter(|_| self.checkpoints.is_none());
        Request { memory, time, promise, ..request }
    }

    /// The most that a case can have of a job with this room on a node, and this time limit.
    pub fn capacity(&self, room: Room, time_limit: Option<Duration>) -> Capacity {
        let time = time_limit.map_or(Duration::MAX, |limit| limit.saturating_sub(self.reserve()));
        Capacity { room, time }
    }

    /// Whether a case of the user's file asks for a part of a node.
    pub fn has_room_requests(&self) -> bool {
        self.largest_asked.room.cpus > 0
    }

    pub fn has_gpu_requests(&self) -> bool {
        self.largest_asked.room.gpus > Gpus::NONE
    }

    /// Whether a job runs several cases at once, rather than each having the job.
    pub fn packs_cases(&self) -> bool {
        let is_divided = self.cpus_per_case.is_some() || self.gpus_per_case.is_some();
        is_divided || self.spreads_over_nodes() || self.has_room_requests()
    }

    /// Whether cases are packed by memory. Finding out just how much there is may take a question to
    /// Slurm, so it is done only then.
    pub fn minds_memory(&self) -> bool {
        self.memory_per_case.or(self.max_memory_per_case).is_some()
            || self.largest_asked.room.memory > 0
            || self.workload.is_workflow()
    }

    /// How many cases without a request run at once on a node with these resources. It is never zero.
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
        if let Some(each) = self.gpus_per_case {
            if each.devices() > gpus {
                return Err(Problem::new(
                    format!("gpus_per_case is {each}, but there are {} to use", count(gpus, "GPU")),
                    "ask for them in job_script.sh, as with --gpus-per-node=4; \
                     for `farm run`, list them in CUDA_VISIBLE_DEVICES",
                ));
            }
            let one = Gpus::whole(1).thousandths();
            slots = slots
                .min((gpus / each.devices()).saturating_mul((one / each.thousandths()).max(1)));
        }
        Ok(slots)
    }
}
