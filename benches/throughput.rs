//! Measures how fast `farm run` gets through empty cases, beside other runners in the same run.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

const PROGRAM: &str = "/bin/true";
const CASES: u32 = 10_000;
const SLOTS: &str = "2";
const REPEATS: usize = 5;

/// Runs every case in an empty directory, and returns the time taken, set-up excluded.
type Runner = fn(&Path) -> Result<Duration>;

struct Peer {
    name: &'static str,
    runner: Runner,
    /// The least that farm's rate, divided by this peer's, may be.
    target: f64,
}

const PEERS: &[Peer] = &[Peer { name: "xargs", runner: xargs, target: 0.8 }];

fn main() -> Result<ExitCode> {
    let mut farm_rate = 0.0_f64;
    let mut peer_rates = [0.0_f64; PEERS.len()];
    // Taking turns spreads the machine's other load evenly, and the best turn had the least of it.
    for _ in 0..REPEATS {
        farm_rate = farm_rate.max(rate(farm)?);
        for (peer, best) in PEERS.iter().zip(&mut peer_rates) {
            *best = best.max(rate(peer.runner)?);
        }
    }

    println!("{CASES} cases of {PROGRAM} on {SLOTS} slots, best of {REPEATS}");
    println!("{:<8}{farm_rate:>7.0} cases/s", "farm");
    let mut exit = ExitCode::SUCCESS;
    for (Peer { name, target, .. }, rate) in PEERS.iter().zip(peer_rates) {
        let ratio = farm_rate / rate;
        println!("{name:<8}{rate:>7.0} cases/s   farm/{name} {ratio:.2}, target {target}");
        if ratio < *target {
            println!("farm misses its target against {name}");
            exit = ExitCode::FAILURE;
        }
    }
    Ok(exit)
}

fn rate(runner: Runner) -> Result<f64> {
    let dir = tempfile::tempdir()?;
    Ok(f64::from(CASES) / runner(dir.path())?.as_secs_f64())
}

fn farm(dir: &Path) -> Result<Duration> {
    let farm = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_farm"));
        command.current_dir(dir);
        command
    };
    output(farm().args(["init", "--cluster", "generic"]))?;
    fs::write(dir.join("farm.toml"), "case_dirs = false\n")?;
    fs::write(dir.join("table.dat"), format!("{PROGRAM}\n").repeat(CASES as usize))?;

    let elapsed = time(farm().args(["run", "-j", SLOTS]))?;

    let status: serde_json::Value =
        serde_json::from_slice(&output(farm().args(["status", "--json"]))?)?;
    ensure!(status["cases"]["succeeded"] == CASES, "farm did not run every case: {status}");
    Ok(elapsed)
}

fn xargs(dir: &Path) -> Result<Duration> {
    let list = dir.join("list");
    fs::write(&list, "x\n".repeat(CASES as usize))?;
    time(Command::new("xargs").args(["-n", "1", "-P", SLOTS, PROGRAM]).stdin(File::open(list)?))
}

fn time(command: &mut Command) -> Result<Duration> {
    // Cargo's library path would slow the start of every case, and so hide the runners' own cost.
    command.env_remove("LD_LIBRARY_PATH");
    let start = Instant::now();
    output(command)?;
    Ok(start.elapsed())
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?}: {}\n{stderr}", output.status);
    Ok(output.stdout)
}
