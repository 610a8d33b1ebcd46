//! Goes on with a model from the results of earlier rounds, which it finds by the cases' names.
//!
//! `start` prepares a round. It *replays* the recorded successes through a new execution
//! (`replay`), leaving out the *stale* ones, which must run again: those that `--redo` names,
//! those that `changes` affect, and those that made `lost_files`.

mod changes;
mod lost_files;
mod replay;
mod start;

use anyhow::Result;

pub use self::start::{ledger_after, read, too_large};
use super::Model;
use super::results::PastResults;
use crate::state::{Goal, Ledger, Round};
use crate::store::spare;

/// Returns the round's copy of the model, and its goal. A round that was repaired may have neither.
pub fn frozen_in(round: &Round) -> Result<Option<(Model, &Goal)>> {
    let (Some(copy), Some(goal)) = (round.workload_copy(), &round.plan.goal) else {
        return Ok(None);
    };
    Ok(Some((Model::read(spare::require(&copy)?)?, goal)))
}

/// Returns the other cases that cannot run until the `blockers` have succeeded. Both lists are in
/// ascending order.
pub fn behind(round: &Round, ledger: &Ledger, blockers: &[usize]) -> Result<Vec<usize>> {
    let blocks = |case: &usize| blockers.binary_search(case).is_ok();
    let Some((model, goal)) = frozen_in(round)? else { return Ok(Vec::new()) };
    let (planner, past) = (goal.planner(&model), PastResults::read(Some(round), ledger)?);
    let mut execution = goal.execution(&planner, &round.plan.config);
    let mut is_free = vec![false; ledger.len()];
    // Every other item is taken to succeed, up to a predicate, whose answer cannot be known.
    while let ready @ [_, ..] = &past.catch_up(&mut execution, |_, _, _| true)[..] {
        for &(item, index) in ready {
            let Some(index) = index.filter(|index| !blocks(index)) else { continue };
            is_free[index] = true;
            if !item.is_predicate() {
                execution.succeeded(item, true);
            }
        }
    }
    let waits = |at: &usize| !past.has_succeeded(*at) && !is_free[*at] && !blocks(at);
    Ok((0..ledger.len()).filter(waits).collect())
}
