//! Keeps the ids that a round gives to new lines apart from those that pushers take meanwhile.

use anyhow::{Result, bail};

use crate::case::CaseId;
use crate::problem::Problem;
use crate::state::{Farm, Frozen};
use crate::store::inbox::{Body, Inbox, Position, Push};

pub struct Reservation {
    /// How much of the inbox was known when the ids were given out.
    known: Position,
    next_id: CaseId,
}

impl Reservation {
    pub fn of(cases: &Frozen) -> Self {
        Self { known: cases.inbox(), next_id: cases.next_id() }
    }

    /// Makes later pushers count on from the round's ids, and refuses if an earlier one has not.
    pub fn make(&self, farm: &Farm) -> Result<()> {
        let collides =
            |push: &Push| push.is_from_table || push.ids.iter().next() < Some(self.next_id);
        let compose = |inbox: &Inbox| {
            if inbox.messages().iter().filter_map(|message| message.push()).any(collides) {
                bail!(Problem::new(
                    "cases were pushed just as this round was giving ids to the table's new lines",
                    "nothing is lost; type the command again",
                ));
            }
            Ok(Some(Body::Reserve(self.next_id)))
        };
        farm.inbox(self.known).send(&[], compose).map(drop)
    }
}
