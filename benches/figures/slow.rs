//! How busy 192 slots of one-second cases are kept on a slow file system, with a folder for each.
//!
//! strace adds the delay, since a preloaded library would miss raw system calls. It slows every
//! path, `/dev/null` and `/proc` too. Only the second itself counts as busy.

use anyhow::{Result, ensure};

use crate::bench_farm::BenchFarm;
use crate::report::Report;
use crate::slots::{CASES, SLOTS};

const DELAY_SECONDS: f64 = 0.005;
/// `%file` is every call that takes a path, `execve` included.
const SLOW_CALLS: &str = "%file,?getdents,getdents64,fsync,fdatasync";
const LINE: &str = "../second $ID > out 2>&1";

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

    let (_, busy) = play(Tracer::Watching)?;
    report.note(busy, "of the time, slots are busy under the tracer with no delay");

    let (farm, busy) = play(Tracer::Delaying)?;
    let trace = farm.read("trace")?;
    let delayed = Vec::from_iter(trace.lines().filter(|call| call.ends_with("(DELAYED)")));
    for name in ["mkdir", "execve"] {
        let calls = delayed.iter().filter(|call| call.contains(name)).count();
        ensure!(calls >= CASES, "strace delayed only {calls} calls of {name} in {CASES} cases");
    }
    report.note(delayed.len() as f64 / CASES as f64, "delayed calls for each case");
    let what = format!("of the time, slots are busy with {} ms a call", DELAY_SECONDS * 1e3);
    report.at_least(0.97, busy, &what);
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

/// Returns the finished farm, and the share of the time that its slots were busy.
fn play(tracer: Tracer) -> Result<(BenchFarm, f64)> {
    let farm = BenchFarm::repeating("", LINE, CASES)?;
    farm.write("farm.toml", "case_dirs = true\n")?;
    farm.compile("second", &["-nostartfiles", "-fno-stack-protector"])?;
    farm.time(&tracer.around(&format!("farm run -j {SLOTS}")))?;
    let busy = farm.rate()? / SLOTS as f64;
    Ok((farm, busy))
}
