//! farm beside xargs, GNU parallel and HyperQueue, each in its fastest ordinary way.
//!
//! Only farm keeps a journal and captures output. The others run with both turned off.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::bench_farm::{BenchFarm, in_repository, run};
use crate::environment::{self, Variables};
use crate::report::Report;

/// farm's cases in a turn. The slower runners get fewer, so that every turn takes a few seconds.
const CASES: usize = 5000;
const REPEATS: usize = 3;

/// A line of farm's table, and the arguments that make the others do the same. `{}` is the id.
#[derive(Clone, Copy)]
struct Line {
    farm: &'static str,
    xargs: &'static [&'static str],
    parallel: &'static [&'static str],
    /// For `run_hyperqueue.py`.
    hyperqueue: &'static [&'static str],
    is_under_lmod: bool,
}

const REDIRECTED: Line = Line {
    farm: "/bin/true > out.$ID 2>&1",
    xargs: &["sh", "-c", "/bin/true > out.{} 2>&1"],
    parallel: &["/bin/true > out.{} 2>&1"],
    hyperqueue: &["--stdout=out.{}", "--stderr=out.{}", "/bin/true"],
    is_under_lmod: false,
};

const LINES: [Line; 5] = [
    Line {
        farm: "/bin/true",
        xargs: &["/bin/true"],
        parallel: &["-N0", "/bin/true"],
        hyperqueue: &["/bin/true"],
        is_under_lmod: false,
    },
    Line {
        farm: "/bin/true $ID",
        xargs: &["/bin/true", "{}"],
        parallel: &["/bin/true", "{}"],
        hyperqueue: &["/bin/true", "{}"],
        is_under_lmod: false,
    },
    REDIRECTED,
    Line { is_under_lmod: true, ..REDIRECTED },
    Line {
        farm: "/bin/true && /bin/true",
        xargs: &["sh", "-c", "/bin/true && /bin/true"],
        parallel: &["-N0", "/bin/true && /bin/true"],
        hyperqueue: &["/bin/sh", "-c", "/bin/true && /bin/true"],
        is_under_lmod: false,
    },
];

#[derive(Clone, Copy)]
enum Runner {
    Farm,
    Xargs,
    Parallel,
    HyperQueue,
}

const RUNNERS: [Runner; 4] = [Runner::Farm, Runner::Xargs, Runner::Parallel, Runner::HyperQueue];

pub fn measure(report: &mut Report) -> Result<()> {
    let (plain, lmod) = (Variables::new(), environment::under_lmod()?);
    let mut best = [[0.0_f64; RUNNERS.len()]; LINES.len()];
    for _ in 0..REPEATS {
        for (line, best) in LINES.iter().zip(&mut best) {
            let variables = if line.is_under_lmod { &lmod } else { &plain };
            for (runner, best) in RUNNERS.iter().zip(best) {
                *best = best.max(runner.rate(line, variables)?);
            }
        }
    }
    for (line, best) in LINES.iter().zip(best) {
        println!("{}{}", line.farm, if line.is_under_lmod { ", under Lmod" } else { "" });
        for (runner, rate) in RUNNERS.iter().zip(best) {
            let what = format!("times farm, {rate:.0} cases/s: {}", runner.way(line)?);
            report.note(rate / best[0], &what);
        }
    }
    Ok(())
}

impl Runner {
    fn cases(self) -> usize {
        match self {
            Self::Farm => CASES,
            Self::Xargs => CASES / 2,
            Self::Parallel | Self::HyperQueue => CASES / 4,
        }
    }

    /// Returns the runner's command, and the arguments that `line` adds to it.
    fn command(self, line: &Line) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Farm => ("farm run -j 2", &[]),
            Self::Xargs => ("xargs -a ids -P 2 -I {}", line.xargs),
            Self::Parallel => {
                ("env PARALLEL_SHELL=/bin/sh parallel --plain --ungroup -a ids -j 2", line.parallel)
            }
            Self::HyperQueue => ("HyperQueue's Python package, in one submit:", line.hyperqueue),
        }
    }

    fn way(self, line: &Line) -> Result<String> {
        let (command, arguments) = self.command(line);
        Ok(format!("{command} {}", shlex::try_join(arguments.iter().copied())?).trim_end().into())
    }

    /// Takes one turn, and returns cases a second. Every runner fails if one of its cases does.
    fn rate(self, line: &Line, variables: &Variables) -> Result<f64> {
        let (cases, (command, arguments)) = (self.cases(), self.command(line));
        let farm = BenchFarm::repeating("", line.farm, cases)?.with_variables(variables);
        farm.write("ids", &String::from_iter((1..=cases).map(|id| format!("{id}\n"))))?;
        let rate = match self {
            Self::Farm => farm.run_on_two_slots()?,
            Self::HyperQueue => cases as f64 / hyperqueue(&farm, cases, arguments)?,
            Self::Xargs | Self::Parallel => {
                cases as f64 / run(farm.command(command).args(arguments))?.1
            }
        };
        if line.farm == REDIRECTED.farm {
            let names = fs::read_dir(farm.dir())?.flatten().map(|entry| entry.file_name());
            let files = names.filter(|name| name.to_string_lossy().starts_with("out.")).count();
            ensure!(files == cases, "{} wrote {files} of {cases} files", self.way(line)?);
        }
        Ok(rate)
    }
}

/// Returns the seconds, without the start-up of the server and the worker.
fn hyperqueue(farm: &BenchFarm, cases: usize, arguments: &[&str]) -> Result<f64> {
    // Its server listens on every interface, so it gets a network of its own.
    let mut command = farm.command("unshare --map-root-user --net sh -c");
    command
        .args([r#"ip link set lo up && "$@" 2>log || { cat log; exit 1; }"#, "sh"])
        .arg(in_repository("target/python/hyperqueue/bin/python"))
        .arg(in_repository("benches/figures/run_hyperqueue.py"));
    let (printed, _) = run(command.arg(format!("--cases={cases}")).args(arguments))?;
    printed.lines().last().unwrap_or_default().parse().with_context(|| printed.clone())
}
