//! Keeps the unclaimed ranges of a round's list, which jobs share by renaming tokens, with no lock.
//!
//! A token is an empty file named `<id>.<start>-<end>.<who>`, which stands for those places in
//! the list. Of all who rename it to a shorter range, one wins and owns the difference. A name
//! that ends in `@<file>` has its places in the order that the file gives.
//!
//! [`Claims::next_range`] reads a token, `schedule::choice` decides what to do with it, and
//! [`Claims::replace`] renames it. `executor::claim` takes these steps in turn.
//!
//! Pushed cases get their tokens from whichever worker first wants them: see [`pushed`]. Cases that
//! do not fit the job that has claimed them get a token that only larger jobs see: see [`large`].

mod large;
mod pushed;

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use self::large::Large;
use self::pushed::Pushed;
pub use self::pushed::create_count_of_pushed;
use super::files::{self, cannot_write, if_exists, names_in, touch};
use super::{frames, fresh};
use crate::case::Stop;
use crate::format::list::{self, HOLDER, Token};
use crate::format::stored_as;
use crate::schedule::{Arrangement, Candidate, ClaimRange, Demand, End, Found, ListLayout};

/// A lost race says nothing about the other tokens, so it needs no new listing.
const TRIES_PER_LISTING: usize = 3;
/// A claim that loses this often has stale listings, which only time cures.
const MOST_LOST_RACES: u32 = 24;

stored_as!(struct Arrangement = list::Arrangement { positions, near, far, based_on });

/// Creates the folder of a new round's tokens.
pub fn create_tokens(dir: &Path, layout: &ListLayout) -> Result<()> {
    fs::create_dir(dir).with_context(|| cannot_write(dir))?;
    layout.ranges().enumerate().try_for_each(|(id, places)| {
        let token = Token { id: id.to_string(), places, who: "new".into(), order: None };
        touch(&dir.join(token.name()))
    })
}

/// The state of the claim that is under way.
#[derive(Default)]
struct Search {
    /// The token of the range that was found last.
    current: Token,
    /// The tokens of the last listing that are still to be tried.
    untried: std::vec::IntoIter<Token>,
    /// The number of cases in that listing.
    on_offer: u64,
    lost_races: u32,
    /// See [`Demand::is_adding`].
    is_adding: bool,
}

/// One worker's access to the tokens.
#[derive(Default)]
pub struct Claims {
    dir: PathBuf,
    layout: ListLayout,
    me: String,
    search: Search,
    /// The token as this worker left it. Trying that name first saves a listing.
    last: Option<Token>,
    /// The last token of returned cases that this worker has named. Nothing would show that a
    /// listing has missed it, since such a token is removed once it is spent.
    returned: Option<Token>,
    /// The arrangement that was used last, with the name of its file.
    arrangement: Option<(String, Rc<Arrangement>)>,
    seen_spent: HashSet<usize>,
    /// The ids of the tokens in which nothing fits, and the latest reason.
    passed: HashSet<String>,
    refusal: Option<Stop>,
    names_made: u64,
    holding: bool,
    pushed: Pushed,
    large: Large,
}

impl Claims {
    pub fn new(dir: PathBuf, layout: ListLayout, me: String) -> Self {
        Self { dir, layout, me, ..Self::default() }
    }

    /// Finds a range to claim from, and lists the tokens only if it knows of none.
    pub fn next_range(&mut self, demand: Demand) -> Result<Found> {
        self.search.is_adding = demand.is_adding;
        while self.search.lost_races < MOST_LOST_RACES {
            let last = self.last.take().filter(|_| demand.end == End::Near);
            if let Some(token) = last.or_else(|| self.search.untried.next()) {
                let Some(range) = self.range_of(&token) else {
                    self.search.lost_races += 1;
                    continue;
                };
                let (jobs, on_offer) = (self.layout.jobs, self.search.on_offer);
                let (is_returned, ends) = (token.is_returned(), Default::default());
                self.search.current = token;
                return Ok(Found::Range(Candidate { range, jobs, is_returned, on_offer, ends }));
            }
            let (mut open, holders) = self.survey()?;
            self.search.on_offer = open.iter().map(|it| it.places.end - it.places.start).sum();
            if self.offer_pushed()? {
                continue;
            }
            if open.is_empty() {
                let is_alone = holders <= usize::from(self.holding);
                return self.give_up(is_alone && self.has_seen_all_spent(), Found::NothingYet);
            }
            open.retain(|token| !self.passed.contains(&token.id));
            if let Some(refusal) = self.refusal.clone().filter(|_| open.is_empty()) {
                return self.give_up(false, Found::NothingFits(refusal));
            }
            let open = open.into_iter().map(|token| (token.places.clone(), token)).collect();
            let rng = &mut fastrand::Rng::new();
            let mut tokens = self.layout.to_try(open, Token::is_returned, demand, rng);
            tokens.truncate(TRIES_PER_LISTING);
            self.search.untried = tokens.into_iter();
        }
        self.give_up(true, Found::NothingYet)
    }

    /// Renames the current token to stand for `range`, and says whether this worker won the race.
    /// If `range` is shorter, the claim is over and the worker holds the difference.
    pub fn replace(&mut self, range: &ClaimRange) -> Result<bool> {
        let old = std::mem::take(&mut self.search.current);
        let takes_cases = range.positions != old.places;
        if takes_cases {
            self.hold()?;
            self.large.takes_from(&old);
        }
        let order = self.store_arrangement(range)?;
        // `who` is never the same twice, or a stale listing would let an earlier win pass for this one.
        let new = Token {
            id: old.id.clone(),
            places: range.positions.clone(),
            who: self.new_name(),
            order,
        };
        let (renamed, is_reordered) = (self.dir.join(new.name()), old.order != new.order);
        let result = files::rename(&self.dir.join(old.name()), &renamed);
        // NFS can report failure for a rename that happened, so look for the new name.
        if result.is_err() && !fresh::exists(&renamed) {
            if_exists(result).with_context(|| cannot_write(&renamed))?;
            self.discard(new.order.filter(|_| is_reordered));
            self.search.lost_races += u32::from(takes_cases);
            return Ok(false);
        }
        self.discard(old.order.filter(|_| is_reordered));
        // Only the tokens with which the round started have to be seen spent.
        self.discard((range.is_empty() && new.is_returned()).then(|| new.name()));
        if new.is_returned() && !range.is_empty() {
            self.returned = Some(new.clone());
        }
        // Where others take from the token too, its name will have changed by the next claim.
        let was_ours = old.who == "new" || old.who.split('+').next() == new.who.split('+').next();
        self.last = Some(new).filter(|_| (was_ours || is_reordered) && !range.is_empty());
        if takes_cases {
            self.search = Search::default();
        }
        Ok(true)
    }

    /// Skips the current token from now on, until [`Self::reconsider`] is called.
    pub fn pass(&mut self, refusal: Stop) {
        self.passed.insert(std::mem::take(&mut self.search.current.id));
        self.refusal = Some(refusal);
    }

    /// Lets the next claim look again at the tokens in which nothing fitted.
    pub fn reconsider(&mut self) {
        self.passed.clear();
    }

    /// Offers places that this worker had won to all jobs, as a new token.
    pub fn hand_back(&mut self, places: Vec<u64>) -> Result<()> {
        self.last = None;
        self.returned = Some(self.offer(ClaimRange::holding(places))?);
        Ok(())
    }

    /// Makes a new token.
    fn offer(&mut self, range: ClaimRange) -> Result<Token> {
        let id = self.new_name();
        self.offer_as(id, range)
    }

    fn offer_as(&mut self, id: String, range: ClaimRange) -> Result<Token> {
        let order = self.store_arrangement(&range)?;
        let token = Token { id, places: range.positions, who: self.me.clone(), order };
        touch(&self.dir.join(token.name())).map(|()| token)
    }

    /// Tells the other jobs that this worker may hold cases that have not started.
    fn hold(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.holding, true) { Ok(()) } else { touch(&self.marker()) }
    }

    /// Tells the other jobs that this worker holds no unstarted case.
    pub fn release(&mut self) -> Result<()> {
        if std::mem::take(&mut self.holding) {
            let marker = self.marker();
            if_exists(files::remove(&marker)).with_context(|| cannot_write(&marker))?;
        }
        Ok(())
    }

    /// Whether every case of the round has started.
    pub fn all_started(&mut self) -> Result<bool> {
        let (open, holders) = self.survey()?;
        Ok(self.has_seen_all_spent() && open.is_empty() && holders == 0)
    }

    /// Whether a further job might find a case that is owed its turn. Those that have failed, and
    /// are only retried in passing, do not count. Nor do those that a worker holds, as it may be dead.
    pub fn is_anything_owed(&mut self) -> Result<bool> {
        let (open, _) = self.survey()?;
        let failed = self.layout.sections.last().cloned().unwrap_or_default();
        let is_owed = |places: &Range<u64>| !failed.contains(&places.start);
        let mut first_tokens = self.layout.ranges().enumerate();
        Ok(self.pushed.lack_tokens()
            || open.iter().any(|token| is_owed(&token.places))
            || first_tokens.any(|(id, places)| is_owed(&places) && !self.seen_spent.contains(&id)))
    }

    /// Ends a claim that has won nothing. If the round's work `may_be_out`, a second listing
    /// decides that, since a holder may have handed cases back and left during the first.
    fn give_up(&mut self, may_be_out: bool, otherwise: Found) -> Result<Found> {
        if std::mem::take(&mut self.search).is_adding {
            return Ok(Found::NothingYet);
        }
        self.release()?;
        Ok(if may_be_out && self.all_started()? { Found::NothingLeft } else { otherwise })
    }

    /// Whether each of the round's first tokens has been seen empty. A listing can miss a name that
    /// is changing, so a token's absence proves nothing. The pushed cases must have had tokens too.
    fn has_seen_all_spent(&self) -> bool {
        self.seen_spent.len() == self.layout.ranges().count() && !self.pushed.lack_tokens()
    }

    /// Lists the folder, and returns the unspent tokens and the number of holders.
    fn survey(&mut self) -> Result<(Vec<Token>, usize)> {
        let (holders, names): (Vec<_>, Vec<_>) =
            names_in(&self.dir)?.into_iter().partition(|name| name.starts_with(HOLDER));
        Ok((self.unspent_tokens(&names), holders.len()))
    }

    /// Takes note of what a listing shows, and returns the tokens that still stand for cases.
    fn unspent_tokens(&mut self, names: &[String]) -> Vec<Token> {
        self.pushed.find_count_in(names);
        let (spent, mut open): (Vec<_>, Vec<_>) = (names.iter())
            .filter_map(|name| Token::parse(name).filter(|token| self.large.may_fit(token)))
            .partition(|token| token.places.is_empty());
        self.seen_spent.extend(spent.iter().filter_map(|token| token.id.parse::<usize>().ok()));
        if open.is_empty() {
            self.returned.take_if(|token| !fresh::exists(&self.dir.join(token.name())));
            open.extend(self.returned.clone());
        }
        open
    }

    /// Returns the token's range, or `None` if its arrangement is gone, and so the token too.
    fn range_of(&mut self, token: &Token) -> Option<ClaimRange> {
        let positions = token.places.clone();
        let Some(order) = &token.order else { return Some(ClaimRange::of(positions)) };
        if self.arrangement.as_ref().is_none_or(|(known, _)| known != order) {
            // NFS has several ways to say that another node has just deleted a file.
            let stored = frames::read_one::<list::Arrangement>(&self.dir.join(order));
            self.arrangement = stored.ok().flatten().map(|it| (order.clone(), Rc::new(it.into())));
        }
        Some(ClaimRange { positions, arrangement: Some(self.arrangement.as_ref()?.1.clone()) })
    }

    /// Returns the name of the file with the range's arrangement, and writes it if it is new.
    fn store_arrangement(&mut self, range: &ClaimRange) -> Result<Option<String>> {
        let Some(arrangement) = &range.arrangement else { return Ok(None) };
        if self.arrangement.as_ref().is_none_or(|(_, known)| !Rc::ptr_eq(known, arrangement)) {
            let name = format!("order-{}", self.new_name());
            let stored = list::Arrangement::from(Arrangement::clone(arrangement));
            files::replace(&self.dir.join(&name), &frames::encode(&stored)?)?;
            self.arrangement = Some((name, arrangement.clone()));
        }
        Ok(self.arrangement.as_ref().map(|(name, _)| name.clone()))
    }

    /// Removes a file if it can. One that stays does no harm.
    fn discard(&self, name: Option<String>) {
        name.into_iter().for_each(|name| drop(files::remove(&self.dir.join(name))));
    }

    /// Returns a name that no worker has used. It has no dot, which would end a token's id.
    fn new_name(&mut self) -> String {
        self.names_made += 1;
        format!("{}+{}", self.me.replace('.', "_"), self.names_made)
    }

    fn marker(&self) -> PathBuf {
        self.dir.join(format!("{HOLDER}{}", self.me))
    }
}

#[cfg(test)]
mod tests;
