//! A round's frozen `table`: a header, then `ID SINCE COMMAND` for each case.
//!
//! ```text
//! farm-table 1 cases=2 next_id=4 ids=counted
//! 1 1 ../solve 0.1
//! 3 2 ../solve 0.3
//! ```

use std::io::{self, Write};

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

/// The number of cases, the next free id, and the kind of ids.
pub type Header = (usize, CaseId, Ids);

pub fn write<'a>(
    to: &mut impl Write,
    (count, next_id, ids): Header,
    mut cases: impl Iterator<Item = FrozenCase<'a>>,
) -> io::Result<()> {
    writeln!(to, "{MAGIC} {FORMAT} cases={count} next_id={next_id} ids={}", ids.word())?;
    cases.try_for_each(|FrozenCase { id, since, command }| writeln!(to, "{id} {since} {command}"))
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
    Some((count, CaseId(next_id), ids))
}

#[inline]
pub fn parse_case(line: &str) -> Option<FrozenCase<'_>> {
    let (id, rest) = line.split_once(' ')?;
    let (since, command) = rest.split_once(' ')?;
    let (id, since) = (CaseId(id.parse().ok()?), RoundNumber(since.parse().ok()?));
    Some(FrozenCase { id, since, command })
}
