//! Brings back from their spare copies the files that `.farm/` has lost, as to a purge or a careless
//! `rm`. Nothing brings back a journal, so its loss gets a warning.

use anyhow::Result;
use tracing::warn;

use super::{Farm, Round};
use crate::case::RoundNumber;
use crate::problem::Problem;
use crate::wording::count;

/// Restores the files of every round. Each command on the login node begins with this.
pub fn restore_from_spares(farm: &Farm) {
    for number in farm.round_numbers().unwrap_or_default() {
        restore_round(farm, number);
    }
}

/// Opens a round for one of its jobs. These are many, and so they look at no round that they do not need.
pub fn open_restored(farm: &Farm, number: RoundNumber) -> Result<Round> {
    restore_round(farm, number);
    let round = Round::open(farm, number)?;
    if round.plan.origin != number {
        restore_round(farm, round.plan.origin);
    }
    Ok(round)
}

fn restore_round(farm: &Farm, number: RoundNumber) {
    for file in farm.files_of(number).restore_from_spares() {
        warn!("{} was missing or empty, and is back from its spare copy", file.display());
    }
}

/// Warns of lost journals in the rounds since the user's last. That round planned anew whatever was
/// lost before it.
pub fn warn_of_lost_journals(latest: Option<&Round>) -> Result<()> {
    let Some(latest) = latest else { return Ok(()) };
    let mut lost = Vec::new();
    for number in (latest.plan.origin.0..=latest.number.0).map(RoundNumber) {
        lost.extend(latest.farm.files_of(number).lost_journals()?);
    }
    let Some((first, others)) = lost.split_first() else { return Ok(()) };
    let more = match others.len() {
        0 => String::new(),
        others => format!(", and so are the records of {}", count(others, "other worker")),
    };
    let first = first.display();
    let message = format!("{first} is missing{more}; a case whose result was there runs again");
    let help = "to prevent that, restore it from a backup; all other results still count";
    Problem::new(message, help).warn();
    Ok(())
}
