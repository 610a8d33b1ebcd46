//! Finds the cases that never get to fail: those too long for a job, and those that kill it.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;

use super::frozen::Frozen;
use super::ledger::{Ledger, State, WorkerLog};
use crate::case::Stop;
use crate::case::{CaseId, RoundNumber};
use crate::schedule::{Forecaster, NEARLY_ALL, could_fit};
use crate::slurm::TimeLimit;
use crate::time::Rounded;

/// One death can be anyone's fault, or the node's.
const DEATHS_TO_SUSPECT: u32 = 2;
/// Jobs of one round differ this much by their set-up alone. One with less had its limit cut.
const FULL_JOB: f64 = 0.9;
/// The quantile of a case's forecast for which a time limit is suggested.
const NEEDED: f64 = 0.95;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setback {
    /// Was running at repeated deaths of a worker, and from that round on gets one to itself.
    Suspect(RoundNumber),
    /// Was alone on its worker when several of a job's workers died. From that round on it gets a
    /// whole job to itself, since most MPI launchers kill every rank when one has died.
    JointSuspect(RoundNumber),
    /// Took a worker down once more, on its own.
    Killer(RoundNumber),
    /// Had nearly all of a job in that round, and was cut off.
    TooLong(RoundNumber),
    /// Is predicted to need more than a job of that round. Only once another case has been found
    /// too long is that enough to set it aside.
    Foreseen { round: RoundNumber, is_borne_out: bool },
}

/// The setbacks of unfinished cases, by their place in the table.
pub struct Setbacks(BTreeMap<usize, Setback>);

impl Setbacks {
    pub fn of(ledger: &Ledger) -> Self {
        let longest_windows = longest_windows(ledger);
        let (mut setbacks, mut deaths) = (BTreeMap::new(), HashMap::<usize, u32>::new());
        let has_died = |worker: &WorkerLog| !worker.alive && worker.stop.is_none();
        let job_of = |worker: &WorkerLog| (worker.round.0, worker.name.task, worker.name.restart);
        let mut lost_cases = HashMap::<_, usize>::new();
        for worker in ledger.workers().filter(|worker| has_died(worker)) {
            *lost_cases.entry(job_of(worker)).or_default() += worker.unfinished.len();
        }
        for worker in ledger.workers() {
            let unsettled = |case: &CaseId| {
                let index = ledger.index_for(*case, worker.round)?;
                (ledger.state(index) == State::Interrupted).then_some(index)
            };
            for (case, ran) in &worker.cut_off {
                let own = window(worker).unwrap_or_default();
                if *ran >= own.mul_f64(NEARLY_ALL)
                    && own >= longest_windows[&worker.round].mul_f64(FULL_JOB)
                {
                    let setback = Setback::TooLong(worker.round);
                    setbacks.extend(unsettled(case).map(|index| (index, setback)));
                }
            }
            if !has_died(worker) {
                continue;
            }
            for index in worker.unfinished.keys().filter_map(unsettled) {
                let deaths = deaths.entry(index).and_modify(|count| *count += 1).or_insert(1);
                let is_proof = *deaths > DEATHS_TO_SUSPECT && worker.unfinished.len() == 1;
                let setback = match setbacks.get(&index) {
                    _ if *deaths < DEATHS_TO_SUSPECT => continue,
                    _ if is_proof && lost_cases[&job_of(worker)] == 1 => Setback::Killer,
                    Some(Setback::JointSuspect(_)) => continue,
                    _ if is_proof => Setback::JointSuspect,
                    Some(Setback::Suspect(_)) => continue,
                    _ => Setback::Suspect,
                };
                setbacks.insert(index, setback(worker.round));
            }
        }
        Self(setbacks)
    }

    /// Adds the cases that `round`, the latest, left because it did not expect them to fit any job.
    pub fn foresee(&mut self, ledger: &Ledger, round: RoundNumber) -> Result<()> {
        let workers = || ledger.workers().filter(|worker| worker.round == round);
        let lacked_time =
            |stop: &Stop| stop.is_for_lack_of_time() || matches!(stop, Stop::Cutoff { .. });
        if workers().any(|worker| worker.alive) || !workers().flat_map(|w| &w.stop).any(lacked_time)
        {
            return Ok(());
        }
        let (forecaster, window) =
            (Forecaster::given(ledger.evidence()?), longest_windows(ledger)[&round]);
        if !forecaster.tells_lines_apart() {
            return Ok(());
        }
        let table = ledger.table()?;
        let is_borne_out = self.0.values().any(|setback| *setback == Setback::TooLong(round));
        for index in (0..ledger.len()).filter(|index| ledger.state(*index) == State::NeverTried) {
            if forecaster
                .forecast(ledger.clue(table, index))
                .is_some_and(|forecast| !could_fit(&forecast, window))
            {
                self.0.insert(index, Setback::Foreseen { round, is_borne_out });
            }
        }
        Ok(())
    }

    pub fn runs_apart(&self, index: usize) -> bool {
        matches!(
            self.0.get(&index),
            Some(Setback::Suspect(_) | Setback::JointSuspect(_) | Setback::Killer(_))
        )
    }

    /// The places of the cases that run apart, and have not been found guilty.
    pub fn suspects(&self) -> impl Iterator<Item = usize> {
        let is_suspect = |it| matches!(it, Setback::Suspect(_) | Setback::JointSuspect(_));
        self.0.iter().filter(move |(_, it)| is_suspect(**it)).map(|(index, _)| *index)
    }

    pub fn needs_whole_job(&self, index: usize) -> bool {
        matches!(self.0.get(&index), Some(Setback::JointSuspect(_)))
    }

    /// Whether a round since `origin` has shown that running the case again is hopeless.
    /// A round that the user starts tries everything, since they may have mended it.
    pub fn is_set_aside(&self, index: usize, origin: RoundNumber) -> bool {
        match self.0.get(&index) {
            Some(Setback::Killer(round) | Setback::TooLong(round)) => *round >= origin,
            Some(Setback::Foreseen { is_borne_out, .. }) => *is_borne_out,
            Some(Setback::Suspect(_) | Setback::JointSuspect(_)) | None => false,
        }
    }

    /// Whether the round made a new suspect, or proved one guilty.
    pub fn closed_in_on_killer_in(&self, round: RoundNumber) -> bool {
        let steps = [Setback::Suspect, Setback::JointSuspect, Setback::Killer].map(|it| it(round));
        self.0.values().any(|setback| steps.contains(setback))
    }

    /// A sentence for each kind of case that cannot finish. `limit` is the job's time limit.
    pub fn explain(&self, ledger: &Ledger, limit: Option<Duration>) -> Result<Vec<String>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let (table, forecaster) = (ledger.table()?, Forecaster::given(ledger.evidence()?));
        let of_kind = |is_it: fn(&Setback) -> bool| {
            let indices =
                Vec::from_iter(self.0.iter().filter(|(_, s)| is_it(s)).map(|(index, _)| *index));
            let ids = Vec::from_iter(indices.iter().map(|index| table.get(*index).id));
            (!ids.is_empty()).then(|| (table.describe(&ids), indices))
        };
        let of_limit =
            limit.map(|limit| format!(" of {}", TimeLimit::Limited(limit))).unwrap_or_default();
        let too_long = of_kind(|setback| matches!(setback, Setback::TooLong(_))).map(|(cases, indices)| {
        let ran = Rounded(indices.iter().map(|at| ledger.clue(table, *at).ran_for).max().unwrap_or_default());
        let advice = advice(ledger, table, &forecaster, &indices, limit);
        format!("{cases}: too long for the time limit{of_limit}, still running after {ran}; {advice}")
    });
        let foreseen = of_kind(|setback| matches!(setback, Setback::Foreseen { .. })).map(|(cases, indices)| {
        let advice = advice(ledger, table, &forecaster, &indices, limit);
        format!("{cases}: not started, and likely too long for the time limit{of_limit}; {advice}")
    });
        let killers = of_kind(|setback| matches!(setback, Setback::Killer(_))).map(|(cases, _)| {
            format!("{cases}: set aside for killing the worker or its node, even when run alone")
        });
        Ok([too_long, foreseen, killers].into_iter().flatten().collect())
    }
}

/// Names the time limit that the longest of these cases needs.
fn advice(
    ledger: &Ledger,
    table: &Frozen,
    forecaster: &Forecaster,
    indices: &[usize],
    limit: Option<Duration>,
) -> String {
    let window = longest_windows(ledger).into_values().next_back().unwrap_or_default();
    let limit = limit.unwrap_or(window);
    let needed =
        |index: &usize| Some(forecaster.forecast(ledger.clue(table, *index))?.quantile(NEEDED));
    let needed = indices.iter().filter_map(needed).max().unwrap_or_default();
    let suggest =
        |time: Duration| TimeLimit::Limited(Duration::from_secs(time.as_secs().div_ceil(60) * 60));
    if forecaster.tells_lines_apart() && needed > limit {
        // A job loses a little to its start and its end, and more to a `time_reserve`.
        let enough = needed.mul_f64(1.1) + limit.saturating_sub(window);
        format!("up to {} is needed, so use --time={}", Rounded(needed), suggest(enough))
    } else {
        format!("nothing tells how much is needed, so try --time={}", suggest(2 * limit))
    }
}

/// For each round, the most time that a worker had for cases.
fn longest_windows(ledger: &Ledger) -> BTreeMap<RoundNumber, Duration> {
    let mut windows = BTreeMap::<RoundNumber, Duration>::new();
    for worker in ledger.workers() {
        let longest = windows.entry(worker.round).or_default();
        *longest = window(worker).unwrap_or_default().max(*longest);
    }
    windows
}

fn window(worker: &WorkerLog) -> Option<Duration> {
    let opened = worker.opened.as_ref()?;
    Some(opened.deadline.unwrap_or(worker.last_record_at) - opened.at)
}
