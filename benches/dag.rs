//! Measures how long `farm status` takes to read and check a large DAG, and in how much memory.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use tempfile::TempDir;

const TASKS: u32 = 1_000_000;
const REPEATS: usize = 7;
const MOST_SECONDS: f64 = 10.0;
const MOST_MEGABYTES: f64 = 500.0;
/// For ten times the tasks.
const MOST_GROWTH: f64 = 12.0;

fn main() -> Result<ExitCode> {
    let farms = [layers(TASKS / 10)?, layers(TASKS)?, chain(TASKS)?];
    let mut best = [Duration::MAX; 3];
    // Taking turns spreads the machine's other load evenly, and the best turn had the least of it.
    for _ in 0..REPEATS {
        for ((dir, tasks), best) in farms.iter().zip(&mut best) {
            *best = check(dir.path(), *tasks)?.min(*best);
        }
    }
    let [tenth, whole, chain] = best.map(|time| time.as_secs_f64());
    let megabytes = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 * 1024.0 / 1e6;

    println!("farm status on {TASKS} tasks, best of {REPEATS}; a tenth of them takes {tenth:.3} s");
    let mut exit = ExitCode::SUCCESS;
    for (name, figure, target) in [
        ("seconds with two edges a task", whole, MOST_SECONDS),
        ("seconds as one chain", chain, MOST_SECONDS),
        ("times the time of a tenth", whole / tenth, MOST_GROWTH),
        ("MB at the peak", megabytes, MOST_MEGABYTES),
    ] {
        println!("{figure:>8.2} {name}, target {target}");
        if figure > target {
            println!("farm misses that target");
            exit = ExitCode::FAILURE;
        }
    }
    Ok(exit)
}

/// A hundred layers. Each edge joins a random task of one layer to a task of the next.
fn layers(tasks: u32) -> Result<(TempDir, u32)> {
    let (width, mut random) = (tasks / 100, fastrand::Rng::with_seed(1));
    let edges = (0..2 * tasks).map(|edge| {
        let child = width + edge / 2 % (tasks - width);
        ((child / width - 1) * width + random.u32(..width), child)
    });
    farm_of(tasks, edges)
}

/// From the last task to the first, which is the deepest for the search for cycles.
fn chain(tasks: u32) -> Result<(TempDir, u32)> {
    farm_of(tasks, (1..tasks).map(|task| (task, task - 1)))
}

fn farm_of(tasks: u32, edges: impl Iterator<Item = (u32, u32)>) -> Result<(TempDir, u32)> {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("farm.toml"), "")?;
    let mut dag = BufWriter::new(File::create(dir.path().join("workflow.dag"))?);
    for n in 0..tasks {
        writeln!(dag, "TASK task{n:07} -m 100 ./solve --input in/{n:07}.dat --title 'run {n:07}'")?;
    }
    for (parent, child) in edges {
        writeln!(dag, "EDGE task{parent:07} task{child:07}")?;
    }
    dag.flush()?;
    Ok((dir, tasks))
}

fn check(dir: &Path, tasks: u32) -> Result<Duration> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_farm"));
    let start = Instant::now();
    let output = command.args(["status", "--json"]).current_dir(dir).output()?;
    let elapsed = start.elapsed();

    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?}: {}\n{stderr}", output.status);
    let status: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    ensure!(status["cases"]["pending"] == tasks, "farm did not read every task: {status}");
    Ok(elapsed)
}
