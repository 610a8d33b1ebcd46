//! What rolling jobs gain on a real Slurm when one of four jobs starts late.

use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::bench_farm::{BenchFarm, Cluster};
use crate::report::Report;

const CASES: usize = 130;
const CASE_SECONDS: f64 = 4.0;
const JOBS: f64 = 4.0;
const LATE_SECONDS: f64 = 50.0;

pub fn measure(report: &mut Report) -> Result<()> {
    // The cases only sleep, so the two farms do not disturb each other.
    let (rolling, in_rounds) = thread::scope(|scope| {
        // Beside the job that makes one late, this leaves no room for successors.
        let in_rounds = scope.spawn(|| play("max_jobs = 5"));
        (play(""), in_rounds.join().expect("it does not panic"))
    });
    let ((seconds, wasted), (seconds_in_rounds, wasted_in_rounds)) = (rolling?, in_rounds?);
    let least = (CASES as f64 * CASE_SECONDS + LATE_SECONDS) / JOBS;
    report.at_most(1.12, seconds / least, "times the least possible time, with rolling jobs");
    report.note(seconds_in_rounds / least, "times that time, in rounds");
    report.note(wasted_in_rounds, "core-seconds killed or idle, in rounds");
    report.at_most(wasted_in_rounds.round(), wasted.round(), "with rolling jobs");
    Ok(())
}

/// Returns the seconds until `farm wait` returns, and the core-seconds that were killed or idle.
fn play(config: &str) -> Result<(f64, f64)> {
    let cluster = Cluster::start(2)?;
    let farm = BenchFarm::repeating(config, &format!("sleep {CASE_SECONDS}"), CASES)?.on(&cluster);
    farm.write("other.sh", &format!("#!/bin/sh\nsleep {LATE_SECONDS}\n"))?;

    let start = Instant::now();
    farm.time("sbatch --time=1 --mem-per-cpu=10 other.sh")?;
    farm.time(&format!("farm submit {JOBS} -auto --time=1"))?;
    farm.time("farm wait")?;
    let seconds = start.elapsed().as_secs_f64();

    let hours = &farm.status()?["core_hours"];
    let wasted = ["killed", "idle"].iter().map(|kind| hours[kind].as_f64()).sum::<Option<f64>>();
    Ok((seconds, 3600.0 * wasted.context("there are no core-hours")?))
}
