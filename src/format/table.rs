//! A round's frozen `table`: a header, then `ID SINCE COMMAND` for each case.
//!
//! ```text
//! farm-table 1 cases=3 next_id=5 ids=counted inbox=2,1
//! 1 1 ../solve 0.1
//! 3 2w ../solve 0.3
//! 4 2p ../solve 0.35
//! ```
//!
//! After `SINCE`, `p` marks a pushed case and `w` a withdrawn one. `inbox` is the position up to
//! which the table includes the farm's messages. It is left out if that is the start.

use std::io::{self, Write};

use super::inbox::Position;
use crate::case::{CaseId, RoundNumber};

const MAGIC: &str = "farm-table";
/// The table has a version of its own.
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrozenCase<'a> {
    pub id: CaseId,
    /// Attempts from rounds before this one do not count.
    pub since: RoundNumber,
    pub command: &'a str,
    /// Whether it came by `farm push`, and is no line of the user's table.
    pub is_pushed: bool,
    pub is_withdrawn: bool,
}

/// What tells the cases apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ids {
    Counted,
    /// They came from the table's first column.
    Own,
    /// They are counted, but the first word of a command is the name of a task.
    Named,
}

impl Ids {
    fn word(self) -> &'static str {
        match self {
            Self::Counted => "counted",
            Self::Own => "own",
            Self::Named => "named",
        }
    }
}

pub struct Header {
    pub cases: usize,
    pub next_id: CaseId,
    pub ids: Ids,
    pub inbox: Position,
}

pub fn write<'a>(
    to: &mut impl Write,
    Header { cases: count, next_id, ids, inbox }: Header,
    mut cases: impl Iterator<Item = FrozenCase<'a>>,
) -> io::Result<()> {
    write!(to, "{MAGIC} {FORMAT} cases={count} next_id={next_id} ids={}", ids.word())?;
    match inbox {
        Position { messages: 0, .. } => writeln!(to)?,
        Position { messages, cases } => writeln!(to, " inbox={messages},{cases}")?,
    }
    cases.try_for_each(|FrozenCase { id, since, command, is_pushed, is_withdrawn }| {
        let flags = [["", "w"], ["p", "pw"]][usize::from(is_pushed)][usize::from(is_withdrawn)];
        writeln!(to, "{id} {since}{flags} {command}")
    })
}

/// The version that a table's header names.
pub fn format_of(text: &str) -> Option<u32> {
    text.strip_prefix(MAGIC)?.split_whitespace().next()?.parse().ok()
}

pub fn parse_header(line: &str) -> Option<Header> {
    let mut words = line.split(' ').skip(2);
    let mut field = |prefix| words.next()?.strip_prefix(prefix);
    let (count, next_id) = (field("cases=")?.parse().ok()?, field("next_id=")?.parse().ok()?);
    let word = field("ids=")?;
    let ids = [Ids::Counted, Ids::Own, Ids::Named].into_iter().find(|ids| ids.word() == word)?;
    let (messages, cases) = field("inbox=").unwrap_or("0,0").split_once(',')?;
    let inbox = Position { messages: messages.parse().ok()?, cases: cases.parse().ok()? };
    Some(Header { cases: count, next_id: CaseId(next_id), ids, inbox })
}

#[inline]
pub fn parse_case(line: &str) -> Option<FrozenCase<'_>> {
    let (id, rest) = line.split_once(' ')?;
    let (since, command) = rest.split_once(' ')?;
    let (since, is_withdrawn) = since.strip_suffix('w').map_or((since, false), |it| (it, true));
    let (since, is_pushed) = since.strip_suffix('p').map_or((since, false), |it| (it, true));
    let (id, since) = (CaseId(id.parse().ok()?), RoundNumber(since.parse().ok()?));
    Some(FrozenCase { id, since, command, is_pushed, is_withdrawn })
}
