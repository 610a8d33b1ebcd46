//! Gives each line of the table its id, keeping the ids of the last round through any edit.

mod equal;
mod matching;
mod similar;
#[cfg(test)]
mod tests;

use super::frozen::Frozen;
use super::table::Table;
use crate::case::{CaseId, RoundNumber};

/// How the table differs from the last round's. Each list is in ascending order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Edits {
    pub added: Vec<CaseId>,
    pub removed: Vec<CaseId>,
    /// These have a new command, and keep their results unless told to forget them.
    pub changed: Vec<CaseId>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }
}

/// The cases of `round`. In a farm's first round nothing counts as an edit.
pub fn freeze(table: &Table, previous: Option<&Frozen>, round: RoundNumber) -> (Frozen, Edits) {
    let mut unused_id = previous.map_or(CaseId(1), Frozen::next_id);
    let mut id_of_new = |index: usize| match table.own_ids() {
        Some(ids) => ids[index],
        None => {
            let id = unused_id;
            unused_id.0 += 1;
            id
        }
    };
    let Some(previous) = previous else {
        let identities = (0..table.len()).map(|index| (id_of_new(index), round));
        return (Frozen::new(table, identities, None), Edits::default());
    };

    let origins = match table.own_ids() {
        Some(ids) => ids.iter().map(|&id| previous.index_of(id).map(|old| old as u32)).collect(),
        None => matching::origins(previous, table),
    };
    let mut edits = Edits::default();
    let mut survives = vec![false; previous.len()];
    let identities = origins.into_iter().enumerate().map(|(index, origin)| {
        let Some(origin) = origin else {
            let id = id_of_new(index);
            edits.added.push(id);
            return (id, round);
        };
        survives[origin as usize] = true;
        let old = previous.get(origin as usize);
        if old.command != table.line(index).command {
            edits.changed.push(old.id);
        }
        (old.id, old.since)
    });
    let frozen = Frozen::new(table, identities, Some(previous));

    let gone = previous.iter().zip(survives).filter(|(_, survives)| !survives);
    edits.removed = gone.map(|(case, _)| case.id).collect();
    for ids in [&mut edits.added, &mut edits.removed, &mut edits.changed] {
        ids.sort_unstable();
    }
    (frozen, edits)
}
