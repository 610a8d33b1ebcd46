//! The state of every case: a fold over all the journals.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Farm;
use super::frozen::Frozen;
use super::round::{RoundFiles, WorkerName};
use super::usage::Spent;
use crate::case::{CaseId, Outcome, RoundNumber, Stop};
use crate::compat::meta::{
    self,
    statuses::{self, Status},
};
use crate::schedule::{Clue, Evidence, History};
use crate::store::journal::{self, Ended, Opened, Record, Scan, Started};
use crate::time::Timestamp;

/// A case's first success decides its state, and failing that its latest attempt.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum State {
    #[default]
    NeverTried,
    Running,
    /// Stopped from outside, or running when its worker died.
    Interrupted,
    Failed,
    Succeeded,
}

impl State {
    /// The word under which [`Counts`] has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NeverTried | Self::Interrupted => "pending",
            Self::Running => "running",
            Self::Failed => "failed",
            Self::Succeeded => "succeeded",
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub total: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub running: u64,
    pub pending: u64,
}

impl Counts {
    pub fn all_succeeded(&self) -> bool {
        self.succeeded == self.total
    }
}

/// Small, since there may be ten million. Details are read from the journal when asked for.
#[derive(Default, Clone, Copy)]
struct Entry {
    state: State,
    attempts: u16,
    /// The deciding attempt: its worker's place in the ledger, and its start.
    worker: u32,
    started: Timestamp,
}

/// What one journal says about its worker.
pub struct WorkerLog {
    pub round: RoundNumber,
    pub name: WorkerName,
    pub files: RoundFiles,
    pub opened: Option<Opened>,
    /// The last reason it gave for stopping. A dead worker without one was killed.
    pub stop: Option<Stop>,
    pub alive: bool,
    pub last_record_at: Timestamp,
    pub started: u64,
    /// Attempts that succeeded or failed.
    pub finished: u64,
    pub unfinished: HashMap<CaseId, Started>,
    pub failed: Vec<CaseId>,
    pub spent: Spent,
    /// Attempts that the time limit cut off, with how long they had run.
    pub cut_off: Vec<(CaseId, Duration)>,
    scan: Scan,
    /// What stands in for the journal of [`RoundNumber::IMPORTED`].
    pub imported: Vec<Status>,
}

impl WorkerLog {
    fn new(round: RoundNumber, name: WorkerName, files: RoundFiles, alive: bool) -> Self {
        Self {
            round,
            name,
            files,
            opened: None,
            stop: None,
            alive,
            last_record_at: Timestamp::default(),
            started: 0,
            finished: 0,
            unfinished: HashMap::new(),
            failed: Vec::new(),
            spent: Spent::default(),
            cut_off: Vec::new(),
            scan: Scan::default(),
            imported: Vec::new(),
        }
    }

    pub fn is_imported(&self) -> bool {
        self.round == RoundNumber::IMPORTED
    }

    pub fn is_damaged(&self) -> bool {
        self.scan.damaged || (self.scan.torn_tail && !self.alive)
    }

    pub fn read_again(&self, visit: impl FnMut(Record)) -> Result<()> {
        if self.is_imported() {
            self.imported.iter().map(statuses::as_record).for_each(visit);
            return Ok(());
        }
        journal::read(&self.files.journal(self.name), 0, visit).map(drop)
    }
}

pub struct Ledger {
    pub table: Frozen,
    pub workers: Vec<WorkerLog>,
    /// Of the attempts that succeeded.
    pub history: History,
    /// The longest attempt of each case that the end of a job has cut off.
    cut_off: BTreeMap<CaseId, Duration>,
    entries: Vec<Entry>,
}

impl Ledger {
    /// `job_is_running` is asked about workers whose journals are still open.
    pub fn read(
        farm: &Farm,
        table: Frozen,
        job_is_running: impl Fn(RoundNumber, WorkerName) -> bool,
    ) -> Result<Self> {
        let entries = vec![Entry::default(); table.len()];
        let mut ledger = Self {
            table,
            workers: vec![],
            history: History::default(),
            cut_off: BTreeMap::new(),
            entries,
        };
        let rounds = farm.round_numbers()?;
        ledger.import(farm, rounds.first().copied())?;
        for round in rounds {
            let files = farm.files_of(round);
            let names = files.worker_names()?;
            let last_restarts: HashMap<_, _> = names.iter().map(|n| (n.task, n.restart)).collect();
            for name in names {
                let alive =
                    name.restart == last_restarts[&name.task] && job_is_running(round, name);
                ledger.fold(WorkerLog::new(round, name, files.clone(), alive))?;
            }
        }
        Ok(ledger)
    }

    /// `index` is a place in the frozen table, here and below.
    pub fn state(&self, index: usize) -> State {
        match self.entries[index] {
            Entry { state: State::Running, worker, .. } if !self.workers[worker as usize].alive => {
                State::Interrupted
            }
            entry => entry.state,
        }
    }

    pub fn attempts(&self, index: usize) -> u16 {
        self.entries[index].attempts
    }

    pub fn clue(&self, index: usize) -> Clue<'_> {
        let case = self.table.get(index);
        Clue { ran_for: self.ran_for(case.id), ..Clue::new(case.id, case.command) }
    }

    /// How long a case had run when the end of a job cut it off.
    pub fn ran_for(&self, case: CaseId) -> Duration {
        self.cut_off.get(&case).copied().unwrap_or_default()
    }

    /// What the rounds so far tell about runtimes.
    pub fn evidence(&self) -> Evidence {
        let line_of = |case| Some(self.table.get(self.table.index_of(case)?).command);
        let cut_off = self.cut_off.keys().filter_map(|case| self.table.index_of(*case));
        let unfinished = cut_off.filter(|index| self.state(*index) != State::Succeeded);
        self.history.evidence(line_of, unfinished.map(|index| self.clue(index)))
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts { total: self.entries.len() as u64, ..Counts::default() };
        for index in 0..self.entries.len() {
            *match self.state(index) {
                State::Succeeded => &mut counts.succeeded,
                State::Failed => &mut counts.failed,
                State::Running => &mut counts.running,
                State::NeverTried | State::Interrupted => &mut counts.pending,
            } += 1;
        }
        counts
    }

    /// The place of a case, if what it did in `round` still counts.
    pub fn index_for(&self, case: CaseId, round: RoundNumber) -> Option<usize> {
        self.table
            .index_of(case)
            .filter(|index| self.table.get(*index).since <= round.max(RoundNumber::FIRST))
    }

    /// Makes cases never-tried from `round` on.
    pub fn forget_results(&mut self, cases: &[CaseId], round: RoundNumber) {
        self.table.forget_results(cases, round);
        for index in cases.iter().filter_map(|case| self.table.index_of(*case)) {
            self.entries[index] = Entry::default();
            self.cut_off.remove(&self.table.get(index).id);
        }
    }

    /// The worker and the start of the attempt that decides a case's state.
    pub fn deciding_attempt(&self, index: usize) -> Option<(&WorkerLog, Timestamp)> {
        let Entry { state, worker, started, .. } = self.entries[index];
        (state != State::NeverTried).then(|| (&self.workers[worker as usize], started))
    }

    /// For each case, whether it has had its turn since `origin`, and failed. A retry that a later
    /// round could not finish does not undo that.
    pub fn failed_since(&self, origin: RoundNumber) -> Vec<bool> {
        let mut failed = vec![false; self.entries.len()];
        for worker in self.workers.iter().filter(|worker| worker.round >= origin) {
            for index in worker.failed.iter().filter_map(|c| self.index_for(*c, worker.round)) {
                let Entry { state, worker: latest, .. } = self.entries[index];
                failed[index] |=
                    state == State::Failed || self.workers[latest as usize].round > worker.round;
            }
        }
        failed
    }

    /// Visits the deciding attempts that have ended, of the cases whose state is `wanted`.
    pub fn visit_endings(
        &self,
        wanted: impl Fn(State) -> bool,
        mut visit: impl FnMut(usize, &WorkerLog, Ended),
    ) -> Result<()> {
        let mut has_one = vec![false; self.workers.len()];
        for entry in self.entries.iter().filter(|e| e.state != State::NeverTried) {
            has_one[entry.worker as usize] |= wanted(entry.state);
        }
        for (place, worker) in self.workers.iter().enumerate().filter(|(p, _)| has_one[*p]) {
            worker.read_again(|record| {
                if let Record::Ended(ended) = record
                    && let Some(index) = self.table.index_of(ended.start.case)
                    && let entry = self.entries[index]
                    && (entry.worker as usize, entry.started) == (place, ended.start.at)
                    && wanted(entry.state)
                {
                    visit(index, worker, ended);
                }
            })?;
        }
        Ok(())
    }

    /// Takes in what META did: from its own files until there is a `first` round, which has a copy.
    fn import(&mut self, farm: &Farm, first: Option<RoundNumber>) -> Result<()> {
        let files = farm.files_of(first.unwrap_or(RoundNumber::FIRST));
        let imported = match first {
            Some(_) => statuses::read(&files.imported())?,
            None if meta::is_layout_of(&farm.dir) => statuses::gather(&farm.dir)?,
            None => Vec::new(),
        };
        if !imported.is_empty() {
            let mut worker =
                WorkerLog::new(RoundNumber::IMPORTED, WorkerName::default(), files, false);
            imported.iter().for_each(|status| self.apply(&mut worker, statuses::as_record(status)));
            self.workers.push(WorkerLog { imported, ..worker });
        }
        Ok(())
    }

    fn fold(&mut self, mut worker: WorkerLog) -> Result<()> {
        let path = worker.files.journal(worker.name);
        worker.scan = journal::read(&path, 0, |record| self.apply(&mut worker, record))?;
        worker.unfinished.shrink_to_fit();
        self.workers.push(worker);
        Ok(())
    }

    fn apply(&mut self, worker: &mut WorkerLog, record: Record) {
        worker.last_record_at = match record {
            Record::Opened(opened) => worker.opened.insert(opened).at,
            Record::Started(start) => {
                worker.started += 1;
                worker.unfinished.insert(start.case, start);
                self.count_attempt(worker.round, start);
                self.advance(worker.round, start, State::Running);
                start.at
            }
            Record::Ended(ended) => {
                self.apply_ending(worker, &ended);
                ended.at
            }
            Record::Halting(at, stop) => {
                worker.stop = Some(stop);
                at
            }
            Record::Closed(at, stop) => {
                (worker.stop, worker.alive) = (Some(stop), false);
                at
            }
        };
    }

    fn apply_ending(&mut self, worker: &mut WorkerLog, ended: &Ended) {
        if worker.unfinished.remove(&ended.start.case).is_none() {
            self.count_attempt(worker.round, ended.start);
        }
        let state = match ended.outcome {
            Outcome::Succeeded => State::Succeeded,
            Outcome::Failed(_) => State::Failed,
            Outcome::Interrupted => State::Interrupted,
        };
        self.advance(worker.round, ended.start, state);
        worker.finished += u64::from(state != State::Interrupted);
        worker.spent.add(ended);
        if state == State::Succeeded {
            if !worker.is_imported() {
                self.history.record(ended.start.case, ended.runtime());
            }
        } else if state == State::Failed {
            worker.failed.push(ended.start.case);
        } else if worker.stop.as_ref().is_some_and(Stop::is_for_lack_of_time) {
            worker.cut_off.push((ended.start.case, ended.runtime()));
            if self.index_for(ended.start.case, worker.round).is_some() {
                let longest = self.cut_off.entry(ended.start.case).or_default();
                *longest = ended.runtime().max(*longest);
            }
        }
    }

    fn count_attempt(&mut self, round: RoundNumber, start: Started) {
        if let Some(index) = self.index_for(start.case, round) {
            self.entries[index].attempts = self.entries[index].attempts.saturating_add(1);
        }
    }

    /// Takes news of an attempt by the worker that is being folded.
    fn advance(&mut self, round: RoundNumber, start: Started, state: State) {
        let Some(index) = self.index_for(start.case, round) else { return };
        let entry = &mut self.entries[index];
        // Rounds are folded in order. Only within one do the nodes' clocks have a say.
        let earlier_round =
            self.workers.get(entry.worker as usize).is_some_and(|w| w.round < round);
        let is_latest = earlier_round || start.at >= entry.started;
        if entry.state != State::Succeeded && (is_latest || state == State::Succeeded) {
            *entry =
                Entry { state, worker: self.workers.len() as u32, started: start.at, ..*entry };
        }
    }
}
