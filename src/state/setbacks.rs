//! Finds the cases that never get to fail: those too long or too large for a job, those that kill
//! it, and those that are resumed in vain.

mod limits;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;

pub use self::limits::Misfits;
use super::too_long::{self, Need, TimeLimits};
use super::{Ledger, Round, State, WorkerLog, time_limits};
use crate::case::{CaseId, RoundNumber, Stop};
use crate::request::Capacity;
use crate::schedule::{Forecaster, could_fit, had_whole_job};
use crate::slurm::TimeLimit;
use crate::time::Rounded;
use crate::wording::count;

/// How many deaths of its worker make a case a suspect. One can be anyone's fault, or the node's.
const DEATHS_TO_SUSPECT: u32 = 2;
/// A job with less than this share of the round's longest time for cases had its limit cut. Jobs
/// differ this much by their set-up alone.
const FULL_JOB: f64 = 0.9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setback {
    /// Was running at repeated deaths of a worker, and from that round on gets one to itself.
    Suspect(RoundNumber),
    /// Was alone on its worker when several of a job's workers died. From that round on it gets a
    /// whole job to itself, since most MPI launchers kill every rank when one has died.
    JointSuspect(RoundNumber),
    /// Took a worker down once more, on its own.
    Killer(RoundNumber),
    /// Had nearly all of a job in that round, and was cut off. `window` is the part of the job's
    /// `limit` that it had for cases. It `may_get_more` if that limit had been lowered, unless it has
    /// hit the same one before, as it does where a site cuts every job short.
    TooLong { round: RoundNumber, limit: Option<Duration>, window: Duration, may_get_more: bool },
    /// Is predicted to need more than a job of that round. Only once another case has been found
    /// too long is that enough to set it aside.
    Foreseen { round: RoundNumber, limit: Option<Duration>, is_borne_out: bool },
    /// Needs more than any of the user's jobs has had. `is_raised` if only a retry has made it so.
    TooLarge { need: Capacity, is_raised: bool },
    /// Has been resumed as often as `max_resumes` allows.
    OutOfResumes,
}

impl Setback {
    fn is_suspect(self) -> bool {
        matches!(self, Self::Suspect(_) | Self::JointSuspect(_))
    }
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
            let (round, window) = (worker.round, window(worker).unwrap_or_default());
            let had_all = worker.cut_off.iter().filter(|(_, ran)| had_whole_job(*ran, window));
            let too_long = Vec::from_iter(had_all.filter_map(|(case, _)| unsettled(case)));
            if !too_long.is_empty()
                && window >= longest_windows[&round].mul_f64(FULL_JOB)
                && !was_shortened(ledger, worker)
            {
                let (limit, was_lowered) = limit_of(ledger, worker);
                for index in too_long {
                    let is_again = matches!(
                        setbacks.get(&index),
                        Some(Setback::TooLong { limit: before, .. }) if *before == limit
                    );
                    let may_get_more = was_lowered && !is_again;
                    setbacks.insert(index, Setback::TooLong { round, limit, window, may_get_more });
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
        let longest = workers().max_by_key(|worker| window(worker));
        let Some(longest) = longest.filter(|it| !was_shortened(ledger, it)) else { return Ok(()) };
        let (forecaster, window) =
            (Forecaster::given(ledger.stats()?), window(longest).unwrap_or_default());
        if !forecaster.trusts_lines() || forecaster.reach() < window {
            return Ok(());
        }
        let (table, (limit, _)) = (ledger.table()?, limit_of(ledger, longest));
        let is_borne_out = self.0.values().any(|setback| match *setback {
            Setback::TooLong { round: own, may_get_more, .. } => own == round && !may_get_more,
            _ => false,
        });
        for index in (0..ledger.len()).filter(|index| ledger.state(*index) == State::NeverTried) {
            let forecast = forecaster.forecast(ledger.forecast_input(table, index));
            if forecast.is_some_and(|forecast| !could_fit(&forecast, window)) {
                self.0.insert(index, Setback::Foreseen { round, limit, is_borne_out });
            }
        }
        Ok(())
    }

    pub fn runs_apart(&self, index: usize) -> bool {
        use Setback::{JointSuspect, Killer, Suspect};
        matches!(self.0.get(&index), Some(Suspect(_) | JointSuspect(_) | Killer(_)))
    }

    /// The places of the cases that run apart, and have not been found guilty.
    pub fn suspects(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter(|(_, it)| it.is_suspect()).map(|(index, _)| *index)
    }

    /// The places of the other cases with a setback, which cannot finish as things are.
    pub fn stuck(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter(|(_, it)| !it.is_suspect()).map(|(index, _)| *index)
    }

    pub fn needs_whole_job(&self, index: usize) -> bool {
        matches!(self.0.get(&index), Some(Setback::JointSuspect(_)))
    }

    /// Whether a round since `origin` has shown that running the case again is hopeless.
    /// A round that the user starts tries everything, since they may have mended it.
    pub fn is_set_aside(&self, index: usize, origin: RoundNumber) -> bool {
        match self.0.get(&index) {
            Some(Setback::Killer(round)) => *round >= origin,
            Some(Setback::TooLong { round, may_get_more, .. }) => *round >= origin && !may_get_more,
            Some(Setback::Foreseen { is_borne_out, .. }) => *is_borne_out,
            Some(Setback::TooLarge { .. } | Setback::OutOfResumes) => true,
            Some(Setback::Suspect(_) | Setback::JointSuspect(_)) | None => false,
        }
    }

    /// Whether the round made a new suspect, or proved one guilty.
    pub fn closed_in_on_killer_in(&self, round: RoundNumber) -> bool {
        let steps = [Setback::Suspect, Setback::JointSuspect, Setback::Killer].map(|it| it(round));
        self.0.values().any(|setback| steps.contains(setback))
    }

    /// A sentence for each kind of case that cannot finish, and for each time limit that was too short.
    /// Cases that are too large are left to `submit::fit`, which knows the options that would help.
    pub fn explain(&self, ledger: &Ledger, latest: Option<&Round>) -> Result<Vec<String>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let (asked, windows) = (latest.and_then(time_limits::asked), longest_windows(ledger));
        let (mut by_limit, mut killers) = (BTreeMap::<_, (Duration, Vec<_>)>::new(), Vec::new());
        let mut resumed = Vec::new();
        for (index, setback) in &self.0 {
            let (is_foreseen, limit, window) = match *setback {
                Setback::TooLong { limit, window, .. } => (false, limit, window),
                Setback::Foreseen { round, limit, .. } => (true, limit, windows[&round]),
                Setback::Killer(_) => {
                    killers.push(*index);
                    continue;
                }
                Setback::OutOfResumes => {
                    resumed.push(*index);
                    continue;
                }
                Setback::Suspect(_) | Setback::JointSuspect(_) | Setback::TooLarge { .. } => {
                    continue;
                }
            };
            by_limit.entry((is_foreseen, limit)).or_insert((window, Vec::new())).1.push(*index);
        }

        let (table, forecaster) = (ledger.table()?, Forecaster::given(ledger.stats()?));
        let describe = |indices: &[usize]| {
            table.describe(&Vec::from_iter(indices.iter().map(|index| table.get(*index).id)))
        };
        let mut sentences = Vec::new();
        for ((is_foreseen, limit), (window, indices)) in by_limit {
            let inputs = || indices.iter().map(|index| ledger.forecast_input(table, *index));
            let ran = Rounded(inputs().map(|input| input.ran_for).max().unwrap_or_default());
            let of = limit.map(|it| format!(" of {}", TimeLimit::Limited(it))).unwrap_or_default();
            let fault = match is_foreseen {
                true => format!("not started, and likely too long for the time limit{of}"),
                false => format!("too long for the time limit{of}, still running after {ran}"),
            };
            let most = latest.and_then(|round| round.plan.config.max_time);
            let limits = TimeLimits { hit: limit.unwrap_or(window), window, asked, most };
            let advice = too_long::advice(Need::of(inputs(), window, &forecaster), limits);
            sentences.push(format!("{}: {fault}; {advice}", describe(&indices)));
        }
        if !killers.is_empty() {
            let fault = "set aside for killing the worker or its node, even when run alone";
            sentences.push(format!("{}: {fault}", describe(&killers)));
        }
        let checkpoints = latest.and_then(|round| round.plan.config.checkpoints);
        if let Some(checkpoints) = checkpoints.filter(|_| !resumed.is_empty()) {
            sentences.push(format!(
                "{}: still not finished after {} (max_resumes); see with `farm log` that it saves \
                 and goes on from there, and resubmit for as many more",
                describe(&resumed),
                count(checkpoints.max_resumes, "resume"),
            ));
        }
        Ok(sentences)
    }
}

/// The time limit of the worker's job, and whether that is less than its round asked for.
fn limit_of(ledger: &Ledger, worker: &WorkerLog) -> (Option<Duration>, bool) {
    let Ok(round) = Round::open(&ledger.farm, worker.round) else { return (None, false) };
    let limit = time_limits::of(&round, worker.name);
    (limit, limit.zip(time_limits::asked(&round)).is_some_and(|(had, asked)| had < asked))
}

/// Whether `--time-min` gave the worker's job less time than its round asked for.
fn was_shortened(ledger: &Ledger, worker: &WorkerLog) -> bool {
    Round::open(&ledger.farm, worker.round)
        .is_ok_and(|round| time_limits::was_shortened(&round, worker.name))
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
    worker.time_until(worker.opened.as_ref()?.deadline.unwrap_or(worker.last_record_at))
}
