//! Finds the cases that never get to fail: those too long for a job, and those that kill it.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::ledger::{Ledger, State, WorkerLog};
use crate::case::{CaseId, RoundNumber};
use crate::time::Rounded;

/// One death can be anyone's fault, or the node's.
const DEATHS_TO_SUSPECT: u32 = 2;
/// A case that had this share of a job's time could not have had much more.
const NEARLY_ALL: f64 = 0.9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setback {
    /// Was running at repeated deaths of a worker, and from that round on gets one to itself.
    Suspect(RoundNumber),
    /// Took a worker down once more, on its own.
    Killer(RoundNumber),
    TooLong(RoundNumber, Duration),
}

/// The setbacks of unfinished cases, by their place in the table.
pub struct Setbacks(BTreeMap<usize, Setback>);

impl Setbacks {
    pub fn of(ledger: &Ledger) -> Self {
        let mut longest_windows = BTreeMap::<RoundNumber, Duration>::new();
        for worker in &ledger.workers {
            let longest = longest_windows.entry(worker.round).or_default();
            *longest = window(worker).unwrap_or_default().max(*longest);
        }
        let (mut setbacks, mut deaths) = (BTreeMap::new(), HashMap::<usize, u32>::new());
        for worker in &ledger.workers {
            let unsettled = |case: &CaseId| {
                let index = ledger.index_for(*case, worker.round)?;
                (ledger.state(index) == State::Interrupted).then_some(index)
            };
            for (case, ran) in &worker.cut_off {
                if *ran >= longest_windows[&worker.round].mul_f64(NEARLY_ALL) {
                    let setback = Setback::TooLong(worker.round, *ran);
                    setbacks.extend(unsettled(case).map(|index| (index, setback)));
                }
            }
            if worker.alive || worker.stop.is_some() {
                continue;
            }
            for index in worker.unfinished.keys().filter_map(unsettled) {
                let deaths = deaths.entry(index).and_modify(|count| *count += 1).or_insert(1);
                if *deaths > DEATHS_TO_SUSPECT && worker.unfinished.len() == 1 {
                    setbacks.insert(index, Setback::Killer(worker.round));
                } else if *deaths >= DEATHS_TO_SUSPECT {
                    let known = setbacks.entry(index).or_insert(Setback::Suspect(worker.round));
                    if !matches!(known, Setback::Suspect(_)) {
                        *known = Setback::Suspect(worker.round);
                    }
                }
            }
        }
        Self(setbacks)
    }

    pub fn runs_apart(&self, index: usize) -> bool {
        matches!(self.0.get(&index), Some(Setback::Suspect(_) | Setback::Killer(_)))
    }

    /// Whether a round since `origin` has shown that running the case again is hopeless.
    /// A round that the user starts tries everything, since they may have mended it.
    pub fn is_set_aside(&self, index: usize, origin: RoundNumber) -> bool {
        matches!(self.0.get(&index), Some(Setback::Killer(r) | Setback::TooLong(r, _)) if *r >= origin)
    }

    /// Whether the round made a new suspect, or proved one guilty.
    pub fn closed_in_on_killer_in(&self, round: RoundNumber) -> bool {
        let steps = [Setback::Suspect(round), Setback::Killer(round)];
        self.0.values().any(|setback| steps.contains(setback))
    }

    /// A sentence for each kind of case that is set aside. `limit` is the job's time limit.
    pub fn explain(&self, ledger: &Ledger, limit: Option<String>) -> Vec<String> {
        let (mut too_long, mut killers, mut longest) = (Vec::new(), Vec::new(), Duration::ZERO);
        for (index, setback) in &self.0 {
            let case = ledger.table.get(*index).id;
            match setback {
                Setback::Suspect(_) => {}
                Setback::Killer(_) => killers.push(case),
                Setback::TooLong(_, ran) => {
                    too_long.push(case);
                    longest = longest.max(*ran);
                }
            }
        }
        let limit = limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
        let too_long = (!too_long.is_empty()).then(|| {
            let (cases, ran) = (ledger.table.describe(&too_long), Rounded(longest));
            format!("{cases}: too long for the time limit{limit}, still running after {ran}")
        });
        let killers = (!killers.is_empty()).then(|| {
            let cases = ledger.table.describe(&killers);
            format!("{cases}: set aside for killing the worker or its node, even when run alone")
        });
        too_long.into_iter().chain(killers).collect()
    }
}

/// The time that a worker had for cases.
fn window(worker: &WorkerLog) -> Option<Duration> {
    let opened = worker.opened.as_ref()?;
    Some(opened.deadline.unwrap_or(worker.last_record_at) - opened.at)
}
