//! Suggests requests from what the cases that have succeeded were seen to use.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use crate::case::{CaseId, Outcome};
use crate::config::Config;
use crate::request::{Megabytes, OwnRequest, Request};
use crate::state::{Attempt, Ledger};
use crate::store::journal::Ended;
use crate::time::Rounded;

/// Leaves room for a case that needs somewhat more than any so far.
const HEADROOM: f64 = 1.25;
const MOST_SUGGESTIONS: usize = 6;

/// The most that any of some cases has used.
#[derive(Default)]
struct Used {
    cases: Vec<CaseId>,
    cpus: f64,
    /// In megabytes, of the largest process.
    memory: u32,
    time: Duration,
    /// Whether a retry has raised the memory of the request.
    is_raised: bool,
}

impl Used {
    fn add(&mut self, ended: &Ended, runtime: Duration) {
        let seconds = ended.runtime().as_secs_f64().max(1.0);
        self.cases.push(ended.start.case);
        self.cpus = self.cpus.max(ended.cpu_micros as f64 / 1e6 / seconds);
        self.memory = self.memory.max(ended.peak_memory_kib.div_ceil(1024) as u32);
        self.time = self.time.max(runtime);
    }

    fn join(&mut self, other: Self) {
        self.cases.extend(other.cases);
        self.cpus = self.cpus.max(other.cpus);
        self.memory = self.memory.max(other.memory);
        self.time = self.time.max(other.time);
        self.is_raised |= other.is_raised;
    }

    fn suggestion(&self, request: Request) -> String {
        let Request { ranks, gpus, .. } = request;
        let mut memory = rounded_up(HEADROOM * f64::from(self.memory) * f64::from(ranks));
        // Half of the request has proved too little, so several processes must have shared it.
        if self.is_raised && memory <= request.memory / 2 {
            memory = request.memory;
        }
        // What the ranks use is not measured, since `srun` has Slurm start them.
        let busy = (self.cpus - 0.05).ceil().max(1.0) as u32;
        let cpus = if ranks > 1 { request.cpus } else { busy.min(request.cpus) };
        let minutes = (HEADROOM * self.time.as_secs_f64() / 60.0).ceil().max(1.0);
        let words = [
            Some(format!("cpus={cpus}")),
            (ranks > 1).then(|| format!("ranks={ranks}")),
            Some(format!(
                "mem={}",
                Megabytes(memory.max(if ranks > 1 { request.memory } else { 0 }))
            )),
            gpus.filter(|it| it.devices() > 0).map(|gpus| format!("gpus={gpus}")),
            Some(format!("time={minutes}m")),
        ];
        format!("#FARM {}", Vec::from_iter(words.into_iter().flatten()).join(" "))
    }
}

/// Rounds megabytes up to a figure that a person would write.
fn rounded_up(megabytes: f64) -> u32 {
    let step = if megabytes > 4096.0 {
        1024.0
    } else if megabytes > 500.0 {
        100.0
    } else {
        10.0
    };
    ((megabytes / step).ceil() * step) as u32
}

/// A sentence for each of the commonest suggestions, with what its cases used.
pub fn requests(ledger: &Ledger, config: &Config) -> Result<Vec<String>> {
    let (table, mut groups) = (ledger.table()?, BTreeMap::<_, Used>::new());
    Attempt::visit(ledger, ledger.workers().filter(|it| !it.is_imported()), |attempt| {
        let Some(ended) = attempt.ended.filter(|it| it.outcome == Outcome::Succeeded) else {
            return;
        };
        let case = table.get(attempt.index);
        let (own, past) = (OwnRequest::of(case.command), ledger.past(case.id, Default::default()));
        let mut request = config.raised(own.over(config.request()), past);
        request.cpus = (ended.start.cpus / request.ranks).max(1);
        let used = groups.entry(request).or_default();
        used.add(&ended, ledger.saved_time(case.id) + ended.runtime());
        used.is_raised |= past.memory > 0;
    })?;
    let mut by_suggestion = BTreeMap::<_, Used>::new();
    for (request, used) in groups {
        by_suggestion.entry(used.suggestion(request)).or_default().join(used);
    }
    let mut groups = Vec::from_iter(by_suggestion);
    // Those that have needed more matter most, and are few.
    groups.sort_by_key(|(_, used)| Reverse((used.is_raised, used.cases.len())));
    let sentence = |(suggestion, used): &(String, Used)| {
        let (cases, time) = (table.describe(&used.cases), Rounded(used.time));
        let Used { cpus, memory, .. } = used;
        format!(
            "{cases} used up to {cpus:.1} CPUs, {memory} MB and {time}: `{suggestion}` would do"
        )
    };
    Ok(groups.iter().take(MOST_SUGGESTIONS).map(sentence).collect())
}
