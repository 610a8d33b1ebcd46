//! A round's cases in running order, and the tokens in `claims/` by which jobs share them.
//!
//! `list` has a line per case: its id, the milliseconds of its longest interrupted attempt, and its
//! command. `list.index` has the offset of each line and of the end, as little-endian 64-bit numbers.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::case::CaseId;

pub fn line(case: CaseId, ran_for: Duration, command: &str) -> String {
    format!("{case} {} {command}\n", ran_for.as_millis())
}

/// Reads a line without its newline.
pub fn parse_line(line: &str) -> Option<(CaseId, Duration, &str)> {
    let mut fields = line.splitn(3, ' ');
    let mut number = || fields.next()?.parse().ok();
    Some((CaseId(number()?), Duration::from_millis(number()?), fields.next()?))
}

/// Starts the name of a file that marks a worker with unstarted cases, which it may yet hand back.
pub const HOLDER: &str = "holding.";

/// Starts the name of the one file `pushed.<count>.<who>`, which says for how many of the farm's
/// pushed cases the round has had tokens.
const PUSHED: &str = "pushed.";

pub fn pushed_name(count: u64, who: &str) -> String {
    format!("{PUSHED}{count}.{who}")
}

pub fn parse_pushed(name: &str) -> Option<u64> {
    name.strip_prefix(PUSHED)?.split_once('.')?.0.parse().ok()
}

/// An empty file named `<id>.<start>-<end>.<who>[@<order>]`, which offers those places in the list.
#[derive(Default)]
pub struct Token {
    /// Stays the same through every rename. The tokens with which a round starts have numbers.
    pub id: String,
    pub places: Range<u64>,
    pub who: String,
    /// The file with its [`Arrangement`].
    pub order: Option<String>,
}

impl Token {
    pub fn parse(name: &str) -> Option<Self> {
        let (name, order) =
            name.split_once('@').map_or((name, None), |(n, order)| (n, Some(order.into())));
        let (id, rest) = name.split_once('.')?;
        let (places, who) = rest.split_once('.')?;
        let (start, end) = places.split_once('-')?;
        let places = start.parse().ok()?..end.parse().ok()?;
        Some(Self { id: id.into(), places, who: who.into(), order })
    }

    /// Whether a worker made it, of cases that it handed back.
    pub fn is_returned(&self) -> bool {
        self.id.parse::<usize>().is_err()
    }

    pub fn name(&self) -> String {
        let order = self.order.as_ref().map(|file| format!("@{file}")).unwrap_or_default();
        format!("{}.{}-{}.{}{order}", self.id, self.places.start, self.places.end, self.who)
    }
}

/// The order of a token's places: one frame, stored by position. `schedule::range` explains it.
#[derive(Serialize, Deserialize)]
pub struct Arrangement {
    pub positions: Range<u64>,
    pub near: Vec<u64>,
    pub far: Vec<u64>,
    pub based_on: u64,
}
