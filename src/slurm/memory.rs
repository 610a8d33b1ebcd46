//! How much memory this process's job may use on a node.

use std::env;
use std::time::Duration;

use super::partition::memory_of_node;
use crate::background::Background;

/// How long to wait for sinfo. The cases wait too, and the installed memory is a fair substitute.
const PATIENCE: Duration = Duration::from_secs(2);

/// The job's megabytes on this node, where it has `cpus`. Outside a job, or without a limit, it is
/// all that the node has.
pub fn memory_on_node(cpus: u32) -> u32 {
    // To Slurm, zero means all.
    let amount = |name| megabytes(&env::var(name).ok()?).filter(|amount| *amount > 0);
    let installed = || nix::sys::sysinfo::sysinfo().map_or(u64::MAX, |info| info.ram_total() >> 20);
    (amount("SLURM_MEM_PER_NODE"))
        .or_else(|| Some(amount("SLURM_MEM_PER_CPU")?.saturating_mul(cpus)))
        .or_else(|| {
            let node = env::var("SLURMD_NODENAME").ok()?;
            Background::start(move || memory_of_node(&node)).result_within(PATIENCE)?
        })
        .unwrap_or_else(|| installed().try_into().unwrap_or(u32::MAX))
}

/// Reads an amount as Slurm writes it, such as `4G` or `500`, and as people do: `1.5 GB`.
pub fn megabytes(text: &str) -> Option<u32> {
    let text = text.trim().to_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit {
        "K" | "KB" | "KIB" => -1,
        "" | "M" | "MB" | "MIB" => 0,
        "G" | "GB" | "GIB" => 1,
        "T" | "TB" | "TIB" => 2,
        _ => return None,
    };
    let amount = number.trim().parse::<f64>().ok()? * 1024_f64.powi(power);
    (0.0..=u32::MAX.into()).contains(&amount).then_some(amount.ceil() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::text("1.5 GB", |text| megabytes(text).is_some());
    }
}
