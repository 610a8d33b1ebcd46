//! Measures every figure of `docs/performance.md`, and fails if one misses its target.
//!
//! `scripts/bench` installs the baselines and runs this. Arguments choose among the groups.

mod bare_loop;
mod bench_farm;
mod claims;
mod dag;
mod environment;
mod failures;
mod idle;
mod leader;
mod leader_job;
mod model;
mod packed;
mod pushes;
mod records;
mod report;
mod requests;
mod results;
mod rolling;
mod runners;
mod scale;
mod scheduling;
mod slots;
mod slow;
mod speed;

/// Stands in for the library's, through which its tests take over the clock.
macro_rules! seam {
    ($($door:tt)*) => {};
}

// The library keeps these to itself, so the benchmark of the scheduler compiles its own copy.
#[allow(unused)]
#[path = "../../src"]
mod library {
    pub mod case;
    pub mod problem;
    pub mod request;
    pub mod schedule;
    pub mod shell;
    pub mod time;
    pub mod wording;
}

use std::process::ExitCode;

use anyhow::Result;

use self::library::{case, problem, request, schedule, shell, time, wording};
use self::report::Report;

type Group = fn(&mut Report) -> Result<()>;

const GROUPS: [(&str, Group); 17] = [
    ("speed", speed::measure),
    ("runners", runners::measure),
    ("slots", slots::measure),
    ("slow", slow::measure),
    ("leader", leader::measure),
    ("scheduling", scheduling::measure),
    ("scale", scale::measure),
    ("results", results::measure),
    ("failures", failures::measure),
    ("claims", claims::measure),
    ("requests", requests::measure),
    ("rolling", rolling::measure),
    ("pushes", pushes::measure),
    ("packed", packed::measure),
    ("dag", dag::measure),
    ("idle", idle::measure),
    ("model", model::measure),
];

fn main() -> Result<ExitCode> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    if let Some(task) = arguments.first().and_then(|flag| idle::task(flag)) {
        return task.map(|()| ExitCode::SUCCESS);
    }
    // SAFETY: there is no other thread.
    unsafe { environment::clean() };

    let mut report = Report::default();
    for (name, measure) in GROUPS {
        if arguments.is_empty() || arguments.iter().any(|chosen| chosen == name) {
            println!("\n== {name}");
            measure(&mut report)?;
        }
    }
    Ok(report.conclude())
}
