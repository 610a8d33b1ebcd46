//! Turns pushed cases into tokens, each exactly once.
//!
//! A pusher writes only to the inbox, so no crash can leave its cases half offered. One file among
//! the tokens counts the pushed cases that have had tokens. A worker that knows of more renames
//! that file, and if it wins, makes the tokens for the difference.

use std::path::Path;

use anyhow::{Context, Result};

use super::Claims;
use crate::format::list::{parse_pushed, pushed_name};
use crate::schedule::{ClaimRange, ListLayout, Segment};
use crate::store::files::{self, cannot_write, if_exists, touch};
use crate::store::fresh;

/// Starts a new round's count, at the number of pushed cases that its list has dealt with.
pub fn create_count_of_pushed(dir: &Path, in_list: u64) -> Result<()> {
    touch(&dir.join(pushed_name(in_list, "new")))
}

#[derive(Default)]
pub(super) struct Pushed {
    /// How many cases the inbox is known to hold. It stays zero until one is newer than the list.
    known: u64,
    /// The count and its file, if the last listing showed them.
    count: Option<(u64, String)>,
}

impl Pushed {
    pub fn find_count_in(&mut self, names: &[String]) {
        self.count = names.iter().filter_map(|it| Some((parse_pushed(it)?, it.clone()))).max();
    }

    /// Whether some pushed cases may have no token yet.
    pub fn lack_tokens(&self) -> bool {
        self.count.as_ref().map_or(0, |(count, _)| *count) < self.known
    }
}

impl Claims {
    /// Says that the farm has so many pushed cases in all, of which some are newer than the list.
    pub fn expect_pushed(&mut self, cases: u64) {
        self.pushed.known = cases;
    }

    /// Tries to make the tokens that the last listing lacked. Returns whether it did try, which
    /// makes that listing out of date.
    pub(super) fn offer_pushed(&mut self) -> Result<bool> {
        let known = self.pushed.known;
        let Some((count, old)) = self.pushed.count.take_if(|(count, _)| *count < known) else {
            return Ok(false);
        };
        self.hold()?;
        let name = pushed_name(known, &self.new_name());
        let new = self.dir.join(name);
        let result = files::rename(&self.dir.join(old), &new);
        // NFS can report failure for a rename that happened, so look for the new name.
        if result.is_err() && !fresh::exists(&new) {
            if_exists(result).with_context(|| cannot_write(&new))?;
            self.search.lost_races += 1;
            return Ok(true);
        }
        let mut layout = ListLayout::clone(&self.layout);
        let places = Segment::Pushed.place(count)..Segment::Pushed.place(known);
        layout.sections = vec![places];
        let tokens = layout.ranges().map(|places| self.offer(ClaimRange::of(places)));
        let tokens = tokens.collect::<Result<Vec<_>>>()?;
        // They are tried at once only if nothing older waits, since a listing may not show them yet.
        if self.search.on_offer == 0 {
            self.search.untried = tokens.into_iter();
        }
        Ok(true)
    }
}
