//! The bracketed lines in the output that Pegasus parses, and calls records: one after each try,
//! and a summary at the end.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::Outcome;
use crate::store::journal::Ended;
use crate::time::Timestamp;

/// What a rank needs to know of a task to write its record.
#[derive(Default, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub pegasus_id: Option<String>,
    pub program: String,
    pub cpus: u32,
    pub memory: u32,
}

/// The outcome as a raw `wait` status, which is how PMC reports it.
pub fn status(outcome: Outcome) -> i32 {
    match outcome {
        Outcome::Succeeded => 0,
        Outcome::Failed(failure) => {
            failure.signal().unwrap_or(failure.exit_code().unwrap_or(1) << 8)
        }
        Outcome::Interrupted | Outcome::Again(_) => nix::libc::SIGTERM,
    }
}

fn iso(time: Timestamp) -> impl std::fmt::Display {
    time.local().format("%Y-%m-%dT%H:%M:%S%.3f%:z")
}

pub fn task(label: &Label, ended: &Ended, host: &str, rank: usize) -> String {
    let Label { name, pegasus_id, program, cpus, memory } = label;
    format!(
        "[cluster-task {}name={name}, start=\"{}\", duration={:.3}, status={}, app=\"{program}\", \
         hostname=\"{host}\", slot={rank}, cpus={cpus}, memory={memory}]\n",
        pegasus_id.as_ref().map(|id| format!("id={id}, ")).unwrap_or_default(),
        iso(ended.start.at),
        ended.runtime().as_secs_f64(),
        status(ended.outcome),
    )
}

/// What the tasks of this run did.
#[derive(Default, Clone, Copy)]
pub struct Tally {
    pub submitted: u64,
    pub succeeded: u64,
    pub failed_tries: u64,
    pub runtime: Duration,
    /// From the first task's start to the last one's end.
    pub makespan: Duration,
}

pub struct Summary {
    pub is_ok: bool,
    pub tasks: usize,
    pub tally: Tally,
    pub started: Timestamp,
    pub wall_time: Duration,
    pub slots: u32,
    pub cpus: u32,
}

impl Summary {
    pub fn record(&self) -> String {
        let Self { tasks, slots, cpus, .. } = self;
        let Tally { submitted, succeeded, failed_tries, runtime, .. } = self.tally;
        format!(
            "[cluster-summary stat=\"{}\", tasks={tasks}, submitted={submitted}, \
             succeeded={succeeded}, failed={failed_tries}, extra=0, start=\"{}\", duration={:.3}, \
             pid={}, app=\"pegasus-mpi-cluster\", runtime={:.3}, slots={slots}, cpus={cpus}]\n",
            if self.is_ok { "ok" } else { "failed" },
            iso(self.started),
            self.wall_time.as_secs_f64(),
            std::process::id(),
            runtime.as_secs_f64(),
        )
    }

    pub fn log(&self) {
        let Tally { runtime, makespan, succeeded, .. } = self.tally;
        let busy = runtime.div_duration_f64(self.wall_time);
        for (which, ranks) in [("with", self.slots + 1), ("without", self.slots)] {
            tracing::info!("Resource utilization ({which} master): {:.6}", busy / f64::from(ranks));
        }
        let spans = [
            ("Total runtime of tasks", runtime),
            ("Wall time", self.wall_time),
            ("Makespan", makespan),
        ];
        for (name, seconds) in spans.map(|(name, span)| (name, span.as_secs_f64())) {
            tracing::info!("{name}: {seconds:.6} seconds ({:.6} minutes)", seconds / 60.0);
        }
        let rate = if succeeded == 0 { 0.0 } else { succeeded as f64 / makespan.as_secs_f64() };
        tracing::info!("Throughput: {rate:.6} tasks/second");
    }
}
