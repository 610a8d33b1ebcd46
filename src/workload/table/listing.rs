//! A table's part in preparing a round.

use anyhow::Result;

use super::{Table, matching};
use crate::case::RoundNumber;
use crate::request::Capacity;
use crate::state::{Frozen, Ids, Ledger};
use crate::workload::edits::{Edits, IdAssigner};
use crate::workload::{Cases, Listing, Reading, Selected, Selection};

/// Returns the cases, and the table unless it is blank.
pub fn read(reading: Reading) -> Result<(Cases, Option<Table>)> {
    reading.selection.refuse_model_flags()?;
    let Reading { farm, config, latest, selection, .. } = reading;
    let mut lines = match reading.previous()? {
        Some(previous) => previous,
        None => Frozen::of_pushed(farm)?,
    };
    let pushed = lines.split_off_pushed();
    let previous = latest.map(|_| &lines);
    // A farm may live on pushes alone. One that has had lines has more likely lost its table.
    let may_be_blank =
        lines.len() == 0 && (selection.is_open || pushed.len() > 0 || latest.is_some());
    let table = match may_be_blank && Table::is_blank(&farm.dir)? {
        true => None,
        false => Some(Table::read(&farm.dir, config.table_ids, previous)?),
    };
    let (mut frozen, edits) = match &table {
        Some(table) => freeze(table, previous, reading.next_round()),
        None => (Frozen::empty(Ids::Counted, lines.next_id()), Edits::default()),
    };
    frozen.inherit(&lines, &pushed)?;
    let largest_asked = table.as_ref().map(Table::largest_asked).unwrap_or_default();
    Ok((Cases { listing: Box::new(Independent { largest_asked }), frozen, edits }, table))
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

/// The listing of a table. The frozen cases say all else that a round needs.
struct Independent {
    largest_asked: Capacity,
}

impl Listing for Independent {
    fn largest_asked(&self) -> Capacity {
        self.largest_asked
    }

    fn select(&self, selection: &Selection, ledger: &Ledger) -> Result<Option<Selected>> {
        selection.named_in(ledger)
    }
}
