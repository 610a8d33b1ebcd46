//! How busy 192 slots of one-second cases are kept. Only the second itself counts as busy.

use anyhow::Result;

use crate::bench_farm::{BenchFarm, Cluster, TWO_NODES};
use crate::report::Report;

pub const SLOTS: usize = 192;
pub const CASES: usize = 60 * SLOTS;

pub fn measure(report: &mut Report) -> Result<()> {
    let farm = BenchFarm::repeating("", "sleep 1", CASES)?;
    farm.time(&format!("farm run -j {SLOTS}"))?;
    report.at_least(0.99, farm.rate()? / SLOTS as f64, "of the time, slots are busy on one worker");

    let cluster = Cluster::start(SLOTS as u32 / 2)?;
    let farm = BenchFarm::repeating(TWO_NODES, "sleep 1", CASES)?.on(&cluster);
    farm.time("farm submit 2")?;
    farm.time("farm wait")?;
    report.at_least(0.99, farm.rate()? / SLOTS as f64, "of the time, slots are busy on two ranks");
    Ok(())
}
