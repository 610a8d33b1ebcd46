//! Keeps and gathers the evidence from which [`super::job_end`] decides why a round's jobs ended.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use super::{Mark, RoundFiles, RunEvidence, WorkerName, pruned};
use crate::case::Stop;
pub use crate::format::notes::Departure;
use crate::format::{journal, notes};
use crate::slurm::FinalState;
use crate::store::files;

/// The text of [`Mark::Pruned`]. Older releases leave the mark empty, and list no jobs.
const LISTED: &str = "listed";

/// One run of an element of a round's array. A requeue starts the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub task: u32,
    pub restart: u32,
}

impl From<WorkerName> for Run {
    fn from(WorkerName { task, restart, .. }: WorkerName) -> Self {
        Self { task, restart }
    }
}

/// A fact about a run, kept as the file `<task>.<restart>.<note>`.
#[derive(Clone, Copy)]
pub enum Note {
    /// What Slurm told the job at a signal: a [`Stop`], as JSON.
    Ending,
    /// Slurm has put the job back in the queue.
    Requeued,
    /// There for as long as the job is suspended.
    Suspended,
    /// A [`FinalState`], as JSON. Kept only if it says more than the job's own records.
    FinalState,
    /// The time limit, as JSON in Slurm's notation. Kept only if it is not the round's.
    TimeLimit,
    /// The job takes no more cases: a [`Departure`], as JSON.
    Left,
}

impl Note {
    fn name(self, Run { task, restart }: Run) -> String {
        let note = match self {
            Self::Ending => "ending",
            Self::Requeued => "requeued",
            Self::Suspended => "suspended",
            Self::FinalState => "state",
            Self::TimeLimit => "limit",
            Self::Left => "left",
        };
        format!("{task}.{restart}.{note}")
    }

    pub fn path(self, files: &RoundFiles, run: Run) -> PathBuf {
        files.started_jobs().join(self.name(run))
    }
}

pub struct JobRecords {
    files: RoundFiles,
    /// The names of the files in the round's folder of jobs.
    names: HashSet<String>,
    /// For each task that began, the restart count of its last run.
    last_runs: BTreeMap<u32, u32>,
    pruned: BTreeSet<u32>,
    /// An older release has pruned whichever jobs were waiting.
    has_unlisted_pruning: bool,
}

impl JobRecords {
    pub fn read(files: &RoundFiles) -> Result<Self> {
        let names = files::names_in(&files.started_jobs())?;
        let mut runs = Vec::from_iter(names.iter().filter_map(|name| run_begun(name)));
        runs.sort_unstable();
        Ok(Self {
            files: files.clone(),
            last_runs: runs.into_iter().map(|run| (run.task, run.restart)).collect(),
            names: names.into_iter().collect(),
            pruned: pruned::tasks(files)?,
            has_unlisted_pruning: files.marked(Mark::Pruned).is_some_and(|text| text != LISTED),
        })
    }

    /// For a job that never began, the run that would have been its first.
    pub fn last_run(&self, task: u32) -> Run {
        Run { task, restart: self.last_runs.get(&task).copied().unwrap_or(0) }
    }

    /// `leader` is the last reason in the journal of the run's first worker, and whether that is closed.
    pub fn evidence(&self, run: Run, leader: Option<(Option<&Stop>, bool)>) -> RunEvidence {
        let has = |note: Note| self.names.contains(&note.name(run));
        let (own, has_closed) = leader.unwrap_or_default();
        // A worker that knows of a cancel has had the same answer from Slurm as the note. Skipping
        // the note saves a read for each job of a cancelled round.
        let needs_ending = own != Some(&Stop::Cancelled);
        let ending = needs_ending.then(|| self.value::<journal::Stop>(Note::Ending, run)).flatten();
        let mut evidence = RunEvidence {
            has_begun: leader.is_some() || self.last_runs.contains_key(&run.task),
            has_closed,
            cause: ending.map(Stop::from).or(own.cloned()),
            was_requeued: has(Note::Requeued),
            has_come_back: self.last_run(run.task) > run,
            was_suspended: has(Note::Suspended),
            was_pruned: self.pruned.contains(&run.task),
            final_state: self.value::<notes::FinalState>(Note::FinalState, run).map(Into::into),
        };
        evidence.was_pruned |= self.has_unlisted_pruning && evidence.was_in_queue();
        evidence
    }

    /// Whether the job will take no more cases, since it has left or been pruned.
    pub fn is_out(&self, task: u32) -> bool {
        self.pruned.contains(&task) || self.names.contains(&Note::Left.name(self.last_run(task)))
    }

    /// How many jobs have begun and not left. A job whose node has died counts too.
    pub fn busy_jobs(&self) -> u32 {
        self.last_runs.keys().filter(|task| !self.is_out(**task)).count() as u32
    }

    /// What came of each job that has left, the last to have begun first.
    pub fn departures(&self) -> impl Iterator<Item = (u32, Departure)> {
        let tasks = self.last_runs.keys().rev();
        tasks.filter_map(|task| Some((*task, self.value(Note::Left, self.last_run(*task))?)))
    }

    /// A note that cannot be read counts as missing.
    fn value<T: serde::de::DeserializeOwned>(&self, note: Note, run: Run) -> Option<T> {
        let is_there = self.names.contains(&note.name(run));
        is_there.then(|| files::read_json(&note.path(&self.files, run)).ok()?)?
    }

    /// Keeps what Slurm says of a job's end, unless the records come to the same without it.
    pub fn keep_final_state(&self, task: u32, state: FinalState) -> Result<()> {
        let run = self.last_run(task);
        let known = self.evidence(run, None);
        if known.job_end() == (RunEvidence { final_state: Some(state), ..known }).job_end() {
            return Ok(());
        }
        files::write_json(&Note::FinalState.path(&self.files, run), &notes::FinalState::from(state))
    }
}

/// The run that a file's name shows to have begun: `<task>`, `<task>.<restart>`, or a worker's name.
fn run_begun(name: &str) -> Option<Run> {
    let numbers: Vec<u32> = name.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    Some(Run { task: numbers[0], restart: numbers.get(1).copied().unwrap_or(0) })
}

/// Says that a job takes no more cases.
pub fn note_departure(files: &RoundFiles, run: Run, departure: Departure) -> Result<()> {
    files::write_json(&Note::Left.path(files, run), &departure)
}

pub fn take_back_departure(files: &RoundFiles, run: Run) -> Result<()> {
    files::remove_if_there(&Note::Left.path(files, run))
}

/// Says that the round's spare jobs are being pruned. Returns false if that had been said before.
pub fn mark_pruning(files: &RoundFiles) -> Result<bool> {
    let is_first = files.marked(Mark::Pruned).is_none();
    if is_first {
        files.mark(Mark::Pruned, LISTED)?;
    }
    Ok(is_first)
}
