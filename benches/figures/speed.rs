//! How fast empty cases go through two slots, beside other runners in the same run.

use std::ffi::CString;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, posix_spawn};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitStatus, wait};

use crate::bench_farm::{BenchFarm, Cluster, TWO_NODES, in_repository, run, stand_in};
use crate::report::Report;

const PROGRAM: &str = "/bin/true";
const CASES: usize = 10_000;
const REPEATS: usize = 5;

/// Returns cases a second.
type Runner = fn(&Cluster) -> Result<f64>;

/// Each with its target as a share of the first.
const RUNNERS: [(&str, Runner, Option<f64>); 7] = [
    ("a bare posix_spawn loop", |_| bare_loop(), None),
    ("farm run", |_| Ok(farm_run()?.0), Some(0.9)),
    ("farm on two MPI ranks", farm_mpi, Some(0.8)),
    ("farm-mpi on a DAG, three ranks", |_| dag(), Some(0.75)),
    ("xargs", |_| peer(CASES, "xargs -a table.dat -n 1 -P 2 /bin/true"), None),
    ("GNU parallel", |_| peer(CASES / 10, "parallel -j 2 --joblog log -a table.dat"), None),
    ("HyperQueue", |_| hyperqueue(), None),
];

pub fn measure(report: &mut Report) -> Result<()> {
    let (cluster, mut best) = (Cluster::start(1)?, [0.0_f64; RUNNERS.len()]);
    // Taking turns spreads the machine's other load evenly, and the best turn had the least of it.
    for _ in 0..REPEATS {
        for ((_, runner, _), best) in RUNNERS.iter().zip(&mut best) {
            *best = best.max(runner(&cluster)?);
        }
    }
    for ((name, _, target), rate) in RUNNERS.iter().zip(best) {
        let what = format!("times the bare loop: {name}, {rate:.0} cases/s");
        match target {
            Some(target) => report.at_least(*target, rate / best[0], &what),
            None => report.note(rate / best[0], &what),
        }
    }
    cpu_time(report)
}

fn cpu_time(report: &mut Report) -> Result<()> {
    let seconds = |who| {
        getrusage(who).map(|it| (it.user_time() + it.system_time()).num_microseconds() as f64 / 1e6)
    };
    let used =
        || anyhow::Ok([seconds(UsageWho::RUSAGE_SELF)?, seconds(UsageWho::RUSAGE_CHILDREN)?]);
    let (mut in_parent, mut spawning, mut worker) = (f64::MAX, f64::MAX, f64::MAX);
    for _ in 0..REPEATS {
        let before = used()?;
        bare_loop()?;
        let after = used()?;
        in_parent = in_parent.min(after[0] - before[0]);
        spawning = spawning.min(after[0] + after[1] - before[0] - before[1]);
        worker = worker.min(farm_run()?.1);
    }
    let per_case = 1e6 / CASES as f64;
    report.note(spawning * per_case, "microseconds of CPU to spawn a case, the child's included");
    report.note(worker / spawning, "of that for the whole worker, with its starts of processes");
    report.at_most(0.1, (worker - in_parent) / spawning, "of that for the worker's own work");

    // By then the journal has been synced.
    let line =
        "sleep 6; cat /proc/$PPID/schedstat >before; sleep 10; cat /proc/$PPID/schedstat >after";
    let farm = BenchFarm::repeating("", line, 1)?;
    farm.time("farm run")?;
    let idle = (farm.number_in("after")? - farm.number_in("before")?) / 1e3;
    report.at_most(100.0, idle, "microseconds of CPU for a worker in ten idle seconds");
    Ok(())
}

fn bare_loop() -> Result<f64> {
    let (actions, attributes) = (PosixSpawnFileActions::init()?, PosixSpawnAttr::init()?);
    let variables = std::env::vars().map(|(name, value)| CString::new(format!("{name}={value}")));
    let (environment, words) =
        (variables.collect::<Result<Vec<_>, _>>()?, [CString::new(PROGRAM)?]);
    let start = Instant::now();
    for step in 0..CASES + 2 {
        if step >= 2 {
            ensure!(matches!(wait()?, WaitStatus::Exited(_, 0)), "{PROGRAM} failed");
        }
        if step < CASES {
            posix_spawn(PROGRAM, &actions, &attributes, &words, &environment)?;
        }
    }
    Ok(CASES as f64 / start.elapsed().as_secs_f64())
}

/// With start-up. Also gives the worker's CPU seconds.
fn farm_run() -> Result<(f64, f64)> {
    let farm = BenchFarm::repeating("", PROGRAM, CASES)?;
    farm.write("final.sh", "#!/bin/sh\ncat /proc/$PPID/schedstat >cpu\n")?;
    let seconds = farm.time("farm run -j 2")?;
    Ok((CASES as f64 / seconds, farm.number_in("cpu")? / 1e9))
}

fn farm_mpi(cluster: &Cluster) -> Result<f64> {
    let farm = BenchFarm::repeating(TWO_NODES, PROGRAM, CASES)?.on(cluster);
    farm.time("farm submit 2")?;
    farm.time("farm wait")?;
    farm.rate()
}

fn dag() -> Result<f64> {
    let tasks = BenchFarm::new("", (0..CASES).map(|task| format!("TASK t{task} {PROGRAM}")))?;
    let (log, _) = run(stand_in(tasks.dir()).args(["-o", "out", "table.dat"]))?;
    let rate = log.split("Throughput: ").nth(1).and_then(|rest| rest.split(' ').next());
    Ok(rate.context("the log has no throughput")?.parse()?)
}

fn peer(cases: usize, line: &str) -> Result<f64> {
    Ok(cases as f64 / BenchFarm::repeating("", PROGRAM, cases)?.time(line)?)
}

fn hyperqueue() -> Result<f64> {
    let (dir, cases) = (tempfile::tempdir()?, CASES / 5);
    // Its server listens on every interface, so it gets a network of its own.
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        r#"ip link set lo up && "$@" 2>log || cat log"#,
        "sh",
    ]);
    command
        .arg(in_repository("target/python/hyperqueue/bin/python"))
        .arg(in_repository("benches/figures/run_hyperqueue.py"));
    let (printed, _) = run(command.args([PROGRAM, &cases.to_string()]).current_dir(dir.path()))?;
    Ok(cases as f64
        / printed
            .lines()
            .last()
            .unwrap_or_default()
            .parse::<f64>()
            .with_context(|| printed.clone())?)
}
