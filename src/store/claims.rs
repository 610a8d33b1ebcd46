//! Shares a round's list between jobs by renaming tokens, with no lock.
//!
//! A token is an empty file named `<lane>.<start>-<end>.<who>`, which stands for those places in
//! the list. Of all who rename it to a shorter range, one wins and owns the difference.

use std::collections::HashSet;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{cannot_write, if_exists, names_in};
use crate::schedule::{End, Want};

/// Enough tokens that few workers contend for each, and few enough to list quickly.
const JOBS_PER_LANE: u64 = 16;
/// Marks a worker that holds unstarted cases, which it may yet hand back.
const HOLDER: &str = "holding.";

/// How a list is cut into tokens. The round's jobs all derive the same one.
#[derive(Clone)]
pub struct Lanes {
    /// Parts of the list, to be claimed one after the other.
    pub sections: Vec<Range<u64>>,
    pub jobs: u64,
}

impl Lanes {
    fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.sections.iter().flat_map(|section| {
            let width = length(section).div_ceil(self.jobs.div_ceil(JOBS_PER_LANE)).max(1);
            let starts = section.clone().step_by(width as usize);
            starts.map(move |start| start..section.end.min(start + width))
        })
    }

    fn section_of(&self, token: &Token) -> usize {
        self.sections.partition_point(|section| section.end <= token.places.start)
    }

    pub fn create_tokens(&self, dir: &Path) -> Result<()> {
        fs::create_dir(dir).with_context(|| cannot_write(dir))?;
        self.ranges().enumerate().try_for_each(|(lane, places)| {
            touch(&dir.join(Token { lane: lane.to_string(), places, who: "new".into() }.name()))
        })
    }
}

#[derive(Clone)]
struct Token {
    lane: String,
    places: Range<u64>,
    who: String,
}

impl Token {
    fn parse(name: &str) -> Option<Self> {
        let (lane, rest) = name.split_once('.')?;
        let (places, who) = rest.split_once('.')?;
        let (start, end) = places.split_once('-')?;
        let places = start.parse().ok()?..end.parse().ok()?;
        Some(Self { lane: lane.into(), places, who: who.into() })
    }

    fn name(&self) -> String {
        format!("{}.{}-{}.{}", self.lane, self.places.start, self.places.end, self.who)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    Won(Range<u64>),
    /// Nothing is on offer, but a token was not seen or another worker may hand cases back.
    Unsure,
    /// Every case of the round has started.
    AllStarted,
}

/// One worker's access to the tokens.
pub struct Claims {
    dir: PathBuf,
    lanes: Lanes,
    me: String,
    /// The token as this worker left it. Trying that name first saves a listing.
    last: Option<Token>,
    seen_spent: HashSet<usize>,
    handed_back: u64,
    holding: bool,
}

impl Claims {
    pub fn new(dir: PathBuf, lanes: Lanes, me: String) -> Self {
        let seen_spent = HashSet::new();
        Self { dir, lanes, me, last: None, seen_spent, handed_back: 0, holding: false }
    }

    pub fn claim(&mut self, want: Want) -> Result<Claim> {
        // Losing this often means that listings are stale, which only time cures.
        const MOST_RACES: usize = 16;
        for _ in 0..MOST_RACES {
            let remembered = self.last.take().filter(|_| want.end == End::Near);
            let token = match remembered {
                Some(token) => token,
                None => match self.choose(want.end)? {
                    Some(token) => token,
                    None => break,
                },
            };
            if let Some(places) = self.take_from(token, want)? {
                return Ok(Claim::Won(places));
            }
        }
        self.release()?;
        Ok(if self.all_started()? { Claim::AllStarted } else { Claim::Unsure })
    }

    pub fn hand_back(&mut self, places: Range<u64>) -> Result<()> {
        self.handed_back += 1;
        self.last = None;
        // A dot ends the lane's name.
        let lane = format!("{}+{}", self.me.replace('.', "_"), self.handed_back);
        touch(&self.dir.join(Token { lane, places, who: self.me.clone() }.name()))
    }

    /// Says that this worker holds no unstarted case.
    pub fn release(&mut self) -> Result<()> {
        if std::mem::take(&mut self.holding) {
            let marker = self.marker();
            if_exists(fs::remove_file(&marker)).with_context(|| cannot_write(&marker))?;
        }
        Ok(())
    }

    pub fn all_started(&mut self) -> Result<bool> {
        let (open, holders) = self.survey()?;
        // A listing can miss a name that is changing, so absence proves nothing.
        let all_seen = self.seen_spent.len() == self.lanes.ranges().count();
        Ok(all_seen && open.is_empty() && holders == 0)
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

    fn choose(&mut self, end: End) -> Result<Option<Token>> {
        let (mut open, _) = self.survey()?;
        let first = open.iter().map(|token| self.lanes.section_of(token)).min();
        open.retain(|token| Some(self.lanes.section_of(token)) == first);
        Ok(match end {
            End::Near => fastrand::choice(open),
            End::Far => open.into_iter().max_by_key(|token| token.places.end),
        })
    }

    fn take_from(&mut self, token: Token, want: Want) -> Result<Option<Range<u64>>> {
        // Batches shrink towards the end, so that the jobs finish together.
        let fair_share = length(&token.places) / (2 * self.lanes.jobs.min(JOBS_PER_LANE));
        let count = fair_share.clamp(want.at_least, want.at_most).min(length(&token.places));
        let Range { start, end } = token.places;
        let (won, places) = match want.end {
            End::Near => (start..start + count, start + count..end),
            End::Far => (end - count..end, start..end - count),
        };
        if !self.holding {
            touch(&self.marker())?;
            self.holding = true;
        }
        let rest = Token { lane: token.lane.clone(), places, who: self.me.clone() };
        let renamed = self.dir.join(rest.name());
        let result = fs::rename(self.dir.join(token.name()), &renamed);
        // NFS can report failure for a rename that happened, so look for the new name.
        if result.is_err() && !renamed.exists() {
            if_exists(result).with_context(|| cannot_write(&renamed))?;
            return Ok(None);
        }
        self.last = Some(rest).filter(|rest| !rest.places.is_empty());
        Ok(Some(won))
    }

    fn marker(&self) -> PathBuf {
        self.dir.join(format!("{HOLDER}{}", self.me))
    }
}

fn length(places: &Range<u64>) -> u64 {
    places.end - places.start
}

fn touch(path: &Path) -> Result<()> {
    File::create(path).map(drop).with_context(|| cannot_write(path))
}

#[cfg(test)]
mod tests;
