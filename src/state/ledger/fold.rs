//! Folds journals into the state of each case, and can go on from where it left off.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::bits::Bits;
use super::roster::Roster;
use crate::case::{Again, CaseId, Outcome, RoundNumber};
use crate::schedule::History;
use crate::state::imported::{self, Imported};
use crate::state::{Farm, Frozen, State, WorkerLog, WorkerName};
use crate::store::fresh;
use crate::store::inbox::{Body, Position};
use crate::store::journal::{self, Ended, Record, Scan, Started};
use crate::time::Timestamp;

const RECENT_FAILURES: usize = 5;

/// A case's latest attempt.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Latest {
    pub state: State,
    pub round: RoundNumber,
    pub worker: WorkerName,
    pub started: Timestamp,
    /// Zero until it has ended.
    pub runtime: Duration,
    /// See [`Past::is_suspect`](crate::request::Past::is_suspect).
    pub is_suspect: bool,
    /// How many attempts the case has had, with this one.
    pub attempts: u32,
}

/// What has come of a case's attempts that ended in [`Outcome::Again`].
#[derive(Default, Serialize, Deserialize)]
pub struct Carried {
    /// The megabytes and the seconds to which its request has been raised, or else zero.
    pub memory: u32,
    pub seconds: u32,
    /// The round of each attempt that has ended at a checkpoint.
    pub checkpoints: Vec<RoundNumber>,
    /// The runtimes of those attempts, added up.
    pub saved: Duration,
}

/// What the journals add up to. A success takes one bit, since there may be ten million. Details
/// stay in the journals.
#[derive(Default, Serialize, Deserialize)]
pub struct Fold {
    pub roster: Roster,
    pub workers: BTreeMap<(RoundNumber, WorkerName), WorkerLog>,
    pub succeeded: Bits,
    /// A case that is in both sets has succeeded.
    pub withdrawn: Bits,
    /// How far the messages of the inbox have been applied.
    pub inbox: Position,
    /// The cases that have been tried and have not succeeded.
    pub unsettled: BTreeMap<usize, Latest>,
    /// The runtimes of the attempts that succeeded.
    pub history: History,
    /// The longest attempt of each case that the end of a job has cut off.
    pub cut_off: BTreeMap<CaseId, Duration>,
    pub carried: BTreeMap<CaseId, Carried>,
    /// The latest first.
    pub recent_failures: Vec<Ended>,
}

impl Fold {
    pub fn new(table: &Frozen, imported: Vec<Imported>) -> Self {
        let mut fold = Self { roster: Roster::of(table), inbox: table.inbox(), ..Self::default() };
        for (index, _) in table.iter().enumerate().filter(|(_, case)| case.is_withdrawn) {
            fold.withdrawn.insert(index);
        }
        if !imported.is_empty() {
            let mut worker = WorkerLog::new(RoundNumber::IMPORTED, WorkerName::default());
            imported.iter().for_each(|status| fold.apply(&mut worker, imported::as_record(status)));
            worker.imported = imported;
            fold.workers.insert((worker.round, worker.name), worker);
        }
        fold
    }

    pub fn forget(&mut self, index: usize, case: CaseId) {
        self.succeeded.remove(index);
        self.unsettled.remove(&index);
        self.cut_off.remove(&case);
        self.carried.remove(&case);
    }

    /// Reads what is new, and says how many bytes that was. `None` if a journal has changed in
    /// another way than by growing, after which this fold is of no use.
    pub fn catch_up(&mut self, farm: &Farm) -> Result<Option<u64>> {
        let mut journals = Vec::new();
        for round in farm.round_numbers()? {
            let files = farm.files_of(round);
            for name in files.worker_names()? {
                let path = files.journal(name);
                let stamp = fresh::stamp_of_listed(&path);
                let stamp = stamp.with_context(|| format!("cannot read {}", path.display()))?;
                journals.push((round, name, path, stamp));
            }
        }
        // The journals are read only as far as they reached before this, so every case is known.
        self.read_inbox(farm)?;

        let mut bytes = 0;
        for &(round, name, ref path, stamp) in &journals {
            let known = self.workers.remove(&(round, name));
            let mut worker = known.unwrap_or_else(|| WorkerLog::new(round, name));
            match worker.stamp.replace(stamp) {
                Some(old) if old == stamp => {}
                Some(old) if worker.has_closed || old.size >= stamp.size => return Ok(None),
                // NFS may store a later write first, so what looked like damage may be filled in.
                Some(_) if worker.scan.damaged => return Ok(None),
                _ => {
                    let before = worker.scan;
                    let new =
                        journal::read_stretch(path, before.intact_to..stamp.size, |record, _| {
                            self.apply(&mut worker, record)
                        })?;
                    let (intact_to, damaged) =
                        (before.intact_to + new.intact_to, before.damaged || new.damaged);
                    worker.scan = Scan { intact_to, damaged, ..new };
                    bytes += new.intact_to;
                }
            }
            self.workers.insert((round, name), worker);
        }
        let known = self.workers.values().filter(|worker| !worker.is_imported()).count();
        Ok((known == journals.len()).then_some(bytes))
    }

    fn read_inbox(&mut self, farm: &Farm) -> Result<()> {
        for message in farm.inbox(self.inbox).catch_up()? {
            match &message.body {
                Body::Push(push) => {
                    push.ids.0.iter().for_each(|ids| self.roster.push(ids, push.round))
                }
                Body::Withdraw(ids) => (ids.iter())
                    .filter_map(|case| self.roster.index_for(case, RoundNumber(u32::MAX)))
                    .for_each(|index| self.withdrawn.insert(index)),
                Body::Repeat(_) | Body::Close | Body::Reserve(_) => {}
            }
            self.inbox = message.end();
        }
        Ok(())
    }

    fn apply(&mut self, worker: &mut WorkerLog, record: Record) {
        match &record {
            Record::Started(start) => self.advance(worker, start, None),
            Record::Ended(ended) => {
                let case = ended.start.case;
                self.advance(worker, &ended.start, Some(ended));
                let state = state_after(Some(ended.outcome));
                let counts = self.roster.index_for(case, worker.round).is_some();
                if let (true, Outcome::Again(how)) = (counts, ended.outcome) {
                    self.carry(ended, how, worker.round);
                } else if counts && state == State::Succeeded && !worker.is_imported() {
                    let saved = self.carried.get(&case).map(|it| it.saved).unwrap_or_default();
                    self.history.record(case, saved + ended.runtime());
                } else if counts && state == State::Failed {
                    let place = self.recent_failures.partition_point(|other| other.at > ended.at);
                    self.recent_failures.insert(place, ended.clone());
                    self.recent_failures.truncate(RECENT_FAILURES);
                } else if counts && state == State::Interrupted && worker.lacks_time() {
                    let longest = self.cut_off.entry(case).or_default();
                    *longest = ended.runtime().max(*longest);
                }
            }
            Record::Opened(_)
            | Record::Halting(..)
            | Record::Closed(..)
            | Record::Offers(_)
            | Record::Packed(_) => {}
        }
        worker.apply(record);
    }

    fn carry(&mut self, ended: &Ended, how: Again, round: RoundNumber) {
        let carried = self.carried.entry(ended.start.case).or_default();
        match how {
            Again::WithMemory(memory) => carried.memory = carried.memory.max(memory),
            Again::WithSeconds(seconds) => carried.seconds = carried.seconds.max(seconds),
            Again::FromCheckpoint => {
                carried.checkpoints.push(round);
                carried.saved += ended.runtime();
            }
            Again::AsSuspect => {}
        }
    }

    /// Takes in the start of an attempt or, if it has `ended`, its end.
    fn advance(&mut self, worker: &WorkerLog, start: &Started, ended: Option<&Ended>) {
        let (outcome, runtime) = ended.map(|it| (it.outcome, it.runtime())).unzip();
        let state = state_after(outcome);
        let index = self.roster.index_for(start.case, worker.round);
        let Some(index) = index.filter(|index| !self.succeeded.contains(*index)) else { return };
        if state == State::Succeeded {
            self.succeeded.insert(index);
            self.unsettled.remove(&index);
            return;
        }
        let (round, started, runtime) = (worker.round, start.at, runtime.unwrap_or_default());
        let is_suspect = outcome == Some(Outcome::Again(Again::AsSuspect));
        let new =
            Latest { state, round, worker: worker.name, started, runtime, is_suspect, attempts: 0 };
        let old = self.unsettled.entry(index).or_insert(new);
        old.attempts = (old.attempts + u32::from(outcome.is_none())).max(1);
        // Only within a round do the nodes' clocks have a say.
        if (new.round, new.started) >= (old.round, old.started) {
            *old = Latest { attempts: old.attempts, ..new };
        }
    }
}

fn state_after(outcome: Option<Outcome>) -> State {
    match outcome {
        None => State::Running,
        Some(Outcome::Succeeded) => State::Succeeded,
        Some(Outcome::Failed(_)) => State::Failed,
        Some(Outcome::Interrupted | Outcome::Again(_)) => State::Interrupted,
    }
}
