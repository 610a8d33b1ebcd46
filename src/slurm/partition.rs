//! Asks what the partitions allow, and how big their nodes are.

use std::time::Duration;

use anyhow::{Result, bail};

use super::{Memory, Options, TimeLimit, command};
use crate::problem::Problem;

/// What `scontrol` printed, a line for each partition. Empty where it does not answer.
#[derive(Debug, PartialEq, Eq)]
pub struct Partitions(pub(super) String);

/// One line of [`Partitions`].
#[derive(Clone, Copy)]
pub struct Partition<'a>(&'a str);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NodeSize {
    pub cpus: u32,
    /// In megabytes.
    pub memory: u32,
    pub threads_per_core: u32,
}

impl Partitions {
    pub(super) fn ask() -> Self {
        let args = ["--all", "--oneliner", "show", "partition"];
        Self(command::text("scontrol", &args).unwrap_or_default())
    }

    pub fn all(&self) -> impl Iterator<Item = Partition<'_>> {
        self.0.lines().map(Partition).filter(|partition| !partition.name().is_empty())
    }

    /// The partitions that the options name, or else the default one. The list is empty if one of
    /// them is hidden, or sends its jobs to an alternate partition.
    pub fn of_job(&self, options: &Options) -> Vec<Partition<'_>> {
        let find = |key, value| {
            self.all().find(|it| it.field(key) == Some(value)).filter(|it| !it.redirects_jobs())
        };
        let found = match options.value("partition") {
            Some(list) => list.split(',').map(|name| find("PartitionName", name)).collect(),
            None => find("Default", "YES").map(|partition| vec![partition]),
        };
        found.unwrap_or_default()
    }
}

impl<'a> Partition<'a> {
    pub fn name(self) -> &'a str {
        self.field("PartitionName").unwrap_or_default()
    }

    pub fn longest_time(self) -> Duration {
        let limit = self.field("MaxTime").and_then(|text| text.parse().ok());
        limit.map_or(Duration::MAX, TimeLimit::as_duration)
    }

    fn redirects_jobs(self) -> bool {
        self.field("Alternate").is_some()
            && matches!(self.field("State"), Some("DRAIN" | "INACTIVE"))
    }

    /// The most nodes that one job may have. A partition with no nodes may get them on demand.
    pub fn most_nodes(self) -> u32 {
        let number = |name| self.field(name)?.parse().ok().filter(|nodes| *nodes > 0);
        ["MaxNodes", "TotalNodes"].into_iter().filter_map(number).min().unwrap_or(u32::MAX)
    }

    /// Whether a job gets just the cores that it asks for, as far as the partition has a say.
    pub fn shares_by_core(self) -> bool {
        let by_socket = self.field("SelectTypeParameters").is_some_and(|it| it.contains("SOCKET"));
        self.field("OverSubscribe") != Some("EXCLUSIVE") && !by_socket
    }

    pub fn default_memory(self) -> Option<Memory> {
        default_memory(|name| self.field(name))
    }

    pub(super) fn field(self, name: &str) -> Option<&'a str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }
}

/// The memory of a job that asks for none, by the settings of a partition or of the cluster.
pub(super) fn default_memory<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Option<Memory> {
    if setting("JobDefaults").is_some_and(|defaults| defaults.contains("DefMemPerGPU")) {
        return Some(Memory::Unknown);
    }
    let keys = [("DefMemPerCPU", "mem-per-cpu"), ("DefMemPerNode", "mem")];
    keys.into_iter().find_map(|(key, option)| {
        Memory::of_option(option, setting(key).filter(|amount| *amount != "UNLIMITED")?)
    })
}

/// The fewest CPUs, and the fewest megabytes, of any node.
///
/// Counts Slurm's CPUs, as an allocation does: hardware threads, where a site schedules those.
/// `partition` may be a list with commas; `None` is the cluster's default.
pub fn smallest_node(partition: Option<&str>) -> Result<(u32, u32)> {
    let Some(node) = smallest(&ask_for_nodes()?, partition) else {
        let name = partition.map_or("a default partition".into(), |p| format!("partition {p:?}"));
        bail!(Problem::new(
            format!("sinfo shows no nodes in {name}"),
            "choose a --partition that `sinfo` lists, or set cores_per_node in farm.toml",
        ));
    };
    Ok(node)
}

/// The megabytes that Slurm lets jobs use on a node, which leaves some to the system.
pub fn memory_of_node(name: &str) -> Option<u32> {
    let printed = command::text("sinfo", &["--all", "--noheader", "--format=%m", "--nodes", name]);
    printed.ok()?.lines().find_map(|line| line.parse().ok())
}

/// The most CPUs, memory and threads of any node in `partitions`, given [`ask_for_nodes`]'s text.
pub(super) fn largest_node(printed: &str, partitions: &[Partition]) -> Option<NodeSize> {
    let list = Vec::from_iter(partitions.iter().map(|partition| partition.name())).join(",");
    nodes(printed, Some(&list)).reduce(|a, b| NodeSize {
        cpus: a.cpus.max(b.cpus),
        memory: a.memory.max(b.memory),
        threads_per_core: a.threads_per_core.max(b.threads_per_core),
    })
}

pub(super) fn ask_for_nodes() -> Result<String> {
    Ok(command::text("sinfo", &["--all", "--exact", "--noheader", "--format=%P|%c|%m|%Z"])?)
}

fn smallest(printed: &str, partition: Option<&str>) -> Option<(u32, u32)> {
    let sizes = nodes(printed, partition).map(|node| (node.cpus, node.memory));
    sizes.reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))
}

fn nodes(printed: &str, partition: Option<&str>) -> impl Iterator<Item = NodeSize> {
    let is_wanted = move |name: &str| match partition {
        Some(list) => list.split(',').any(|wanted| wanted == name.trim_end_matches('*')),
        None => name.ends_with('*'),
    };
    let amount = |text: &str| text.trim_end_matches('+').parse::<u32>().ok().filter(|n| *n > 0);
    printed.lines().filter_map(move |line| match Vec::from_iter(line.rsplitn(4, '|'))[..] {
        [threads, memory, cpus, name] if is_wanted(name) => Some(NodeSize {
            cpus: amount(cpus)?,
            memory: amount(memory)?,
            threads_per_core: amount(threads).unwrap_or(1),
        }),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_node_of_the_chosen_partitions_counts() {
        let printed =
            "Welcome!\ncompute*|192|500|1\ncompute*|128|700|2\ngpu|96|900|1\nempty|0|0|0\n";
        assert_eq!(smallest(printed, None), Some((128, 500)));
        assert_eq!(smallest(printed, Some("compute")), Some((128, 500)));
        assert_eq!(smallest(printed, Some("compute,gpu,empty")), Some((96, 500)));
        assert_eq!(smallest(printed, Some("comp")), None);
    }

    #[test]
    fn nothing_is_known_of_a_job_that_may_land_in_a_partition_that_is_not_shown() {
        let partitions = Partitions("PartitionName=a TotalNodes=0\nPartitionName=b\n".into());
        let of_job = |list| partitions.of_job(&Options::from_args(&[format!("-p{list}")]).unwrap());
        assert_eq!(of_job("a,b").len(), 2);
        assert_eq!(of_job("a,private").len(), 0);
        assert_eq!(of_job("a")[0].most_nodes(), u32::MAX);
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text("a*|4+|9|1\nb|8|9|2\n", |text| smallest(text, None).is_some());
    }
}
