//! Knows what really happened to jobs and rounds, and panics when farm breaks a promise.

use std::collections::{BTreeMap, BTreeSet};

use super::controller::Job;
use crate::case::RoundNumber;
use crate::state::Role;

/// More than two rounds for each case of the largest farm.
const MOST_ROUNDS: u32 = 60;

#[derive(Default)]
pub struct Witness {
    pub final_has_succeeded: bool,
    /// The last run of each job, by its index in the queue.
    runs: BTreeMap<usize, Run>,
    /// The rounds in which the user has cancelled a job.
    cancelled: BTreeSet<RoundNumber>,
    /// The jobs that the user has cancelled, but for those that farm was about to prune anyway.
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
    pub fn job_starts(&mut self, index: usize, job: &Job) {
        let run = Run { round: job.round, has_begun: job.role != Role::Cases, has_recorded: false };
        self.runs.insert(index, run);
    }

    pub fn job_has_begun(&mut self, index: usize) {
        self.runs.entry(index).and_modify(|run| run.has_begun = true);
    }

    pub fn has_job_begun(&self, index: usize) -> bool {
        self.runs.get(&index).is_some_and(|run| run.has_begun)
    }

    pub fn has_round_begun(&self, round: RoundNumber) -> bool {
        self.runs.values().any(|run| run.round == round && run.has_begun)
    }

    pub fn job_has_recorded(&mut self, index: usize) {
        self.runs.entry(index).and_modify(|run| run.has_recorded = true);
    }

    pub fn user_cancelled(&mut self, index: usize, job: &Job) {
        self.cancelled.insert(job.round);
        self.cancelled_jobs.extend((!job.is_spare).then_some((index, job.round)));
    }

    /// Checks that `round` was not cancelled, or that a fault has left no trace of the cancel.
    pub fn follows_up(&self, round: RoundNumber, slurm_tells_of: impl Fn(usize) -> bool) {
        for (index, _) in self.cancelled_jobs.iter().filter(|(_, it)| *it == round) {
            let has_trace = self.runs.get(index).is_none_or(|run| run.has_recorded);
            assert!(
                !has_trace && !slurm_tells_of(*index),
                "round {round} was cancelled, and goes on"
            );
        }
    }

    /// Whether the round was cancelled, or has a job that died before it could leave any sign.
    pub fn could_look_cancelled(&self, round: RoundNumber) -> bool {
        self.cancelled.contains(&round)
            || self.runs.values().any(|run| run.round == round && !run.has_begun)
    }

    pub fn submitted(&mut self, job: &Job, earlier: &[Job], all_have_succeeded: bool) {
        let mut alike = earlier.iter().zip(0..).filter(|(other, _)| other.role == job.role);
        match job.role {
            Role::Cases => {
                // A round that was queued ahead and never began leaves its number free.
                let was_unused = |other: &Job, index| {
                    other.is_queued_ahead && !other.is_live() && !self.has_job_begun(index)
                };
                let is_first =
                    alike.all(|(it, index)| it.round != job.round || was_unused(it, index));
                assert!(is_first, "a round has two arrays");
                assert!(job.round.0 <= MOST_ROUNDS, "a chain does not end");
                self.runs.retain(|_, run| run.round != job.round);
                self.cancelled.remove(&job.round);
                self.cancelled_jobs.retain(|(_, round)| *round != job.round);
            }
            Role::FollowUp => {}
            // Only a final.sh that died, or never ran, may have another, from the user's next round.
            Role::Final => {
                assert!(all_have_succeeded || job.is_queued_ahead, "final.sh comes too early");
                let all_died = alike.all(|(other, _)| !other.is_live() && other.round != job.round);
                assert!(all_died && !self.final_has_succeeded, "final.sh is submitted twice");
            }
        }
    }
}
