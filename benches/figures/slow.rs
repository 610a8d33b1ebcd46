//! How busy 192 slots of one-second cases are kept on a slow file system, with a folder for each.
//!
//! strace adds the delay, since a preloaded library would miss raw system calls. It slows every
//! path, `/dev/null` and `/proc` too. Only the second itself counts as busy.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::bench_farm::BenchFarm;
use crate::report::Report;
use crate::slots::{CASES, SLOTS};

const DELAY_SECONDS: f64 = 0.005;
/// `%file` is every call that takes a path, `execve` included.
const SLOW_CALLS: &str = "%file,?getdents,getdents64,fsync,fdatasync";
/// A start takes three calls: mkdir, chdir and execve. The second line adds an open.
const LINES: [&str; 2] = ["../second $ID", "../second $ID > out 2>&1"];

#[derive(Clone, Copy)]
enum Tracer {
    Watching,
    Delaying,
}

impl Tracer {
    /// Returns the words that run `line` under the tracer, which lists the calls in `trace`.
    fn around(self, line: &str) -> String {
        let strace = format!("strace -f --seccomp-bpf -qq -o trace --signal=none -e {SLOW_CALLS}");
        match self {
            Self::Watching => format!("{strace} {line}"),
            Self::Delaying => {
                format!("{strace} --inject={SLOW_CALLS}:delay_enter={DELAY_SECONDS}s {line}")
            }
        }
    }
}

pub fn measure(report: &mut Report) -> Result<()> {
    report.note(check_delay()? * 1e3, "ms for a delayed call, while other processes wait too");

    let busy = busy_share(&play(Tracer::Watching, LINES[1])?)?;
    report.note(busy, "of the time, slots are busy under the tracer with no delay");

    for line in LINES {
        let farm = play(Tracer::Delaying, line)?;
        let trace = farm.read("trace")?;
        let delayed = Vec::from_iter(trace.lines().filter(|call| call.ends_with("(DELAYED)")));
        for name in ["mkdir", "execve"] {
            let calls = delayed.iter().filter(|call| call.contains(name)).count();
            ensure!(calls >= CASES, "strace delayed only {calls} calls of {name} in {CASES} cases");
        }
        let what = format!(
            "of the time, slots are busy on `{line}` with {} ms a call",
            DELAY_SECONDS * 1e3
        );
        report.at_least(0.97, busy_share(&farm)?, &what);
        report.note(farm.rate()? / SLOTS as f64, "from the worker's start to its end");
        report.note(delayed.len() as f64 / CASES as f64, "delayed calls for each case");
    }
    Ok(())
}

/// Returns the seconds that a call takes. Fails unless calls are delayed, and side by side.
fn check_delay() -> Result<f64> {
    const PROCESSES: u32 = 16;
    const CALLS: u32 = 400;
    let farm = BenchFarm::new("", std::iter::empty())?;
    farm.compile("lookups", &[])?;
    let line = Tracer::Delaying.around(&format!("./lookups {PROCESSES} {CALLS}"));
    let seconds = farm.time(&line)? / f64::from(CALLS);
    ensure!(seconds >= DELAY_SECONDS, "strace adds no delay: a call took {seconds} s");
    ensure!(
        seconds < DELAY_SECONDS * f64::from(PROCESSES) / 4.0,
        "the delays do not overlap, or the machine is busy: a call took {seconds} s"
    );
    Ok(seconds)
}

fn play(tracer: Tracer, line: &str) -> Result<BenchFarm> {
    let farm = BenchFarm::repeating("", line, CASES)?;
    farm.write("farm.toml", "case_dirs = true\n")?;
    farm.compile("second", &["-nostartfiles", "-fno-stack-protector"])?;
    farm.time(&tracer.around(&format!("farm run -j {SLOTS}")))?;
    Ok(farm)
}

/// Returns the share of the slots' time that cases spend in their second, while others wait.
fn busy_share(farm: &BenchFarm) -> Result<f64> {
    #[derive(Deserialize)]
    struct Row {
        state: String,
        started: DateTime<Utc>,
        seconds: f64,
    }
    let mut status: serde_json::Value =
        serde_json::from_str(&farm.printed("farm status --all --json")?)?;
    let (mut first, mut last, mut ends) = (f64::MAX, f64::MIN, Vec::new());
    for Row { state, started, seconds } in serde_json::from_value::<Vec<_>>(status["rows"].take())?
    {
        ensure!(state == "succeeded", "a case is {state}");
        let started = started.timestamp_millis() as f64 / 1e3;
        (first, last) = (first.min(started), last.max(started));
        ends.push(started + seconds);
    }
    let busy: f64 = ends.iter().map(|end| (end.min(last) - (end - 1.0)).max(0.0)).sum();
    Ok(busy / SLOTS as f64 / (last - first))
}
