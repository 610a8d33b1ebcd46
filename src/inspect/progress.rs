//! What `status` works out from a snapshot: how fast the farm goes, how long it will take, and what
//! to type next.

use std::time::Duration;

use anyhow::Result;

use super::holdings::Holdings;
use crate::queue::Queued;
use crate::rounds::Snapshot;
use crate::state::{Mark, Round, State, WorkerLog};
use crate::store::fresh;
use crate::text;
use crate::time::Timestamp;
use crate::workload::table::Table;

impl Snapshot {
    /// The number of attempts that finished each second, in the last round that finished any.
    pub fn rate(&self) -> Option<f64> {
        let round = self.ledger.workers().rfind(|worker| worker.finished > 0)?.round;
        let workers = || self.ledger.workers().filter(|worker| worker.round == round);
        let from = workers().filter_map(|worker| Some(worker.opened.as_ref()?.at)).min()?;
        let to = workers().map(|worker| worker.last_seen()).max()?;
        let finished: u64 = workers().map(|worker| worker.finished).sum();
        let suspended = workers().map(|w| w.suspended).sum::<Duration>() / workers().count() as u32;
        let time = (to - from).saturating_sub(suspended);
        Some(finished as f64 / time.as_secs_f64()).filter(|rate| rate.is_finite())
    }

    /// The number of cases that wait for their turn: those that are pending and not blocked, and
    /// those that failed before the user's last round.
    pub fn waiting(&self) -> u64 {
        let Some(round) = self.round() else { return self.counts.pending };
        if let Some(states) = self.states_of_chosen() {
            let waits = |state: &State| matches!(state, State::NeverTried | State::Interrupted);
            return states.filter(waits).count() as u64;
        }
        let failed_anew = self.ledger.failed_since(round.plan.origin);
        let has_failed = |at: &usize| self.ledger.state(*at) == State::Failed;
        let earlier = self.ledger.unsettled().filter(has_failed).filter(|at| !failed_anew[*at]);
        (self.counts.pending + earlier.count() as u64).saturating_sub(self.blocked.len() as u64)
    }

    /// The time that the rest will take at the present rate, which leaves out time in the queue.
    pub fn time_left(&self) -> Option<Duration> {
        let is_ending = self.activity.is_over() || self.round()?.files.is_drained();
        let finished = self.workers().map(|worker| worker.finished).sum();
        let rate = self.rate().filter(|_| !is_ending)?;
        let left = time_for(self.waiting(), self.counts.running, finished, rate)?;
        let left =
            Duration::try_from_secs_f64(left.as_secs_f64() * self.growth().unwrap_or(1.0)).ok()?;
        Some(self.longest_cut_off(State::Interrupted).max(left))
    }

    /// How many times the CPUs of a finished case one of those left holds, if cases differ in that.
    fn growth(&self) -> Option<f64> {
        let config = &self.round()?.plan.config;
        let is_mixed = config.has_room_requests() && !config.workload.is_workflow();
        let left = is_mixed.then(|| Holdings::of(&self.ledger, config))?.ok()?.cpus();
        let sum = |of: fn(&WorkerLog) -> u64| self.ledger.workers().map(of).sum::<u64>() as f64;
        Some(left * sum(|it| it.finished) / sum(|it| it.finished_cpus)).filter(|it| it.is_normal())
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

    /// Whether the table or the DAG has been saved since it was frozen.
    pub fn table_was_edited(&self) -> bool {
        let saved = |path: std::path::PathBuf| fresh::stamp(&path).map(|file| file.modified).ok();
        self.round().is_some_and(|round| {
            let path = self.farm.dir.join(round.plan.config.workload.file());
            // `cp -r` renews the times in any order. A live round is no copy, and is looked at often.
            let offered = saved(round.origin().mark_file(Mark::TableOffered));
            saved(path) > saved(round.origin().table()).max(offered)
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
            let usual = if self.is_open { "farm close" } else { "farm wait" };
            return Some(fixes.next().unwrap_or(usual.into()));
        }
        let Some(round) = self.round() else {
            return (!self.is_complete()).then(|| "farm submit 4 -auto".into());
        };
        let was_pilot = round.plan.chosen.as_ref().is_some_and(|chosen| chosen.is_sample)
            && self.has_done_as_asked();
        (!self.is_complete()).then(|| match was_pilot {
            _ if self.is_open && self.counts.all_succeeded() => "farm close".into(),
            true => "farm estimate".into(),
            false => round.command_to_go_on(),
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
