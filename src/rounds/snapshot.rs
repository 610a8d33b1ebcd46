//! Where a farm stands: what is alive, what is done, how fast it goes, and what to do next.

mod reasons;

use std::time::Duration;

use anyhow::Result;

use crate::queue::activity::Activity;
use crate::queue::queued::Queued;
use crate::schedule::Rule;
use crate::state::Farm;
use crate::state::counts::Counts;
use crate::state::ledger::{Ledger, State, WorkerLog};
use crate::state::round::Round;
use crate::state::setbacks::Setbacks;
use crate::store::fresh;
use crate::text;
use crate::time::Timestamp;
use crate::workload;
use crate::workload::table::Table;

pub struct Snapshot {
    pub farm: Farm,
    pub activity: Activity,
    pub ledger: Ledger,
    pub counts: Counts,
    /// The places of the tasks that wait behind a failure, in ascending order.
    pub blocked: Vec<usize>,
    pub setbacks: Setbacks,
    /// A sentence for each kind of case that cannot finish.
    pub stuck_cases: Vec<String>,
}

impl Snapshot {
    pub fn of(farm: &Farm) -> Result<Self> {
        Self::given(farm, Activity::of(farm)?)
    }

    /// For showing. It reads only what is new since the last time.
    pub fn given(farm: &Farm, activity: Activity) -> Result<Self> {
        let is_running = |round, name| activity.may_be_running(round, name);
        let ledger = match &activity.latest {
            Some(round) => Ledger::resume(round, is_running)?,
            None => Ledger::read(farm, workload::unrecorded_cases(farm)?, is_running)?,
        };
        Self::new(activity, ledger)
    }

    /// The same as [`Self::given`], going on from this one.
    pub fn refreshed(self, activity: Option<Activity>) -> Result<Self> {
        // A ledger knows only the cases that there were when it was read.
        let origin = |activity: &Activity| {
            activity
                .latest
                .as_ref()
                .filter(|round| !round.plan.config.workload.grows())
                .map(|round| round.plan.origin)
        };
        let before = origin(&self.activity);
        let activity = activity.unwrap_or(Activity { is_stale: true, ..self.activity });
        if before.is_some()
            && before == origin(&activity)
            && let Some(ledger) =
                self.ledger.caught_up(|round, name| activity.may_be_running(round, name))?
        {
            return Self::new(activity, ledger);
        }
        Self::given(&self.farm, activity)
    }

    /// For deciding, once all of the round's jobs have ended.
    pub fn after(round: &Round) -> Result<Self> {
        let ledger = Ledger::of(round)?;
        Self::new(Activity { latest: Some(round.clone()), ..Activity::default() }, ledger)
    }

    fn new(activity: Activity, ledger: Ledger) -> Result<Self> {
        let (latest, mut setbacks) = (activity.latest.as_ref(), Setbacks::of(&ledger));
        if let Some(round) = latest.filter(|round| round.plan.config.cutoff == Rule::Auto) {
            setbacks.foresee(&ledger, round.number)?;
        }
        let blocked = latest
            .map(|round| round.plan.config.workload.blocked(round, &ledger, &setbacks))
            .transpose()?;
        Ok(Self {
            farm: ledger.farm.clone(),
            stuck_cases: setbacks.explain(&ledger, latest)?,
            counts: ledger.counts(),
            blocked: blocked.unwrap_or_default(),
            activity,
            ledger,
            setbacks,
        })
    }

    pub fn round(&self) -> Option<&Round> {
        self.activity.latest.as_ref()
    }

    pub fn is_workflow(&self) -> Result<bool> {
        match self.round() {
            Some(round) => Ok(round.plan.config.workload.is_workflow()),
            None => Ok(self.ledger.table()?.name(0).is_some()),
        }
    }

    /// The workers of the latest round.
    pub fn workers(&self) -> impl Iterator<Item = &WorkerLog> {
        let latest = self.round().map(|round| round.number);
        self.ledger.workers().filter(move |worker| Some(worker.round) == latest)
    }

    /// Attempts finished a second, in the last round that finished any.
    pub fn rate(&self) -> Option<f64> {
        let round = self.ledger.workers().rfind(|worker| worker.finished > 0)?.round;
        let workers = || self.ledger.workers().filter(|worker| worker.round == round);
        let from = workers().filter_map(|worker| Some(worker.opened.as_ref()?.at)).min()?;
        let to =
            workers().map(|w| if w.alive { Timestamp::now() } else { w.last_record_at }).max()?;
        let finished: u64 = workers().map(|worker| worker.finished).sum();
        let suspended = workers().map(|w| w.suspended).sum::<Duration>() / workers().count() as u32;
        let time = (to - from).saturating_sub(suspended);
        Some(finished as f64 / time.as_secs_f64()).filter(|rate| rate.is_finite())
    }

    /// The pending cases that are not blocked, and those that failed before the user's last round and await their turn.
    pub fn waiting(&self) -> u64 {
        let Some(round) = self.round() else { return self.counts.pending };
        if let Some(states) = self.states_of_chosen() {
            return states
                .filter(|state| matches!(state, State::NeverTried | State::Interrupted))
                .count() as u64;
        }
        let failed_anew = self.ledger.failed_since(round.plan.origin);
        let earlier = self
            .ledger
            .unsettled()
            .filter(|at| !failed_anew[*at] && self.ledger.state(*at) == State::Failed);
        (self.counts.pending + earlier.count() as u64).saturating_sub(self.blocked.len() as u64)
    }

    /// At the present rate, which leaves out time in the queue.
    pub fn time_left(&self) -> Option<Duration> {
        let is_ending = self.activity.is_over() || self.round()?.files.is_drained();
        let finished = self.workers().map(|worker| worker.finished).sum();
        let rate = self.rate().filter(|_| !is_ending)?;
        let left = time_for(self.waiting(), self.counts.running, finished, rate)?;
        Some(self.longest_cut_off(State::Interrupted).max(left))
    }

    /// Whether a case has far outlasted all that succeeded, so that the time left is a lower bound.
    pub fn has_straggler(&self) -> bool {
        let alive = self.workers().filter(|worker| worker.alive);
        let runtimes = alive.flat_map(|worker| worker.runtimes_at(Timestamp::now()));
        let running = runtimes.map(|(_, ran)| ran).max().unwrap_or_default();
        let cut_off = [State::Interrupted, State::Running].map(|it| self.longest_cut_off(it));
        cut_off.into_iter().fold(running, Duration::max) > 2 * self.ledger.longest_runtime()
    }

    /// The longest attempt that the end of a job has cut off, of the cases now in that state.
    fn longest_cut_off(&self, state: State) -> Duration {
        let attempts = self.ledger.workers().flat_map(|worker| {
            worker.cut_off.iter().filter_map(|(case, ran)| {
                (self.ledger.state(self.ledger.index_for(*case, worker.round)?) == state)
                    .then_some(*ran)
            })
        });
        attempts.max().unwrap_or_default()
    }

    /// Whether every case has succeeded, and `final.sh` too if it was started.
    pub fn is_complete(&self) -> bool {
        self.counts.all_succeeded()
            && (self.round().is_some_and(Round::final_succeeded)
                || self.farm.final_script().is_none())
    }

    /// The same, or where the round was limited to some cases, whether those have succeeded.
    pub fn has_done_as_asked(&self) -> bool {
        match self.states_of_chosen().filter(|_| !self.counts.all_succeeded()) {
            Some(mut states) => states.all(|state| state == State::Succeeded),
            None => self.is_complete(),
        }
    }

    fn states_of_chosen(&self) -> Option<impl Iterator<Item = State>> {
        let round = self.round()?;
        let places = round
            .plan
            .chosen
            .as_ref()?
            .ids()
            .filter_map(|case| self.ledger.index_for(case, round.number));
        Some(places.map(|index| self.ledger.state(index)))
    }

    /// Whether the table or the DAG has been saved since it was frozen.
    pub fn table_was_edited(&self) -> bool {
        let saved = |path: std::path::PathBuf| fresh::stamp(&path).map(|file| file.modified).ok();
        self.round().is_some_and(|round| {
            let path = self.farm.dir.join(round.plan.config.workload.file());
            // `cp -r` renews the times in any order. A live round is no copy, and is looked at often.
            saved(path) > saved(round.origin().table())
                && !(self.activity.is_over() && self.has_same_listing(round).unwrap_or(false))
        })
    }

    fn has_same_listing(&self, round: &Round) -> Result<bool> {
        let config = &round.plan.config;
        let Some(copy) = round.workload_copy() else {
            let frozen = self.ledger.table()?;
            let table = Table::read(&self.farm.dir, config.table_ids, Some(frozen))?;
            return Ok(table.is_frozen_as(frozen));
        };
        let text = text::read(&self.farm.dir.join(config.workload.file()), text::LARGE_FILE)?;
        Ok(text.as_bytes() == fresh::read(&copy)?)
    }

    /// The command that takes the farm further, unless it is complete.
    pub fn next_command(&self) -> Option<String> {
        if !self.activity.is_over() {
            let mut fixes = Queued::in_farm(&self.activity).into_iter().flat_map(|it| it.command);
            return Some(fixes.next().unwrap_or("farm wait".into()));
        }
        let Some(round) = self.round() else {
            return (!self.is_complete()).then(|| "farm submit 4 -auto".into());
        };
        let was_pilot = round.plan.chosen.as_ref().is_some_and(|chosen| chosen.is_sample)
            && self.has_done_as_asked();
        (!self.is_complete()).then(|| match &round.plan.submission {
            _ if was_pilot => "farm estimate".into(),
            Some(submission) => submission.request.resubmit_command(),
            None => "farm run".into(),
        })
    }
}

/// How long the waiting and running cases will take, if `finished` have come at `rate` a second.
fn time_for(waiting: u64, running: u64, finished: u64, rate: f64) -> Option<Duration> {
    // Running cases count as half done, or the first to end would seem to be all that a farm can do.
    let half = running as f64 / 2.0;
    let rate = if finished > 0 { rate * (1.0 + half / finished as f64) } else { rate };
    Duration::try_from_secs_f64((waiting as f64 + half) / rate).ok().filter(|left| !left.is_zero())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_of_a_nodes_cases_to_end_does_not_foretell_weeks() {
        // Five more waves of an hour each.
        let left = super::time_for(960, 192, 1, 1.0 / 3600.0).unwrap();
        assert!((5..12).contains(&(left.as_secs() / 3600)), "{left:?}");
    }
}
