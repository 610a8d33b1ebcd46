//! Passes on the cases that are too large for the job that has claimed them.
//!
//! Their token is named after a capacity that is too little for them, and a job sees it only if it
//! has more of something. That capacity grows with each job that tries, so the cases come to rest.
//! A count of the cases that are owed leaves the token out too, so no successor waits for it.

use anyhow::Result;

use super::Claims;
use crate::format::list::{Token, large_id};
use crate::request::Capacity;
use crate::schedule::ClaimRange;
use crate::store::files;

/// Bounds what is written again when a token gains cases.
const MOST_IN_A_TOKEN: usize = 4096;

#[derive(Default)]
pub(super) struct Large {
    own: Capacity,
    /// That, joined with the capacity of each such token that this worker has taken from.
    too_little: Capacity,
    /// The last such token that this worker has made, with its places.
    last: Option<(Token, Vec<u64>)>,
}

impl Large {
    pub fn may_fit(&self, token: &Token) -> bool {
        token.too_little().is_none_or(|too_little| !Capacity::from(too_little).holds(self.own))
    }

    pub fn takes_from(&mut self, token: &Token) {
        self.too_little =
            token.too_little().map(Capacity::from).unwrap_or_default().join(self.too_little);
    }
}

impl Claims {
    /// Says what the worker's job can give a case.
    pub fn with_capacity(self, own: Capacity) -> Self {
        // A token's name has whole milliseconds, and the worker must know its own token again.
        let own = crate::format::plan::Capacity::from(own).into();
        Self { large: Large { own, too_little: own, last: None }, ..self }
    }

    /// Offers places that this worker has won to larger jobs only.
    pub fn leave_to_larger(&mut self, mut places: Vec<u64>) -> Result<()> {
        // Removing the last token wins its cases back, so that files do not grow with cases.
        if let Some((token, earlier)) = self.large.last.take()
            && earlier.len() < MOST_IN_A_TOKEN
            && files::remove(&self.dir.join(token.name())).is_ok()
        {
            self.discard(token.order);
            places.splice(..0, earlier);
        }
        let id = large_id(self.large.too_little.into(), &self.new_name());
        let token = self.offer_as(id, ClaimRange::holding(places.clone()))?;
        self.large.last = Some((token, places));
        Ok(())
    }
}
