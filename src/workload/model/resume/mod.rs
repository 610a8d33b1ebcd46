//! A farm whose cases are the nodes of a model's run. A node is known by its name.

mod changes;
mod losses;
mod start;
mod survey;

use std::path::PathBuf;

use anyhow::Result;

pub use self::start::{Start, ledger_after, too_wide};
use super::Model;
use super::results::Record;
use crate::state::goal::Goal;
use crate::state::ledger::{Ledger, State};
use crate::state::round::Round;
use crate::store::spare;

/// Where a round keeps the model as it was.
fn frozen_path(round: &Round) -> PathBuf {
    round.origin().model(round.plan.config.listing_path())
}

pub fn frozen_in(round: &Round) -> Result<Option<(Model, &Goal)>> {
    round
        .plan
        .goal
        .as_ref()
        .map(|goal| Ok((Model::read(spare::require(&frozen_path(round))?)?, goal)))
        .transpose()
}

/// The cases that wait behind those that `blocks`, in ascending order.
pub fn blocked(
    round: &Round,
    ledger: &Ledger,
    blocks: impl Fn(&usize) -> bool,
) -> Result<Vec<usize>> {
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
