//! How fast empty cases go through two slots, beside bare loops in the same run.

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use self::Runner::{
    BashLoop, Dag, Farm, FarmUnderLmod, LoopWithNumber, OneThread, TwoRanks, TwoThreads,
};
use crate::bench_farm::{BenchFarm, Cluster, TWO_NODES, run, stand_in};
use crate::report::Report;
use crate::{bare_loop, environment};

const PROGRAM: &str = "/bin/true";
const REDIRECTED: &str = "/bin/true > /dev/null 2>&1";
const QUOTED: &str = r#"SEED=$ID /bin/true --name "run $ID" > out.$ID 2>&1"#;
const LIST: &str = "/bin/true && /bin/true";
const PIPELINE: &str = "/bin/true | /bin/true";

const CASES: usize = 10_000;
/// Fewer, since each takes several times as long.
const BASH_CASES: usize = CASES / 4;
const REPEATS: usize = 5;

/// Each row has a runner, the runner that it is measured against, and a target for their ratio.
const ROWS: [(Runner, Runner, Option<f64>); 13] = [
    (TwoThreads, OneThread, None),
    (Farm(PROGRAM), OneThread, Some(0.85)),
    (Farm(PROGRAM), TwoThreads, Some(0.85)),
    (Farm("/bin/true --case $ID"), OneThread, Some(0.85)),
    (Farm("/bin/true $ID"), LoopWithNumber, Some(0.85)),
    (LoopWithNumber, OneThread, None),
    (Farm(REDIRECTED), OneThread, Some(0.85)),
    (FarmUnderLmod(REDIRECTED), OneThread, Some(0.85)),
    (Farm(QUOTED), OneThread, None),
    (TwoRanks, OneThread, Some(0.8)),
    (Dag, OneThread, Some(0.75)),
    (Farm(LIST), BashLoop(LIST), None),
    (Farm(PIPELINE), BashLoop(PIPELINE), None),
];

#[derive(Clone, Copy, PartialEq)]
enum Runner {
    OneThread,
    TwoThreads,
    /// Given just one argument, GNU's `true` loads the locale, which slows it under any runner.
    LoopWithNumber,
    BashLoop(&'static str),
    Farm(&'static str),
    FarmUnderLmod(&'static str),
    TwoRanks,
    Dag,
}

impl Runner {
    /// Takes one turn, and returns cases a second.
    fn rate(self, cluster: &Cluster) -> Result<f64> {
        let farm = |line| {
            let cases = if [LIST, PIPELINE].contains(&line) { BASH_CASES } else { CASES };
            BenchFarm::repeating("", line, cases)
        };
        match self {
            OneThread => bare_loop::on_one_thread(&[PROGRAM], CASES),
            TwoThreads => bare_loop::on_two_threads(&[PROGRAM], CASES),
            LoopWithNumber => bare_loop::on_one_thread(&[PROGRAM, "5000"], CASES),
            BashLoop(line) => bare_loop::on_one_thread(&["/bin/bash", "-c", line], BASH_CASES),
            Farm(line) => farm(line)?.run_on_two_slots(),
            FarmUnderLmod(line) => {
                farm(line)?.with_variables(&environment::under_lmod()?).run_on_two_slots()
            }
            TwoRanks => farm_mpi(cluster),
            Dag => dag(),
        }
    }

    fn name(self) -> String {
        match self {
            OneThread => "the one-thread loop".into(),
            TwoThreads => "the two-thread loop".into(),
            LoopWithNumber => "the one-thread loop of `/bin/true 5000`".into(),
            BashLoop(_) => "a loop of bash -c".into(),
            Farm(line) => format!("farm on `{line}`"),
            FarmUnderLmod(line) => format!("farm on `{line}` under Lmod"),
            TwoRanks => "farm on two MPI ranks".into(),
            Dag => "farm-mpi on a DAG, three ranks".into(),
        }
    }
}

pub fn measure(report: &mut Report) -> Result<()> {
    let best = best_rates()?;
    let rate = |wanted| best.iter().find(|(runner, _)| *runner == wanted).expect("all have run").1;
    report.note(rate(OneThread), "cases/s in a bare posix_spawn loop on one thread");
    for (runner, baseline, target) in ROWS {
        let what =
            format!("times {}: {}, {:.0} cases/s", baseline.name(), runner.name(), rate(runner));
        let ratio = rate(runner) / rate(baseline);
        match target {
            Some(target) => report.at_least(target, ratio, &what),
            None => report.note(ratio, &what),
        }
    }
    cpu_time(report)
}

/// Returns every runner of [`ROWS`] once, with the rate of its best turn.
fn best_rates() -> Result<Vec<(Runner, f64)>> {
    let mut best = Vec::new();
    for runner in ROWS.iter().flat_map(|(runner, baseline, _)| [*baseline, *runner]) {
        if !best.contains(&(runner, 0.0_f64)) {
            best.push((runner, 0.0));
        }
    }
    let cluster = Cluster::start(1)?;
    // Taking turns spreads the machine's other load evenly, and the best turn had the least of it.
    for _ in 0..REPEATS {
        for (runner, best) in &mut best {
            *best = best.max(runner.rate(&cluster).with_context(|| runner.name())?);
        }
    }
    Ok(best)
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
        bare_loop::on_one_thread(&[PROGRAM], CASES)?;
        let after = used()?;
        in_parent = in_parent.min(after[0] - before[0]);
        spawning = spawning.min(after[0] + after[1] - before[0] - before[1]);
        worker = worker.min(worker_seconds()?);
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

/// Returns the CPU seconds of a worker that runs plain words, with its start-up.
fn worker_seconds() -> Result<f64> {
    let farm = BenchFarm::repeating("", PROGRAM, CASES)?;
    farm.write("final.sh", "#!/bin/sh\ncat /proc/$PPID/schedstat >cpu\n")?;
    farm.run_on_two_slots()?;
    Ok(farm.number_in("cpu")? / 1e9)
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
    let rescue = tasks.read("table.dat.rescue")?;
    let done = rescue.lines().filter(|line| line.starts_with("DONE ")).count();
    ensure!(done == CASES, "only {done} tasks succeeded:\n{log}");
    let rate = log.split("Throughput: ").nth(1).and_then(|rest| rest.split(' ').next());
    Ok(rate.context("the log has no throughput")?.parse()?)
}
