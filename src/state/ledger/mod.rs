//! The state of every case: a fold over all the journals.

mod bits;
mod fold;
mod roster;
pub mod spent;
#[cfg(test)]
mod tests;
mod worker_log;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use self::fold::Fold;
use self::roster::Roster;
pub use self::worker_log::WorkerLog;
use super::{Counts, Farm, Frozen, JobRecords, Round, RunEvidence, WorkerName, imported};
use crate::case::{CaseId, RoundNumber};
use crate::config::Config;
use crate::request::{Capacity, Past};
use crate::schedule::{ForecastInput, RuntimeStats};
use crate::store::inbox::Position;
use crate::store::journal::Ended;
use crate::store::{files, frames, growth};
use crate::time::Timestamp;

/// Fewer bytes of journals than this are quicker to read again than to summarise.
const WORTH_A_SUMMARY: u64 = 1 << 16;
/// The version of the summary's layout. Raise the last number when the same journals fold to
/// something else, or `Fold` changes.
const SUMMARY_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-7");

/// A case's first success decides its state, and failing that its latest attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    NeverTried,
    Running,
    /// Stopped from outside, running when its worker died, or owed an attempt with more.
    Interrupted,
    Failed,
    Succeeded,
    /// Taken out with `farm kill --only`, before it had succeeded.
    Withdrawn,
}

impl State {
    /// The name of the field of [`Counts`] that counts this state.
    pub fn name(self) -> &'static str {
        match self {
            Self::NeverTried | Self::Interrupted => "pending",
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Succeeded => "succeeded",
            Self::Withdrawn => "withdrawn",
        }
    }
}

pub struct Ledger {
    pub farm: Farm,
    fold: Fold,
    /// Read from `table_path` when a command is first needed.
    table: OnceCell<Frozen>,
    table_path: PathBuf,
}

/// Tells whether the job of a worker whose journal is still open may be running.
pub trait IsRunning: Fn(RoundNumber, WorkerName) -> bool {}
impl<F: Fn(RoundNumber, WorkerName) -> bool> IsRunning for F {}

impl Ledger {
    /// Reads every journal. Whatever decides what runs must use this.
    pub fn read(farm: &Farm, table: Frozen, is_running: impl IsRunning) -> Result<Self> {
        Ok(Self::fold_journals(farm, table)?.0.with_lives(is_running))
    }

    /// Like [`Self::read`], for the cases of `round` when no worker is running.
    pub fn of(round: &Round) -> Result<Self> {
        Self::read(&round.farm, round.cases()?, |_, _| false)
    }

    /// Reads only what the journals have gained since the summary that an earlier look left, and
    /// leaves a new summary if that pays.
    pub fn resume(latest: &Round, is_running: impl IsRunning) -> Result<Self> {
        let (farm, table_path) = (&latest.farm, latest.origin().table());
        // The table belongs to the round that the user started, and the layout to this version.
        let origin = Round::open(farm, latest.plan.origin)?.plan.created;
        let key = (SUMMARY_VERSION.to_owned(), origin, growth::size(&table_path));
        let summary =
            frames::read_one::<((String, Timestamp, u64), Fold)>(&farm.summary()).ok().flatten();
        let (ledger, bytes) = if let Some((stored_key, mut fold)) = summary
            && stored_key == key
            && let Some(bytes) = fold.catch_up(farm)?
        {
            (Self { farm: farm.clone(), fold, table: OnceCell::new(), table_path }, bytes)
        } else {
            Self::fold_journals(farm, Frozen::read(&table_path)?)?
        };
        let ledger = ledger.with_lives(is_running);
        let is_large = ledger.len() as u64 >= WORTH_A_SUMMARY / 16 && ledger.table.get().is_some();
        if bytes >= WORTH_A_SUMMARY || is_large {
            // The farm may be someone else's, or its disk full.
            _ = files::replace(&farm.summary(), &frames::encode(&(key, &ledger.fold))?);
        }
        Ok(ledger)
    }

    /// Reads what the journals have gained. Returns `None` if they must be read afresh.
    pub fn caught_up(mut self, is_running: impl IsRunning) -> Result<Option<Self>> {
        if self.fold.catch_up(&self.farm)?.is_none() {
            return Ok(None);
        }
        if let Some(table) = self.table.get_mut() {
            table.catch_up_to(&self.farm, self.fold.inbox)?;
        }
        Ok(Some(self.with_lives(is_running)))
    }

    /// Folds every journal from its start, and says how many bytes that was.
    fn fold_journals(farm: &Farm, mut table: Frozen) -> Result<(Self, u64)> {
        let mut fold = Fold::new(&table, imported::read(farm)?);
        let bytes = fold.catch_up(farm)?.context("a journal was listed twice")?;
        table.catch_up_to(farm, fold.inbox)?;
        Ok((
            Self { farm: farm.clone(), fold, table: table.into(), table_path: PathBuf::new() },
            bytes,
        ))
    }

    /// Works out which workers are alive, and why the others stopped.
    fn with_lives(mut self, is_running: impl IsRunning) -> Self {
        let keys = self.fold.workers.keys();
        let last_restarts: HashMap<_, _> =
            keys.map(|(round, name)| ((round.0, name.task), name.restart)).collect();
        for (&(round, name), worker) in &mut self.fold.workers {
            let is_last = name.restart == last_restarts[&(round.0, name.task)];
            worker.alive =
                is_last && !worker.has_closed && !worker.is_imported() && is_running(round, name);
            worker.stop = worker.own_stop.clone();
        }
        self.explain_stops();
        self
    }

    /// Corrects the workers' reasons for stopping by what their jobs have recorded. A worker may
    /// get no answer from Slurm, or be killed before it can say why it stops.
    fn explain_stops(&mut self) {
        let mut records = HashMap::new();
        let is_unsure = |it: &&mut WorkerLog| {
            !it.alive && !it.is_imported() && RunEvidence::could_correct(it.own_stop.as_ref())
        };
        for worker in self.fold.workers.values_mut().filter(is_unsure) {
            let read = || JobRecords::read(&self.farm.files_of(worker.round));
            if let Ok(records) = records.entry(worker.round.0).or_insert_with(read) {
                let evidence = records.evidence(worker.name.into(), Some(worker.own_account()));
                worker.stop = evidence.worker_stop(worker.own_stop.clone(), worker.has_closed);
            }
        }
    }

    pub fn table(&self) -> Result<&Frozen> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let mut table = Frozen::read(&self.table_path)?;
        table.catch_up_to(&self.farm, self.fold.inbox)?;
        Ok(self.table.get_or_init(|| table))
    }

    /// How much of the inbox this ledger includes.
    pub fn inbox(&self) -> Position {
        self.fold.inbox
    }

    /// The places of the cases that have come since the user's round began.
    pub fn newcomers(&self) -> Range<usize> {
        self.fold.roster.len_at_start..self.len()
    }

    /// The latest few failures, of cases that have not succeeded since.
    pub fn recent_failures(&self) -> impl Iterator<Item = &Ended> {
        let has_failed = |index| self.state(index) == State::Failed;
        self.fold.recent_failures.iter().filter(move |ended| {
            self.index_for(ended.start.case, RoundNumber(u32::MAX)).is_some_and(has_failed)
        })
    }

    /// The number of cases, with the withdrawn ones.
    pub fn len(&self) -> usize {
        self.fold.roster.len()
    }

    /// All workers, by round and then by name.
    pub fn workers(&self) -> impl DoubleEndedIterator<Item = &WorkerLog> {
        self.fold.workers.values()
    }

    pub fn worker(&self, round: RoundNumber, name: WorkerName) -> Option<&WorkerLog> {
        self.fold.workers.get(&(round, name))
    }

    /// The state of a case. Here and below, `index` is its place in the frozen table.
    pub fn state(&self, index: usize) -> State {
        if self.fold.succeeded.contains(index) {
            return State::Succeeded;
        }
        if self.fold.withdrawn.contains(index) {
            return State::Withdrawn;
        }
        self.fold.unsettled.get(&index).map_or(State::NeverTried, |latest| match latest.state {
            State::Running if !self.fold.workers[&(latest.round, latest.worker)].alive => {
                State::Interrupted
            }
            state => state,
        })
    }

    /// The cases that have neither succeeded nor been withdrawn, in ascending order.
    pub fn left(&self) -> impl Iterator<Item = usize> {
        let Fold { succeeded, withdrawn, .. } = &self.fold;
        (0..self.len()).filter(|index| !succeeded.contains(*index) && !withdrawn.contains(*index))
    }

    /// The cases that have been tried and have not succeeded, in ascending order.
    pub fn unsettled(&self) -> impl Iterator<Item = usize> {
        self.fold.unsettled.keys().copied()
    }

    /// Whether the attempt that `worker` started then is the latest of a case that has not succeeded.
    pub fn is_latest(&self, index: usize, worker: &WorkerLog, started: Timestamp) -> bool {
        let latest = self.fold.unsettled.get(&index);
        let attempt = (worker.round, worker.name, started);
        latest.is_some_and(|it| (it.round, it.worker, it.started) == attempt)
    }

    pub fn forecast_input<'a>(&self, table: &'a Frozen, index: usize) -> ForecastInput<'a> {
        let case = table.get(index);
        ForecastInput {
            ran_for: self.ran_for(case.id),
            ..ForecastInput::new(case.id, case.command)
        }
    }

    /// What a case's attempts mean for its next, in the rounds that follow from `origin`.
    pub fn past(&self, case: CaseId, origin: RoundNumber) -> Past {
        let mut past = Past::default();
        // Most farms have tried next to nothing that has not succeeded.
        if !self.fold.unsettled.is_empty()
            && let Some(index) = self.index_for(case, RoundNumber(u32::MAX))
            && let Some(latest) = self.fold.unsettled.get(&index)
        {
            (past.attempts, past.is_suspect) = (latest.attempts, latest.is_suspect);
        }
        if let Some(carried) = self.fold.carried.get(&case) {
            (past.memory, past.seconds) = (carried.memory, carried.seconds);
            past.resumes = carried.checkpoints.iter().filter(|it| **it >= origin).count() as u32;
        }
        past
    }

    /// The cases that have been raised, suspected or stopped at a checkpoint, in ascending order.
    pub fn carried(&self) -> impl Iterator<Item = CaseId> {
        self.fold.carried.keys().copied()
    }

    /// Whether any case may need more than `config` gives it. This reads no line.
    pub fn may_have_requests(&self, config: &Config) -> bool {
        config.largest_asked != Capacity::default()
            || self.fold.inbox.cases > 0
            || !self.fold.carried.is_empty()
    }

    /// For how long the case has run in attempts that ended at a checkpoint.
    pub fn saved_time(&self, case: CaseId) -> Duration {
        self.fold.carried.get(&case).map(|it| it.saved).unwrap_or_default()
    }

    /// How long a case had run when the end of a job cut it off.
    pub fn ran_for(&self, case: CaseId) -> Duration {
        self.fold.cut_off.get(&case).copied().unwrap_or_default()
    }

    /// What the rounds so far tell about the time that a case needs to succeed.
    pub fn stats(&self) -> Result<RuntimeStats> {
        self.stats_given(&[State::Succeeded])
    }

    /// Like [`Self::stats`], but cases that have failed after a long time count as finished.
    pub fn stats_with_failures(&self) -> Result<RuntimeStats> {
        let table = self.table()?;
        let mut stats = self.stats_given(&[State::Succeeded, State::Failed])?;
        let failed = self.fold.unsettled.iter().filter(|(at, _)| self.state(**at) == State::Failed);
        let failures = failed.map(|(at, it)| (self.forecast_input(table, *at), it.runtime));
        self.fold.history.add_failures(&mut stats, failures);
        Ok(stats)
    }

    /// A case that was cut off gives a lower bound, unless its state is now one of `finished`.
    fn stats_given(&self, finished: &[State]) -> Result<RuntimeStats> {
        let table = self.table()?;
        let line_of = |case| Some((case, table.get(table.index_of(case)?).command));
        let lines = self.fold.history.sampled().filter_map(line_of).collect();
        let cut_off = self.fold.cut_off.keys().filter_map(|case| table.index_of(*case));
        let unfinished = cut_off.filter(|index| !finished.contains(&self.state(*index)));
        let unfinished = Vec::from_iter(unfinished.map(|index| self.forecast_input(table, index)));
        Ok(self.fold.history.stats(&lines, &unfinished))
    }

    /// The longest runtime of the cases that have succeeded.
    pub fn longest_runtime(&self) -> Duration {
        self.fold.history.runtimes.quantile(1.0)
    }

    pub fn counts(&self) -> Counts {
        let withdrawn = self.fold.withdrawn.len_without(&self.fold.succeeded);
        let (total, succeeded) = (self.len() as u64 - withdrawn, self.fold.succeeded.len());
        let count =
            |state| self.unsettled().filter(|index| self.state(*index) == state).count() as u64;
        let (failed, running) = (count(State::Failed), count(State::Running));
        let pending = total - succeeded - failed - running;
        Counts { total, succeeded, failed, running, pending, withdrawn }
    }

    /// The place of a case, if what it did in `round` still counts.
    pub fn index_for(&self, case: CaseId, round: RoundNumber) -> Option<usize> {
        self.fold.roster.index_for(case, round)
    }

    /// Makes cases never-tried from `round` on.
    pub fn forget_results(&mut self, cases: &[CaseId], round: RoundNumber) -> Result<()> {
        self.table()?;
        let table = self.table.get_mut().expect("it has just been read");
        table.forget_results(cases, round);
        self.fold.roster = Roster::of(table);
        for (index, case) in cases.iter().filter_map(|case| Some((table.index_of(*case)?, *case))) {
            self.fold.forget(index, case);
        }
        Ok(())
    }

    /// Brings withdrawn cases back.
    pub fn reinstate(&mut self, indices: &[usize]) -> Result<()> {
        let table = self.table()?;
        let ids = Vec::from_iter(indices.iter().map(|index| table.get(*index).id));
        self.table.get_mut().expect("it has just been read").set_withdrawn(ids.into_iter(), false);
        indices.iter().for_each(|index| self.fold.withdrawn.remove(*index));
        Ok(())
    }

    /// The mean runtime of the cases that have succeeded, if any has.
    pub fn mean_runtime(&self) -> Option<Duration> {
        let runtimes = &self.fold.history.runtimes;
        (runtimes.count() > 0).then(|| runtimes.mean())
    }

    /// For each case, whether it has had its turn since `origin`, and failed. A retry that a later
    /// round could not finish does not undo that.
    pub fn failed_since(&self, origin: RoundNumber) -> Vec<bool> {
        let mut failed = vec![false; self.len()];
        for worker in self.workers().filter(|worker| worker.round >= origin) {
            for index in worker.failed.iter().filter_map(|c| self.index_for(*c, worker.round)) {
                let latest = self.fold.unsettled.get(&index);
                failed[index] |=
                    latest.is_some_and(|it| it.state == State::Failed || it.round > worker.round);
            }
        }
        failed
    }
}
