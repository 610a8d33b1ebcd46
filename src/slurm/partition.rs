//! Asks how big a partition's nodes are.

use anyhow::{Result, bail};

use super::command;
use crate::problem::Problem;

/// The fewest CPUs, and the fewest megabytes, of any node.
///
/// Counts Slurm's CPUs, as an allocation does: hardware threads, where a site schedules those.
/// `partition` may be a list with commas; `None` is the cluster's default.
pub fn smallest_node(partition: Option<&str>) -> Result<(u32, u32)> {
    let mut sinfo = command::new("sinfo");
    sinfo.args(["--all", "--exact", "--noheader", "--format=%P|%c|%m"]);
    let printed = command::stdout(&mut sinfo)?;
    let Some(node) = smallest(&String::from_utf8_lossy(&printed), partition) else {
        let name = partition.map_or("a default partition".into(), |p| format!("partition {p:?}"));
        bail!(Problem::new(
            format!("sinfo shows no nodes in {name}"),
            "choose a --partition that `sinfo` lists, or set cores_per_node in farm.toml",
        ));
    };
    Ok(node)
}

/// The megabytes that Slurm lets jobs use there, which leaves some to the system.
pub fn memory_of_node(name: &str) -> Option<u32> {
    let mut sinfo = command::new("sinfo");
    sinfo.args(["--all", "--noheader", "--format=%m", "--nodes", name]);
    String::from_utf8_lossy(&command::stdout(&mut sinfo).ok()?)
        .lines()
        .find_map(|line| line.parse().ok())
}

fn smallest(printed: &str, partition: Option<&str>) -> Option<(u32, u32)> {
    let is_wanted = |name: &str| match partition {
        Some(list) => list.split(',').any(|wanted| wanted == name.trim_end_matches('*')),
        None => name.ends_with('*'),
    };
    let amount = |text: &str| text.trim_end_matches('+').parse::<u32>().ok().filter(|n| *n > 0);
    let node = |line: &str| {
        let (rest, memory) = line.rsplit_once('|')?;
        let (_, cpus) = rest.rsplit_once('|').filter(|(name, _)| is_wanted(name))?;
        amount(cpus).zip(amount(memory))
    };
    printed.lines().filter_map(node).reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_node_of_the_chosen_partitions_counts() {
        let printed =
            "Welcome!\ncompute*|192|500\ncompute*|128|700\ngpu|96|900\ndebug|4|9\nempty|0|0\n";
        assert_eq!(smallest(printed, None), Some((128, 500)));
        assert_eq!(smallest(printed, Some("compute")), Some((128, 500)));
        assert_eq!(smallest(printed, Some("compute,gpu,empty")), Some((96, 500)));
        assert_eq!(smallest(printed, Some("comp")), None);
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text("a*|4+|9\nb|8|9\n", |text| smallest(text, None).is_some());
    }
}
