//! Goes on with a model's run from the results of earlier rounds, which it finds by the cases' names.

mod changes;
mod losses;
mod start;
mod survey;

use anyhow::Result;

pub use self::start::{ledger_after, read, too_wide};
use super::Model;
use super::results::Record;
use crate::state::goal::Goal;
use crate::state::ledger::{Ledger, State};
use crate::state::round::Round;
use crate::store::spare;

/// The model as `round` has it, and the round's goal. A round that was repaired may have neither.
pub fn frozen_in(round: &Round) -> Result<Option<(Model, &Goal)>> {
    let (Some(copy), Some(goal)) = (round.workload_copy(), &round.plan.goal) else {
        return Ok(None);
    };
    Ok(Some((Model::read(spare::require(&copy)?)?, goal)))
}

/// The other cases that cannot run until the `blockers` have succeeded. Both lists are in ascending order.
pub fn behind(round: &Round, ledger: &Ledger, blockers: &[usize]) -> Result<Vec<usize>> {
    let blocks = |case: &usize| blockers.binary_search(case).is_ok();
    let Some((model, goal)) = frozen_in(round)? else { return Ok(Vec::new()) };
    let (planner, record) = (goal.planner(&model), Record::read(round, ledger)?);
    let (mut run, mut is_free) =
        (goal.run(&planner, &round.plan.config), vec![false; ledger.len()]);
    // Lets all else succeed, as far as it can be known what would follow.
    loop {
        let ready = record.catch_up(&mut run, |_| true);
        if ready.is_empty() {
            break;
        }
        for (node, index) in ready
            .into_iter()
            .filter_map(|(node, index)| Some((node, index.filter(|index| !blocks(index))?)))
        {
            is_free[index] = true;
            if !node.is_predicate() {
                run.succeeded(node, true);
            }
        }
    }
    let waits = |index: &usize| {
        ledger.state(*index) != State::Succeeded && !is_free[*index] && !blocks(index)
    };
    Ok((0..ledger.len()).filter(waits).collect())
}
