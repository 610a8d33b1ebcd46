//! The table as a round saw it, with an id for every case.
//!
//! On disk it is a header, then `ID SINCE COMMAND` for each case:
//!
//! ```text
//! farm-table 1 cases=2 next_id=4 own_ids=false
//! 1 1 ../solve 0.1
//! 3 2 ../solve 0.3
//! ```

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};

use super::table::Table;
use crate::case::{CaseId, RoundNumber};
use crate::problem::Problem;

const MAGIC: &str = "farm-table";
const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrozenCase<'a> {
    pub id: CaseId,
    /// Attempts from rounds before this one do not count.
    pub since: RoundNumber,
    pub command: &'a str,
}

#[derive(Debug)]
pub struct Frozen {
    text: Arc<String>,
    entries: Vec<Entry>,
    /// Whether the ids came from the table's first column.
    own_ids: bool,
    /// Above every id that the farm has ever used.
    next_id: CaseId,
    /// Indices in the order of their ids, made when first needed.
    by_id: OnceLock<Vec<u32>>,
}

#[derive(Debug)]
struct Entry {
    id: CaseId,
    since: RoundNumber,
    command: Span,
}

/// Where a command lies in a table's text: half the size of a `&str`, and free of its lifetime.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// `part` must be a slice of `text`, which must be under 4 GiB.
    pub fn of(part: &str, text: &str) -> Self {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Self { start: start as u32, end: (start + part.len()) as u32 }
    }

    pub fn within(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }
}

impl Frozen {
    /// `identities` has the id and the `since` of each of the table's cases.
    pub(super) fn new(
        table: &Table,
        identities: impl Iterator<Item = (CaseId, RoundNumber)>,
        previous: Option<&Self>,
    ) -> Self {
        let (text, commands) = table.spans();
        let entries: Vec<_> = identities
            .zip(commands)
            .map(|((id, since), command)| Entry { id, since, command })
            .collect();
        let next_ids = entries.iter().map(|entry| CaseId(entry.id.0 + 1));
        let next_id = next_ids.fold(previous.map_or(CaseId(1), Self::next_id), CaseId::max);
        Self { text, entries, own_ids: table.own_ids().is_some(), next_id, by_id: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, index: usize) -> FrozenCase<'_> {
        let Entry { id, since, command } = self.entries[index];
        FrozenCase { id, since, command: command.within(&self.text) }
    }

    /// In the table's order.
    pub fn iter(&self) -> impl Iterator<Item = FrozenCase<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn index_of(&self, id: CaseId) -> Option<usize> {
        let if_unedited = id.0.wrapping_sub(1) as usize;
        if self.entries.get(if_unedited).is_some_and(|entry| entry.id == id) {
            return Some(if_unedited);
        }
        let id_at = |&index: &u32| self.entries[index as usize].id;
        let by_id = self.by_id.get_or_init(|| {
            let mut indices: Vec<_> = (0..self.len() as u32).collect();
            indices.sort_by_key(id_at);
            indices
        });
        by_id.binary_search_by_key(&id, id_at).ok().map(|at| by_id[at] as usize)
    }

    pub(super) fn has_own_ids(&self) -> bool {
        self.own_ids
    }

    pub(super) fn next_id(&self) -> CaseId {
        self.next_id
    }

    /// Discounts these cases' attempts from before `round`, so that they run again.
    pub fn forget_results(&mut self, ids: &[CaseId], round: RoundNumber) {
        for &id in ids {
            if let Some(index) = self.index_of(id) {
                self.entries[index].since = round;
            }
        }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
            let (cases, next_id, own_ids) = (self.len(), self.next_id, self.own_ids);
            writeln!(file, "{MAGIC} {FORMAT} cases={cases} next_id={next_id} own_ids={own_ids}")?;
            for FrozenCase { id, since, command } in self.iter() {
                writeln!(file, "{id} {since} {command}")?;
            }
            file.into_inner()?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
        let damaged = || {
            Problem::new(
                format!("{name} is cut short or damaged"),
                "restore it from a backup, or start the farm afresh with `farm clean`",
            )
        };
        let text = String::from_utf8(bytes).map_err(|_| damaged())?;
        let format = format_of(&text).ok_or_else(damaged)?;
        if format != FORMAT {
            bail!(Problem::new(
                format!("{name} has format {format}, and this farm reads format {FORMAT}"),
                "use the version of farm that wrote it, or a newer one",
            ));
        }
        Ok(Self::parse(text).ok_or_else(damaged)?)
    }

    fn parse(text: String) -> Option<Self> {
        // A crash can leave a file cut short, or with blocks of zeros in it.
        if !text.ends_with('\n') || text.contains('\0') || u32::try_from(text.len()).is_err() {
            return None;
        }
        let mut lines = text.split_terminator('\n');
        let mut header = lines.next()?.split(' ').skip(2);
        let cases: usize = field(header.next()?, "cases=")?;
        let next_id = CaseId(field(header.next()?, "next_id=")?);
        let own_ids = field(header.next()?, "own_ids=")?;

        let mut entries = Vec::new();
        for line in lines {
            let (id, rest) = line.split_once(' ')?;
            let (since, command) = rest.split_once(' ')?;
            entries.push(Entry {
                id: CaseId(id.parse().ok()?),
                since: RoundNumber(since.parse().ok()?),
                command: Span::of(command, &text),
            });
        }
        let is_whole = entries.len() == cases;
        let text = Arc::new(text);
        is_whole.then(|| Self { text, entries, own_ids, next_id, by_id: OnceLock::new() })
    }
}

fn format_of(text: &str) -> Option<u32> {
    text.strip_prefix(MAGIC)?.split_whitespace().next()?.parse().ok()
}

fn field<T: FromStr>(word: &str, prefix: &str) -> Option<T> {
    word.strip_prefix(prefix)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;
    use crate::farm::edits::freeze;

    fn example() -> Frozen {
        let table = Table::parse("7 echo é\n2 a\tb  c\n3 true".into(), Some(true), None).unwrap();
        freeze(&table, None, RoundNumber::FIRST).0
    }

    #[test]
    fn ids_are_found_in_any_order() {
        let found = [7, 2, 3, 1, 0, u64::MAX].map(|id| example().index_of(CaseId(id)));
        assert_eq!(found, [Some(0), Some(1), Some(2), None, None, None]);
    }

    #[test]
    fn what_is_written_is_read_back() {
        let file = NamedTempFile::new().unwrap();
        let mut frozen = example();
        frozen.forget_results(&[CaseId(2)], RoundNumber(4));
        frozen.write(file.path()).unwrap();
        let read = Frozen::read(file.path()).unwrap();
        assert!(read.iter().eq(frozen.iter()));
        assert_eq!(read.iter().map(|case| case.since.0).collect::<Vec<_>>(), [1, 4, 1]);
        assert_eq!((read.next_id(), read.has_own_ids()), (CaseId(8), true));
    }

    #[test]
    fn a_cut_or_a_zero_anywhere_is_noticed() {
        let file = NamedTempFile::new().unwrap();
        example().write(file.path()).unwrap();
        let whole = fs::read(&file).unwrap();
        for at in 0..whole.len() {
            for damaged in [&whole[..at], &[&whole[..at], &[0], &whole[at + 1..]].concat()] {
                fs::write(&file, damaged).unwrap();
                assert!(Frozen::read(file.path()).unwrap_err().to_string().contains("damaged"));
            }
        }
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, "farm-table 2 whatever\n").unwrap();
        assert!(Frozen::read(file.path()).unwrap_err().to_string().contains("has format 2"));
    }
}
