//! Knows what really happened, and panics when farm breaks a promise.

use std::collections::{BTreeMap, BTreeSet};

use super::controller::Job;
use crate::case::{CaseId, Outcome};
use crate::farm::ledger::{Ledger, State};
use crate::farm::round::Role;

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
}

impl Witness {
    pub fn new(cases: u64) -> Self {
        Self { cases, ..Self::default() }
    }

    pub fn started(&mut self, case: CaseId, process: usize) {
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
