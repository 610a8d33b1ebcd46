//! Knows what really happened, and panics when farm breaks a promise.

use std::collections::{BTreeMap, BTreeSet};

use super::controller::Job;
use crate::case::{CaseId, Outcome, RoundNumber};
use crate::state::ledger::{Ledger, State};
use crate::state::round_files::Role;

/// More than two for each case of the largest farm.
const MOST_ROUNDS: u32 = 60;

#[derive(Default)]
pub struct Witness {
    cases: u64,
    /// With the process that runs each.
    running: BTreeMap<CaseId, usize>,
    succeeded: BTreeSet<CaseId>,
    /// The successes that a journal has taken whole.
    recorded: BTreeSet<CaseId>,
    pub final_has_succeeded: bool,
    /// By the place of each job in the queue, its last run.
    runs: BTreeMap<usize, Run>,
    /// The rounds in which the user has cancelled a job.
    cancelled: BTreeSet<RoundNumber>,
    /// The jobs among those that farm could not take for its own pruning.
    cancelled_jobs: Vec<(usize, RoundNumber)>,
    /// The chains that were live when the user typed a `farm kill` that has since returned.
    pub killed_chains: BTreeSet<usize>,
}

struct Run {
    round: RoundNumber,
    has_begun: bool,
    /// It has put on record the signal that ended it.
    has_recorded: bool,
}

impl Witness {
    pub fn new(cases: u64) -> Self {
        Self { cases, ..Self::default() }
    }

    pub fn started(&mut self, case: CaseId, process: usize, job: &Job) {
        assert!(!self.killed_chains.contains(&job.chain), "case {case} starts after `farm kill`");
        assert!(!self.recorded.contains(&case), "case {case} is rerun after a recorded success");
        assert!(self.running.insert(case, process).is_none(), "case {case} runs twice at once");
    }

    pub fn ended(&mut self, case: CaseId, outcome: Outcome) {
        self.running.remove(&case);
        self.succeeded.extend((outcome == Outcome::Succeeded).then_some(case));
    }

    pub fn recorded(&mut self, case: CaseId, outcome: Outcome) {
        self.recorded.extend((outcome == Outcome::Succeeded).then_some(case));
    }

    /// The guardian takes a worker's cases down with it.
    pub fn process_ended(&mut self, process: usize) {
        self.running.retain(|_, runner| *runner != process);
    }

    pub fn job_starts(&mut self, place: usize, job: &Job) {
        let run = Run { round: job.round, has_begun: job.role != Role::Cases, has_recorded: false };
        self.runs.insert(place, run);
    }

    pub fn job_has_begun(&mut self, place: usize) {
        self.runs.entry(place).and_modify(|run| run.has_begun = true);
    }

    pub fn job_has_recorded(&mut self, place: usize) {
        self.runs.entry(place).and_modify(|run| run.has_recorded = true);
    }

    pub fn user_cancelled(&mut self, place: usize, job: &Job) {
        self.cancelled.insert(job.round);
        self.cancelled_jobs.extend((!job.is_spare).then_some((place, job.round)));
    }

    /// A cancelled farm stays cancelled, unless a fault has left no trace of the cancel.
    pub fn follows_up(&self, round: RoundNumber, slurm_tells_of: impl Fn(usize) -> bool) {
        for (place, _) in self.cancelled_jobs.iter().filter(|(_, it)| *it == round) {
            let has_trace = self.runs.get(place).is_none_or(|run| run.has_recorded);
            assert!(
                !has_trace && !slurm_tells_of(*place),
                "round {round} was cancelled, and goes on"
            );
        }
    }

    /// Only a job that died before it could leave a sign may pass for a cancelled one.
    pub fn could_look_cancelled(&self, round: RoundNumber) -> bool {
        self.cancelled.contains(&round)
            || self.runs.values().any(|run| run.round == round && !run.has_begun)
    }

    pub fn submitted(&self, job: &Job, earlier: &[Job]) {
        let mut alike = earlier.iter().filter(|other| other.role == job.role);
        match job.role {
            Role::Cases => {
                assert!(alike.all(|other| other.round != job.round), "a round has two arrays");
                assert!(job.round.0 <= MOST_ROUNDS, "a chain does not end");
            }
            Role::FollowUp => {}
            // Only a final.sh that died may have another, from the user's next round.
            Role::Final => {
                assert_eq!(self.succeeded.len() as u64, self.cases, "final.sh comes too early");
                let all_died = alike.all(|other| !other.is_live() && other.round != job.round);
                assert!(all_died && !self.final_has_succeeded, "final.sh is submitted twice");
            }
        }
    }

    /// Compares farm's account with the truth, once nothing is running.
    pub fn audit(&self, ledger: &Ledger) {
        for (index, case) in ledger.table().unwrap().iter().map(|case| case.id).enumerate() {
            match ledger.state(index) {
                State::Succeeded => {
                    assert!(self.succeeded.contains(&case), "{case} never succeeded")
                }
                _ => assert!(!self.recorded.contains(&case), "the success of case {case} is lost"),
            }
        }
    }
}
