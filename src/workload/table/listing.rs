//! A table's part in preparing a round.

use anyhow::Result;

use super::{Table, matching};
use crate::case::RoundNumber;
use crate::state::{Frozen, Ids, Ledger};
use crate::workload::edits::{Edits, IdAssigner};
use crate::workload::{Cases, Listing, Reading, Selected, Selection};

pub fn read(reading: Reading) -> Result<(Cases, Table)> {
    reading.selection.refuse_model_flags()?;
    let previous = reading.previous()?;
    let table = Table::read(&reading.farm.dir, reading.config.table_ids, previous.as_ref())?;
    let (frozen, edits) = freeze(&table, previous.as_ref(), reading.next_round());
    Ok((Cases { listing: Box::new(Independent), frozen, edits }, table))
}

/// Returns the cases of `round`, and how they differ from `previous`. In a farm's first round
/// nothing counts as an edit.
pub fn freeze(table: &Table, previous: Option<&Frozen>, round: RoundNumber) -> (Frozen, Edits) {
    let own_ids = table.own_ids();
    let origins = previous.map(|previous| match own_ids {
        Some(ids) => ids.iter().map(|&id| previous.index_of(id).map(|old| old as u32)).collect(),
        None => matching::origins(previous, table),
    });
    let mut assigner = IdAssigner::new(previous, origins, round);
    let identities = (0..table.len()).map(|index| {
        assigner.identify(index, table.line(index).command, own_ids.map(|ids| ids[index]))
    });
    let ids = if own_ids.is_some() { Ids::Own } else { Ids::Counted };
    (Frozen::new(table.spans(), ids, identities, previous), assigner.edits())
}

/// The listing of a table. It holds nothing, since the frozen cases say all that a round needs.
struct Independent;

impl Listing for Independent {
    fn select(&self, selection: &Selection, ledger: &Ledger) -> Result<Option<Selected>> {
        selection.named_in(ledger)
    }
}
