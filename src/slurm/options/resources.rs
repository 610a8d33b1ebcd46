//! The CPUs, memory and GPUs that a job's options ask for.

use std::collections::HashMap;

use super::{Entry, Options};
use crate::request::megabytes;

/// With one of these options, a job may get more CPUs than its Slurm tasks ask for.
#[rustfmt::skip]
const WIDENING: [&str; 12] = [
    "cores-per-socket", "cpus-per-gpu", "exclusive", "extra-node-info", "mincpus", "nodes",
    "ntasks-per-gpu", "ntasks-per-node", "ntasks-per-socket", "sockets-per-node",
    "threads-per-core", "tres-per-task",
];

/// A request for memory, in megabytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    PerNode(u32),
    PerCpu(u32),
    /// All that the node has, or an amount that depends on more than the CPUs.
    Unknown,
}

impl Memory {
    /// Reads the value of `--mem`, `--mem-per-cpu` or `--mem-per-gpu`.
    pub(in crate::slurm) fn of_option(long_name: &str, value: &str) -> Option<Self> {
        match (long_name, megabytes(value).filter(|amount| *amount > 0)) {
            ("mem", Some(amount)) => Some(Self::PerNode(amount)),
            ("mem-per-cpu", Some(amount)) => Some(Self::PerCpu(amount)),
            ("mem" | "mem-per-cpu" | "mem-per-gpu", _) => Some(Self::Unknown),
            _ => None,
        }
    }

    /// The megabytes on a node where the job has `cpus`.
    pub fn with_cpus(self, cpus: u32) -> Option<u32> {
        match self {
            Self::PerNode(amount) => Some(amount),
            Self::PerCpu(amount) => Some(amount.saturating_mul(cpus)),
            Self::Unknown => None,
        }
    }
}

impl Options {
    /// The request that sbatch will use. A variable replaces the script's request of the same kind,
    /// such as `--mem`, but loses to one of another kind, such as `--mem-per-cpu`.
    pub fn memory(&self) -> Option<Memory> {
        self.memory_request().map(|(_, memory)| memory)
    }

    /// The long name of the option that makes that request.
    pub fn memory_option(&self) -> Option<&str> {
        self.memory_request().map(|(entry, _)| entry.long_name.as_str())
    }

    fn memory_request(&self) -> Option<(&Entry, Memory)> {
        let request = |entry: &Entry| {
            let latest = self.0.iter().rfind(|other| other.long_name == entry.long_name)?;
            Some((latest, Memory::of_option(&latest.long_name, &latest.value)?))
        };
        self.0.iter().filter_map(request).min_by_key(|(entry, _)| entry.is_from_variable())
    }

    /// The job's megabytes on a node where it has `cpus`. `None` if the options do not fix them.
    pub fn memory_per_node(&self, cpus: u32) -> Option<u32> {
        self.memory()?.with_cpus(cpus)
    }

    /// The value of a numeric option. For a range, it is the lower end.
    pub fn number(&self, long_name: &str) -> Option<u32> {
        self.value(long_name)?.trim().split('-').next()?.parse().ok()
    }

    /// `--ntasks` times `--cpus-per-task`. `None` if other options may give the job more CPUs.
    pub fn cpus(&self) -> Option<u32> {
        let is_widening = |name: &&str| {
            self.get(name).is_some_and(|set| (*name, set.value.as_str()) != ("nodes", "1"))
        };
        let is_unknown = self.asks_for_gpus() || WIDENING.iter().any(is_widening);
        let number = |name| self.number(name).unwrap_or(1);
        (!is_unknown).then(|| number("ntasks").saturating_mul(number("cpus-per-task")))
    }

    /// The most CPUs on one node that the job asks for by its Slurm tasks, if it counts those.
    pub fn cpus_of_tasks(&self) -> Option<u32> {
        let is_other = |name: &&str| !["nodes", "ntasks-per-node"].contains(name);
        let is_widened = WIDENING.into_iter().filter(is_other).any(|it| self.get(it).is_some());
        // A site may have a default number of CPUs for each GPU.
        let each = self.number("cpus-per-task").or((!self.asks_for_gpus()).then_some(1))?;
        let tasks = self.number("ntasks-per-node").or(self.number("ntasks")).unwrap_or(1);
        (!is_widened).then(|| each.saturating_mul(tasks))
    }

    pub fn asks_for_gpus(&self) -> bool {
        self.most_gpus() != Some(0)
    }

    /// The most GPUs that the job asks for on one node. `None` if that depends on its Slurm tasks.
    pub fn most_gpus(&self) -> Option<u32> {
        let depends = ["gpus-per-socket", "gpus-per-task", "ntasks-per-gpu"];
        let by_tres = self.value("tres-per-task").is_some_and(|list| list.contains("gpu"));
        if by_tres || depends.iter().any(|name| self.value(name).is_some()) {
            return None;
        }
        let in_all = || self.value("gpus").map(|list| sum_of_types(list.split(',')));
        Some(self.gpus_per_node().or_else(in_all).unwrap_or(0))
    }

    pub fn gpus_per_node(&self) -> Option<u32> {
        let of_gres =
            Vec::from_iter(self.value("gres").unwrap_or_default().split(',').filter_map(|item| {
                let item = item.trim_start_matches("gres:").trim_start_matches("gres/");
                let (name, request) = item.split_once(':').unwrap_or((item, "1"));
                (name == "gpu").then_some(request)
            }));
        let own = self.value("gpus-per-node").into_iter().flat_map(|list| list.split(','));
        Some(sum_of_types(own.chain(of_gres))).filter(|gpus| *gpus > 0)
    }
}

/// Adds up requests such as `2`, `h100:2` and `h100`, which asks for one. Each type counts once.
fn sum_of_types<'a>(requests: impl Iterator<Item = &'a str>) -> u32 {
    let by_type: HashMap<&str, u32> = HashMap::from_iter(requests.map(|request| {
        let (kind, number) = request.rsplit_once(':').unwrap_or(("", request));
        number.parse().map_or((request, 1), |number| (kind, number))
    }));
    by_type.into_values().fold(0, u32::saturating_add)
}
