//! The messages in `.farm/inbox/`, and the files that hold them. `store::inbox` explains their use.
//!
//! Message `n` arrives as `<n>/part`, and is later packed with its neighbours into `<first>-<end>`.
//! Both are **parts**, and have the same layout, in which numbers are little-endian and of 64 bits:
//!
//! 1. the index of the part's first case among all pushed cases, and its number of cases;
//! 2. the offset in the file of each case's command, and of the end of the last;
//! 3. the commands, each with a newline;
//! 4. one frame with the part's [`Message`]s, stored by position.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::case::{CaseId, RoundNumber};

pub const NUMBER_SIZE: u64 = 8;
/// How many numbers come before the offsets.
pub const HEAD_NUMBERS: u64 = 2;

/// A point in the inbox, given by how much lies before it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub messages: u64,
    pub cases: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub at: Position,
    /// A random number, by which the sender knows its own message.
    pub nonce: u64,
    /// Above every id that has been given out, up to and including this message.
    pub next_id: CaseId,
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Body {
    Push(Push),
    /// An attempt has made a push that an earlier attempt of its case had made already.
    Repeat(Key),
    Withdraw(IdRuns),
    /// The farm expects no more cases.
    Close,
    /// A round has given the ids below this one to the lines of its table.
    Reserve(CaseId),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub ids: IdRuns,
    /// The latest round at the time. No earlier attempt can belong to these cases.
    pub round: RoundNumber,
    pub key: Option<Key>,
    /// Whether the cases are new lines of the table, and so come and go with those lines.
    pub is_from_table: bool,
}

/// What tells a push that has been made before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Key {
    Named(String),
    /// A running case has pushed. `lines` is the [`digest`] of the case and of what it pushed, and
    /// `attempt` that of the name of its attempt.
    OfCase {
        lines: u64,
        attempt: u64,
    },
}

/// Ids in their order, as runs of consecutive ones.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct IdRuns(pub Vec<Range<u64>>);

impl IdRuns {
    pub fn len(&self) -> u64 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    pub fn get(&self, mut index: u64) -> Option<CaseId> {
        self.0.iter().find_map(|run| {
            let id = run.start + index;
            index = id.saturating_sub(run.end);
            run.contains(&id).then_some(CaseId(id))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = CaseId> {
        self.0.iter().cloned().flatten().map(CaseId)
    }
}

impl FromIterator<CaseId> for IdRuns {
    fn from_iter<I: IntoIterator<Item = CaseId>>(ids: I) -> Self {
        let mut runs = Vec::<Range<u64>>::new();
        for CaseId(id) in ids {
            match runs.last_mut() {
                Some(run) if run.end == id => run.end += 1,
                _ => runs.push(id..id + 1),
            }
        }
        Self(runs)
    }
}

impl Message {
    pub fn push(&self) -> Option<&Push> {
        if let Body::Push(push) = &self.body { Some(push) } else { None }
    }

    /// The position just after this message.
    pub fn end(&self) -> Position {
        let cases = self.at.cases + self.push().map_or(0, |push| push.ids.len());
        Position { messages: self.at.messages + 1, cases }
    }
}

/// The 64-bit FNV-1a hash of the lines, each with a newline. Keys are stored, so it never changes.
pub fn digest<'a>(lines: impl IntoIterator<Item = &'a str>) -> u64 {
    let bytes = lines.into_iter().flat_map(|line| line.bytes().chain([b'\n']));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
