//! Gives each case its id, keeping the ids of the last round through any edit.

use crate::case::{CaseId, RoundNumber};
use crate::request::command_of;
use crate::state::Frozen;

/// How the table differs from the last round's. Each list is in ascending order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Edits {
    pub added: Vec<CaseId>,
    pub removed: Vec<CaseId>,
    /// The cases with a new command. They keep their results unless the user says otherwise. A new
    /// request alone is no change.
    pub changed: Vec<CaseId>,
    /// The tasks that have gained or lost a parent, which are treated like changed cases.
    pub reparented: Vec<CaseId>,
    /// Set for an edit whose effect on the results the reading has already worked out.
    pub has_other: bool,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Gives each case the id that it had in the last round, or else a new one, and notes the edits.
pub struct IdAssigner<'a> {
    previous: Option<&'a Frozen>,
    /// For each case, its index in `previous`, unless it is new.
    origins: Vec<Option<u32>>,
    round: RoundNumber,
    unused_id: CaseId,
    edits: Edits,
}

impl<'a> IdAssigner<'a> {
    pub fn new(
        previous: Option<&'a Frozen>,
        origins: Option<Vec<Option<u32>>>,
        round: RoundNumber,
    ) -> Self {
        let unused_id = previous.map_or(CaseId(1), Frozen::next_id);
        let origins = origins.unwrap_or_default();
        Self { previous, origins, round, unused_id, edits: Edits::default() }
    }

    /// Returns the id of the case at `index`, and the round since which its results count.
    pub fn identify(
        &mut self,
        index: usize,
        command: &str,
        own_id: Option<CaseId>,
    ) -> (CaseId, RoundNumber) {
        let old = self.previous.and_then(|old| Some(old.get(self.origins[index]? as usize)));
        if let Some(old) = old {
            self.edits
                .changed
                .extend((command_of(old.command) != command_of(command)).then_some(old.id));
            return (old.id, old.since);
        }
        let id = own_id.unwrap_or(self.unused_id);
        self.unused_id.0 += 1;
        self.edits.added.extend(self.previous.map(|_| id));
        (id, self.round)
    }

    pub fn edits(mut self) -> Edits {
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
