//! Sums up every attempt, in one pass over the journals.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use crate::case::{Again, Outcome};
use crate::inspect::usage::Usage;
use crate::rounds::Snapshot;
use crate::state::{Attempt, WorkerLog};
use crate::submit::SbatchBuilder;
use crate::time::Timestamp;

/// The number of equal spans of time into which the charts divide the farm's life.
pub const BINS: usize = 240;
const MOST_ROWS: usize = 32;

/// One value for each bin.
pub type Series = [f64; BINS];

/// One band of the timeline: some workers, and the CPUs that they held in each bin.
pub struct TimelineRow {
    pub label: String,
    pub held: Series,
    /// The CPUs in use by attempts that succeeded or are running, that failed, and that were
    /// killed.
    pub busy: [Series; 3],
}

#[derive(Default, Clone, Copy)]
pub struct NodeTally {
    pub ended: u64,
    pub failed: u64,
}

pub struct Figures {
    began: Timestamp,
    pub span: Duration,
    pub usage: Usage,
    /// The cases that succeeded, and that failed for good, in each bin.
    pub endings: [Series; 2],
    /// The seconds that each success took, in ascending order.
    pub runtimes: Vec<f32>,
    /// The peak megabytes of each attempt that succeeded or failed, in ascending order.
    pub peaks: Vec<f32>,
    /// The megabytes that a case had in the last round, unless that differed from case to case.
    pub memory_asked: Option<f64>,
    pub time_limit: Option<Duration>,
    /// The CPU time of the useful attempts.
    pub cpu_hours: f64,
    pub rows: Vec<TimelineRow>,
    pub workers_per_row: usize,
    pub nodes: BTreeMap<String, NodeTally>,
}

impl Figures {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let life = |worker: &WorkerLog| Some((worker.opened.as_ref()?.at, worker.last_seen()));
        let workers = snapshot.ledger.workers().filter_map(|it| Some((it, life(it)?)));
        let workers = Vec::from_iter(workers);
        let began = workers.iter().map(|(_, (from, _))| *from).min().unwrap_or_default();
        let mut this = Self {
            began,
            span: workers.iter().map(|(_, (_, until))| *until - began).max().unwrap_or_default(),
            usage: Usage::of(snapshot.ledger.workers()),
            endings: [[0.0; BINS]; 2],
            runtimes: Vec::new(),
            peaks: Vec::new(),
            memory_asked: memory_asked(snapshot),
            time_limit: snapshot.round().and_then(|it| it.plan.submission.as_ref()?.time_limit),
            cpu_hours: 0.0,
            rows: Vec::new(),
            workers_per_row: workers.len().div_ceil(MOST_ROWS).max(1),
            nodes: BTreeMap::new(),
        };
        for group in workers.chunks(this.workers_per_row) {
            let (first, _) = group[0];
            let label = match first.name.task {
                0 => format!("round {}, local", first.round),
                task => format!("round {}, job {task}", first.round),
            };
            let mut row = TimelineRow { label, held: [0.0; BINS], busy: [[0.0; BINS]; 3] };
            for (worker, life) in group {
                let cpus = worker.opened.as_ref().map_or(0, |opened| opened.cpus);
                this.spread(&mut row.held, *life, cpus);
                Attempt::visit(&snapshot.ledger, [*worker].into_iter(), |attempt| {
                    this.add(&attempt, life.1, &mut row)
                })?;
            }
            this.rows.push(row);
        }
        this.runtimes.sort_unstable_by(f32::total_cmp);
        this.peaks.sort_unstable_by(f32::total_cmp);
        Ok(this)
    }

    /// The nodes on which cases failed, with the highest share of failures first.
    pub fn failing_nodes(&self) -> Vec<(&str, NodeTally)> {
        let mut nodes = Vec::from_iter(self.nodes.iter().map(|(name, it)| (name.as_str(), *it)));
        nodes.retain(|(_, tally)| tally.failed > 0);
        nodes.sort_by_key(|(_, tally)| Reverse((tally.failed * 1000 / tally.ended, tally.failed)));
        nodes
    }

    fn add(&mut self, attempt: &Attempt, worker_end: Timestamp, row: &mut TimelineRow) {
        let Attempt { worker, start, ended, decides, .. } = attempt;
        // This is an index into `busy`, and for the first two kinds into `endings`.
        let kind = match ended.as_ref().map(|ended| ended.outcome) {
            Some(Outcome::Succeeded | Outcome::Again(Again::FromCheckpoint)) => 0,
            None if worker.alive => 0,
            Some(Outcome::Failed(_)) => 1,
            Some(Outcome::Interrupted | Outcome::Again(_)) | None => 2,
        };
        let until = ended.as_ref().map_or(worker_end, |ended| ended.at);
        self.spread(&mut row.busy[kind], (start.at, until), start.cpus);
        if let (0, Some(ended)) = (kind, ended) {
            self.cpu_hours += ended.cpu_micros as f64 / 3.6e9;
        }
        let Some(ended) = ended.as_ref().filter(|ended| ended.outcome.is_result()) else { return };
        self.peaks.push(ended.peak_memory_kib as f32 / 1024.0);
        let bin = (self.bin_of(ended.at) as usize).min(BINS - 1);
        self.endings[kind][bin] += f64::from(*decides);
        if ended.outcome == Outcome::Succeeded {
            self.runtimes.push(ended.runtime().as_secs_f32());
        }
        if let Some(opened) = &worker.opened {
            let tally = self.nodes.entry(opened.host.clone()).or_default();
            *tally = NodeTally { ended: tally.ended + 1, failed: tally.failed + kind as u64 };
        }
    }

    fn bin_of(&self, time: Timestamp) -> f64 {
        BINS as f64 * (time - self.began).as_secs_f64() / self.span.as_secs_f64().max(1e-6)
    }

    /// Adds `cpus` to each bin, in proportion to how much of it lies between the two times.
    fn spread(&self, series: &mut Series, (from, until): (Timestamp, Timestamp), cpus: u32) {
        let (from, until) = (self.bin_of(from), self.bin_of(until));
        let overlapping = series.iter_mut().enumerate().take(until.ceil() as usize);
        for (bin, sum) in overlapping.skip(from as usize) {
            *sum += f64::from(cpus) * (until.min(bin as f64 + 1.0) - from.max(bin as f64));
        }
    }
}

fn memory_asked(snapshot: &Snapshot) -> Option<f64> {
    let round = snapshot.round().filter(|_| !snapshot.has_requests())?;
    round.plan.config.memory_per_case.map(f64::from).or_else(|| {
        let opened = snapshot.workers().flat_map(|it| &it.opened).find(|it| it.slots > 0)?;
        let memory = SbatchBuilder::frozen_in(round).ok()?.options.memory_per_node(opened.cpus)?;
        Some(f64::from(memory) / f64::from(opened.slots))
    })
}
