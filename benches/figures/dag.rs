//! Measures how long `farm status` takes to read and check a large DAG, and in how much memory.

use anyhow::Result;

use crate::bench_farm::BenchFarm;
use crate::report::Report;

const TASKS: u32 = 1_000_000;
const REPEATS: usize = 7;

pub fn measure(report: &mut Report) -> Result<()> {
    let farms = [layers(TASKS / 10)?, layers(TASKS)?, chain(TASKS)?];
    let (mut best, mut megabytes) = ([f64::MAX; 3], 0.0_f64);
    for _ in 0..REPEATS {
        for (farm, best) in farms.iter().zip(&mut best) {
            let (seconds, peak) = farm.time_and_memory("farm status")?;
            (*best, megabytes) = (seconds.min(*best), peak.max(megabytes));
        }
    }
    let [tenth, whole, chain] = best;
    report.at_most(10.0, whole, "seconds to check a million tasks and two million edges");
    report.at_most(12.0, whole / tenth, "times the time of a tenth of them");
    report.at_most(10.0, chain, "seconds for a chain a million deep");
    report.at_most(500.0, megabytes, "MB at the peak");
    Ok(())
}

/// A hundred layers. Each edge joins a random task of one layer to a task of the next.
fn layers(tasks: u32) -> Result<BenchFarm> {
    let (width, mut random) = (tasks / 100, fastrand::Rng::with_seed(1));
    let edges = (0..2 * tasks).map(|edge| {
        let child = width + edge / 2 % (tasks - width);
        ((child / width - 1) * width + random.u32(..width), child)
    });
    farm_of(tasks, edges)
}

/// From the last task to the first, which is the deepest for the search for cycles.
fn chain(tasks: u32) -> Result<BenchFarm> {
    farm_of(tasks, (1..tasks).map(|task| (task, task - 1)))
}

fn farm_of(tasks: u32, edges: impl Iterator<Item = (u32, u32)>) -> Result<BenchFarm> {
    let task =
        |n| format!("TASK task{n:07} -m 100 ./solve --input in/{n:07}.dat --title 'run {n:07}'");
    let edges = edges.map(|(parent, child)| format!("EDGE task{parent:07} task{child:07}"));
    BenchFarm::new("dag = 'table.dat'", (0..tasks).map(task).chain(edges))
}
