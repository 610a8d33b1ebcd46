//! Shares a round's list between jobs by renaming tokens, with no lock.
//!
//! A token is an empty file named `<lane>.<start>-<end>.<who>`, which stands for those places in
//! the list. Of all who rename it to a shorter range, one wins and owns the difference. A name
//! that ends in `@<file>` has its places in the order that the file gives.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::files::{self, cannot_write, if_exists, names_in, touch};
use super::{frames, fresh};
use crate::case::Stop;
use crate::schedule::{Arrangement, Choice, ClaimRange, Demand, End};

/// Enough tokens that few workers contend for each, and few enough to list quickly.
const JOBS_PER_LANE: u64 = 16;
/// A lost race says nothing about the other tokens, so it needs no new listing.
const TRIES_PER_LISTING: usize = 3;
/// A smaller part of a batch would save less time than its claim is worth.
const MOST_SHRINKING: u64 = 8;
/// Marks a worker that holds unstarted cases, which it may yet hand back.
const HOLDER: &str = "holding.";

/// How a list is cut into tokens. The round's jobs all derive the same one.
#[derive(Clone)]
pub struct ListLayout {
    /// Parts of the list, to be claimed one after the other.
    pub sections: Vec<Range<u64>>,
    pub jobs: u64,
}

impl ListLayout {
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.sections.iter().flat_map(|section| {
            let width = length(section).div_ceil(self.jobs.div_ceil(JOBS_PER_LANE)).max(1);
            let starts = section.clone().step_by(width as usize);
            starts.map(move |start| start..section.end.min(start + width))
        })
    }

    /// Shrinks a batch towards the end, so that the jobs finish together. `on_offer` counts the
    /// cases of all shelves, as far as they are known.
    pub fn fair_share(
        &self,
        want: Demand,
        shelf: &ClaimRange,
        is_returned: bool,
        on_offer: u64,
    ) -> Demand {
        let share = shelf.len() / (1 + self.jobs.min(JOBS_PER_LANE));
        let share = share.max(on_offer / (1 + self.jobs));
        // Cases that were handed back may be far longer than those that this job knows.
        let smallest = if is_returned { 0 } else { want.at_most / MOST_SHRINKING };
        Demand { at_most: share.max(smallest).clamp(want.at_least, want.at_most), ..want }
    }

    fn section_of(&self, token: &Token) -> usize {
        self.sections.partition_point(|section| section.end <= token.places.start)
    }

    pub fn create_tokens(&self, dir: &Path) -> Result<()> {
        fs::create_dir(dir).with_context(|| cannot_write(dir))?;
        self.ranges().enumerate().try_for_each(|(lane, places)| {
            let token = Token { lane: lane.to_string(), places, who: "new".into(), order: None };
            touch(&dir.join(token.name()))
        })
    }
}

#[derive(Clone)]
struct Token {
    lane: String,
    places: Range<u64>,
    who: String,
    /// The file with its arrangement.
    order: Option<String>,
}

impl Token {
    fn parse(name: &str) -> Option<Self> {
        let (name, order) =
            name.split_once('@').map_or((name, None), |(n, order)| (n, Some(order.into())));
        let (lane, rest) = name.split_once('.')?;
        let (places, who) = rest.split_once('.')?;
        let (start, end) = places.split_once('-')?;
        let places = start.parse().ok()?..end.parse().ok()?;
        Some(Self { lane: lane.into(), places, who: who.into(), order })
    }

    /// Whether a worker made it, of cases that it handed back. The round's own lanes are numbers.
    fn is_returned(&self) -> bool {
        self.lane.parse::<usize>().is_err()
    }

    fn name(&self) -> String {
        let order = self.order.as_ref().map(|file| format!("@{file}")).unwrap_or_default();
        format!("{}.{}-{}.{}{order}", self.lane, self.places.start, self.places.end, self.who)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    Won(Vec<u64>),
    /// The job has passed on all that is on offer, for this reason.
    NothingFits(Stop),
    /// Nothing is on offer, but a token was not seen or another worker may hand cases back.
    Unsure,
    /// Every case of the round has started.
    AllStarted,
}

/// Decides what to do with a token's cases.
pub trait Chooser {
    fn choose(&mut self, shelf: &ClaimRange, want: Demand) -> Result<Choice>;

    /// The shelf changed before its new arrangement could be put in place.
    fn lost_arranging(&mut self);
}

/// One worker's access to the tokens.
pub struct Claims {
    dir: PathBuf,
    layout: ListLayout,
    me: String,
    /// The token as this worker left it. Trying that name first saves a listing.
    last: Option<Token>,
    /// The last one used, and its file.
    arrangement: Option<(String, Rc<Arrangement>)>,
    seen_spent: HashSet<usize>,
    /// The lanes in which nothing fits. They get no second look unless the deadline moves.
    passed: HashSet<String>,
    refusal: Option<Stop>,
    names_made: u64,
    holding: bool,
    /// The cases on offer in the last listing, if that was made for the present claim.
    on_offer: u64,
}

impl Claims {
    pub fn new(dir: PathBuf, layout: ListLayout, me: String) -> Self {
        Self {
            dir,
            layout,
            me,
            last: None,
            arrangement: None,
            seen_spent: HashSet::new(),
            passed: HashSet::new(),
            refusal: None,
            names_made: 0,
            holding: false,
            on_offer: 0,
        }
    }

    pub fn claim(&mut self, want: Demand, chooser: &mut dyn Chooser) -> Result<Claim> {
        // Losing this often means that listings are stale, which only time cures.
        let (mut races_left, mut listed) = (24, Vec::new());
        self.on_offer = 0;
        while races_left > 0 {
            let token =
                match self.last.take().filter(|_| want.end == End::Near).or_else(|| listed.pop()) {
                    Some(token) => token,
                    None => match self.choose(want.end)? {
                        Ok(tokens) => {
                            listed = tokens;
                            continue;
                        }
                        Err(claim) => {
                            self.release()?;
                            return Ok(claim);
                        }
                    },
                };
            let Some(shelf) = self.shelf_of(&token)? else {
                races_left -= 1;
                continue;
            };
            let want = self.layout.fair_share(want, &shelf, token.is_returned(), self.on_offer);
            match chooser.choose(&shelf, want)? {
                Choice::Take(end, count) => {
                    self.hold()?;
                    if self.replace(&token, &shelf.without(end, count), token.order.clone())? {
                        return Ok(Claim::Won(shelf.places(end, count)));
                    }
                    races_left -= 1;
                }
                Choice::Arrange(arranged) => {
                    let order = self.store_arrangement(&arranged)?;
                    if !self.replace(&token, &arranged, order.clone())? {
                        self.discard(order);
                        chooser.lost_arranging();
                    }
                }
                Choice::Pass(refusal) => {
                    self.passed.insert(token.lane);
                    self.refusal = Some(refusal);
                }
            }
        }
        self.release()?;
        Ok(if self.all_started()? { Claim::AllStarted } else { Claim::Unsure })
    }

    /// Has the next claim look again at the lanes in which nothing fitted.
    pub fn reconsider(&mut self) {
        self.passed.clear();
    }

    pub fn hand_back(&mut self, places: Vec<u64>) -> Result<()> {
        self.last = None;
        let shelf = ClaimRange::holding(places);
        let (lane, order) = (self.new_name(), self.store_arrangement(&shelf)?);
        touch(
            &self
                .dir
                .join(Token { lane, places: shelf.positions, who: self.me.clone(), order }.name()),
        )
    }

    /// Says that this worker holds no unstarted case.
    pub fn release(&mut self) -> Result<()> {
        if std::mem::take(&mut self.holding) {
            let marker = self.marker();
            if_exists(files::remove(&marker)).with_context(|| cannot_write(&marker))?;
        }
        Ok(())
    }

    pub fn all_started(&mut self) -> Result<bool> {
        let (open, holders) = self.survey()?;
        Ok(self.has_seen_all_spent() && open.is_empty() && holders == 0)
    }

    /// A listing can miss a name that is changing, so absence proves nothing.
    fn has_seen_all_spent(&self) -> bool {
        self.seen_spent.len() == self.layout.ranges().count()
    }

    /// The unspent tokens, and the number of holders.
    fn survey(&mut self) -> Result<(Vec<Token>, usize)> {
        let (holders, names): (Vec<_>, Vec<_>) =
            names_in(&self.dir)?.into_iter().partition(|name| name.starts_with(HOLDER));
        let (spent, open): (Vec<_>, Vec<_>) = (names.iter())
            .filter_map(|name| Token::parse(name))
            .partition(|token| token.places.is_empty());
        self.seen_spent.extend(spent.iter().filter_map(|token| token.lane.parse::<usize>().ok()));
        Ok((open, holders.len()))
    }

    /// A few tokens of the first section that has any, to try from the last. Or else why there is none.
    fn choose(&mut self, end: End) -> Result<Result<Vec<Token>, Claim>> {
        let (mut open, holders) = self.survey()?;
        if open.is_empty() {
            // A holder may have handed cases back, and left, behind the listing's back.
            let could_be_over = self.has_seen_all_spent() && holders <= usize::from(self.holding);
            self.release()?;
            let is_over = could_be_over && self.all_started()?;
            return Ok(Err(if is_over { Claim::AllStarted } else { Claim::Unsure }));
        }
        self.on_offer = open.iter().map(|token| length(&token.places)).sum();
        open.retain(|token| !self.passed.contains(&token.lane));
        let first = open.iter().map(|token| self.layout.section_of(token)).min();
        open.retain(|token| Some(self.layout.section_of(token)) == first);
        fastrand::shuffle(&mut open);
        if end == End::Far {
            open.sort_by_key(|token| token.places.end);
        }
        open.drain(..open.len().saturating_sub(TRIES_PER_LISTING));
        let nothing = || self.refusal.clone().map_or(Claim::Unsure, Claim::NothingFits);
        Ok(if open.is_empty() { Err(nothing()) } else { Ok(open) })
    }

    /// `None` if its arrangement is gone, and so the token too.
    fn shelf_of(&mut self, token: &Token) -> Result<Option<ClaimRange>> {
        let positions = token.places.clone();
        let Some(order) = &token.order else { return Ok(Some(ClaimRange::of(positions))) };
        if self.arrangement.as_ref().is_none_or(|(known, _)| known != order) {
            // NFS has several ways to say that another node has just deleted a file.
            let stored = frames::read_one(&self.dir.join(order)).ok().flatten();
            self.arrangement = stored.map(|arrangement| (order.clone(), Rc::new(arrangement)));
        }
        Ok(self
            .arrangement
            .clone()
            .map(|(_, known)| ClaimRange { positions, arrangement: Some(known) }))
    }

    fn store_arrangement(&mut self, shelf: &ClaimRange) -> Result<Option<String>> {
        let Some(arrangement) = &shelf.arrangement else { return Ok(None) };
        let name = format!("order-{}", self.new_name());
        files::replace(&self.dir.join(&name), &frames::encode(&**arrangement)?)?;
        self.arrangement = Some((name.clone(), arrangement.clone()));
        Ok(Some(name))
    }

    /// Renames the token to stand for `shelf`, and says whether this worker won the race for it.
    fn replace(&mut self, old: &Token, shelf: &ClaimRange, order: Option<String>) -> Result<bool> {
        let order = order.filter(|_| !shelf.is_empty());
        let new = Token {
            lane: old.lane.clone(),
            places: shelf.positions.clone(),
            // Never the same twice, or a stale listing would let an earlier win pass for this one.
            who: self.new_name(),
            order,
        };
        let renamed = self.dir.join(new.name());
        let result = files::rename(&self.dir.join(old.name()), &renamed);
        // NFS can report failure for a rename that happened, so look for the new name.
        if result.is_err() && !fresh::exists(&renamed) {
            if_exists(result).with_context(|| cannot_write(&renamed))?;
            return Ok(false);
        }
        self.discard(old.order.clone().filter(|_| old.order != new.order));
        // Only the round's own tokens have to be seen spent.
        self.discard((shelf.is_empty() && new.is_returned()).then(|| new.name()));
        // Where others take from it too, its name will have changed by the next time.
        let is_ours = old.who == "new"
            || old.who.split('+').next() == new.who.split('+').next()
            || old.order != new.order;
        self.last = Some(new).filter(|_| is_ours && !shelf.is_empty());
        Ok(true)
    }

    /// A file that stays does no harm.
    fn discard(&self, name: Option<String>) {
        name.into_iter().for_each(|name| drop(files::remove(&self.dir.join(name))));
    }

    fn hold(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.holding, true) {
            touch(&self.marker())?;
        }
        Ok(())
    }

    /// It has no dot, which would end the name of a lane.
    fn new_name(&mut self) -> String {
        self.names_made += 1;
        format!("{}+{}", self.me.replace('.', "_"), self.names_made)
    }

    fn marker(&self) -> PathBuf {
        self.dir.join(format!("{HOLDER}{}", self.me))
    }
}

fn length(places: &Range<u64>) -> u64 {
    places.end - places.start
}

#[cfg(test)]
mod tests;
