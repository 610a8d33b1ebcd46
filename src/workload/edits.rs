//! Gives each line of the table its id, keeping the ids of the last round through any edit.

use super::dag::Dag;
use super::table::{Table, matching};
use crate::case::{CaseId, RoundNumber};
use crate::state::frozen::{Frozen, Ids};
use crate::text::Span;

/// How the table differs from the last round's. Each list is in ascending order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Edits {
    pub added: Vec<CaseId>,
    pub removed: Vec<CaseId>,
    /// These have a new command, and keep their results unless told to forget them.
    pub changed: Vec<CaseId>,
    /// These tasks have gained or lost a parent, which puts their results in the same doubt.
    pub reparented: Vec<CaseId>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The cases of `round`. In a farm's first round nothing counts as an edit.
pub fn freeze(table: &Table, previous: Option<&Frozen>, round: RoundNumber) -> (Frozen, Edits) {
    let own_ids = table.own_ids();
    let origins = previous.map(|previous| match own_ids {
        Some(ids) => ids.iter().map(|&id| previous.index_of(id).map(|old| old as u32)).collect(),
        None => matching::origins(previous, table),
    });
    let mut heirs = Heirs::new(previous, origins, round);
    let identities = (0..table.len()).map(|index| {
        heirs.identify(index, table.line(index).command, own_ids.map(|ids| ids[index]))
    });
    let ids = if own_ids.is_some() { Ids::Own } else { Ids::Counted };
    (Frozen::new(table.spans(), ids, identities, previous), heirs.edits())
}

/// The same for a DAG, whose tasks are known by their names. `old` is the last round's, if it differs.
pub fn freeze_tasks(
    dag: &Dag,
    old: Option<&Dag>,
    previous: Option<&Frozen>,
    round: RoundNumber,
) -> (Frozen, Edits) {
    let origins = previous.map(|previous| {
        let mut origins = vec![None; dag.len()];
        for old in 0..previous.len() {
            if let Some(task) = previous.name(old).and_then(|name| dag.index_of(name)) {
                origins[task] = Some(old as u32);
            }
        }
        origins
    });
    let mut heirs = Heirs::new(previous, origins, round);
    let identities = (0..dag.len()).map(|task| heirs.identify(task, dag.record(task), None));
    let records = (0..dag.len()).map(|task| Span::of(dag.record(task), dag.text()));
    let frozen = Frozen::new((dag.text().clone(), records), Ids::Named, identities, previous);
    let reparented = old.into_iter().flat_map(|old| dag.with_other_parents_than(old));
    let mut reparented = Vec::from_iter(reparented.map(|task| frozen.get(task).id));
    reparented.sort_unstable();
    (frozen, Edits { reparented, ..heirs.edits() })
}

/// Passes the last round's identities on to the cases that descend from them.
struct Heirs<'a> {
    previous: Option<&'a Frozen>,
    /// For each case, its place in `previous`.
    origins: Vec<Option<u32>>,
    round: RoundNumber,
    unused_id: CaseId,
    edits: Edits,
}

impl<'a> Heirs<'a> {
    fn new(
        previous: Option<&'a Frozen>,
        origins: Option<Vec<Option<u32>>>,
        round: RoundNumber,
    ) -> Self {
        let unused_id = previous.map_or(CaseId(1), Frozen::next_id);
        Self {
            previous,
            origins: origins.unwrap_or_default(),
            round,
            unused_id,
            edits: Edits::default(),
        }
    }

    fn identify(
        &mut self,
        index: usize,
        command: &str,
        own_id: Option<CaseId>,
    ) -> (CaseId, RoundNumber) {
        if let Some(old) =
            self.previous.and_then(|old| Some(old.get(self.origins[index]? as usize)))
        {
            self.edits.changed.extend((old.command != command).then_some(old.id));
            return (old.id, old.since);
        }
        let id = own_id.unwrap_or(self.unused_id);
        self.unused_id.0 += 1;
        self.edits.added.extend(self.previous.map(|_| id));
        (id, self.round)
    }

    fn edits(mut self) -> Edits {
        let Some(previous) = self.previous else { return self.edits };
        let mut survives = vec![false; previous.len()];
        self.origins.iter().flatten().for_each(|old| survives[*old as usize] = true);
        let gone = previous.iter().zip(survives).filter(|(_, survives)| !survives);
        self.edits.removed = gone.map(|(case, _)| case.id).collect();
        for ids in [&mut self.edits.added, &mut self.edits.removed, &mut self.edits.changed] {
            ids.sort_unstable();
        }
        self.edits
    }
}
