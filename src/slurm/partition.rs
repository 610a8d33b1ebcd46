//! Asks how big a partition's nodes are.

use anyhow::{Result, bail};

use super::command;
use crate::problem::Problem;

/// The fewest CPUs, and the fewest megabytes, of any node.
///
/// Counts Slurm's CPUs, as an allocation does: hardware threads, where a site schedules those.
/// `partition` may be a list with commas; `None` is the cluster's default.
pub fn smallest_node(partition: Option<&str>) -> Result<(u32, u32)> {
    Ok((least("%P|%c", partition)?, least("%P|%m", partition)?))
}

/// The megabytes that Slurm lets jobs use there, which leaves some to the system.
pub fn memory_of_node(name: &str) -> Option<u32> {
    let mut sinfo = command::new("sinfo");
    sinfo.args(["--all", "--noheader", "--format=%m", "--nodes", name]);
    String::from_utf8_lossy(&command::stdout(&mut sinfo).ok()?)
        .lines()
        .find_map(|line| line.parse().ok())
}

fn least(format: &str, partition: Option<&str>) -> Result<u32> {
    let mut sinfo = command::new("sinfo");
    sinfo.args(["--all", "--exact", "--noheader", "--format", format]);
    let printed = command::stdout(&mut sinfo)?;
    let Some(cores) = smallest(&String::from_utf8_lossy(&printed), partition) else {
        let name = partition.map_or("a default partition".into(), |p| format!("partition {p:?}"));
        bail!(Problem::new(
            format!("sinfo shows no nodes in {name}"),
            "choose a --partition that `sinfo` lists, or set cores_per_node in farm.toml",
        ));
    };
    Ok(cores)
}

fn smallest(printed: &str, partition: Option<&str>) -> Option<u32> {
    let is_wanted = |name: &str| match partition {
        Some(list) => list.split(',').any(|wanted| wanted == name.trim_end_matches('*')),
        None => name.ends_with('*'),
    };
    let rows = printed.lines().filter_map(|line| line.rsplit_once('|'));
    rows.filter(|(name, _)| is_wanted(name))
        .filter_map(|(_, cores)| cores.trim_end_matches('+').parse().ok())
        .filter(|&cores| cores > 0)
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_node_of_the_chosen_partitions_counts() {
        let printed = "Welcome!\ncompute*|192\ncompute*|128\ngpu|96\ndebug|4\nempty|0\n";
        assert_eq!(smallest(printed, None), Some(128));
        assert_eq!(smallest(printed, Some("compute")), Some(128));
        assert_eq!(smallest(printed, Some("compute,gpu,empty")), Some(96));
        assert_eq!(smallest(printed, Some("comp")), None);
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text("a*|4+\nb|8\n", |text| smallest(text, None).is_some());
    }
}
