//! How full cases of mixed sizes keep a node on a real Slurm, and what their requests cost.

use anyhow::{Context, Result};

use crate::bench_farm::{BenchFarm, Cluster};
use crate::report::Report;

const NODE_CPUS: u32 = 4;
const CASE_SECONDS: f64 = 2.0;
const SHUFFLES: u64 = 4;
const EMPTY_CASES: usize = 4000;

pub fn measure(report: &mut Report) -> Result<()> {
    let cluster = Cluster::start(NODE_CPUS)?;
    let (mut most_held, mut least_full) = (0.0_f64, 1.0_f64);
    for cpus in orders() {
        let (held, fullness) = play(&cluster, &cpus)?;
        (most_held, least_full) = (most_held.max(held), least_full.min(fullness));
    }
    report.at_most(NODE_CPUS.into(), most_held, "CPUs held at once, in any order");
    report.at_least(0.85, least_full, "of the node is held, in the worst order");

    let mut best = [0.0_f64; 2];
    for turn in 0..10 {
        let line = ["/bin/true", "/bin/true #FARM cpus=1 mem=1M"][turn % 2];
        let farm = BenchFarm::repeating("", line, EMPTY_CASES)?;
        farm.time("farm run -j 2")?;
        best[turn % 2] = best[turn % 2].max(farm.rate()?);
    }
    report.note(best[1] / best[0], "times the rate of empty cases, if each has a request");
    Ok(())
}

/// The CPUs of sixteen cases: rising, falling, in turns, and shuffled.
fn orders() -> Vec<Vec<u32>> {
    let sixteen = |cpus: fn(u32) -> u32| Vec::from_iter((0..16).map(cpus));
    let mut orders = Vec::from([|at| 1 + at / 4, |at| 4 - at / 4, |at| 1 + at % 4].map(sixteen));
    for seed in 0..SHUFFLES {
        let mut order = orders[0].clone();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        orders.push(order);
    }
    orders
}

/// Returns the most CPUs that were held at once, and the share of the node that was at work from
/// the first start to the last end. Both come from what the cases note themselves.
fn play(cluster: &Cluster, cpus: &[u32]) -> Result<(f64, f64)> {
    let note = |sign, cpus| format!("echo $EPOCHREALTIME {sign}{cpus} >>notes");
    let line = |cpus| {
        format!("{}; sleep {CASE_SECONDS}; {} #FARM cpus={cpus}", note('+', cpus), note('-', cpus))
    };
    let farm = BenchFarm::new("", cpus.iter().map(line))?.on(cluster);
    farm.time(&format!("farm submit 1 --cpus-per-task={NODE_CPUS}"))?;
    farm.time("farm wait")?;

    let (mut times, mut held, mut most_held) = (Vec::new(), 0.0, 0.0_f64);
    for note in farm.read("notes")?.lines() {
        let (time, change) = note.split_once(' ').context("a note is cut short")?;
        times.push(time.parse::<f64>()?);
        held += change.parse::<f64>()?;
        most_held = most_held.max(held);
    }
    let work = f64::from(cpus.iter().sum::<u32>()) * CASE_SECONDS;
    Ok((most_held, work / (f64::from(NODE_CPUS) * (times[times.len() - 1] - times[0]))))
}
