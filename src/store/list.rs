//! Stores a round's cases in running order, so that a worker reads only those that it claims.
//! `prepare` writes the list, and [`super::claims`] shares out its places.
//! `format::list` defines its two files.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{cannot_write, if_exists};
use super::fresh;
pub use crate::format::list::Line;
use crate::problem::Problem;
use crate::schedule::ListEntry;

const OFFSET_SIZE: u64 = 8;

pub fn write<'a>(path: &Path, cases: impl Iterator<Item = Line<'a>>) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut lines = BufWriter::new(File::create(path)?);
        let mut index = BufWriter::new(File::create(path.with_extension("index"))?);
        let mut offset = 0u64;
        for case in cases {
            let line = case.written();
            index.write_all(&offset.to_le_bytes())?;
            lines.write_all(line.as_bytes())?;
            offset += line.len() as u64;
        }
        index.write_all(&offset.to_le_bytes())?;
        lines.into_inner()?.sync_data()?;
        index.into_inner()?.sync_data()
    };
    write().with_context(|| cannot_write(path))
}

impl<'a> From<&'a ListEntry> for Line<'a> {
    fn from(ListEntry { case, line, ran_for, past, .. }: &'a ListEntry) -> Self {
        Self { case: *case, ran_for: *ran_for, past: (*past).into(), text: line }
    }
}

pub struct List {
    path: PathBuf,
    lines: File,
    index: File,
    size: u64,
}

impl List {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> io::Result<_> {
            let (lines, index) = (fresh::open(path)?, fresh::open(&path.with_extension("index"))?);
            let (size, index_size) = (lines.metadata()?.len(), index.metadata()?.len());
            // The index of an empty list has one offset.
            let is_emptied = index_size == 0 || (index_size > OFFSET_SIZE && size == 0);
            Ok((!is_emptied).then(|| Self { path: path.into(), size, lines, index }))
        };
        let list = if_exists(open()).with_context(|| format!("cannot read {}", path.display()))?;
        let message = || format!("{} or its index is missing or empty", path.display());
        let help = "resubmit once no job is left: each round has a list of its own";
        Ok(list.flatten().ok_or_else(|| Problem::new(message(), help))?)
    }

    pub fn cases(&self) -> io::Result<u64> {
        let file = &self.index;
        Ok((file.metadata()?.len() / OFFSET_SIZE).saturating_sub(1))
    }

    /// Returns the entries at `places`, in that order, with one read for each run of neighbours.
    pub fn read(&self, places: &[u64]) -> Result<Vec<ListEntry>> {
        let mut cases = Vec::with_capacity(places.len());
        for run in places.chunk_by(|a, b| a + 1 == *b) {
            cases.extend(self.read_run(run[0]..run[0] + run.len() as u64)?);
        }
        Ok(cases)
    }

    pub fn read_run(&self, places: Range<u64>) -> Result<Vec<ListEntry>> {
        let read = || -> Result<_> {
            let (from, to) = (self.offset(places.start)?, self.offset(places.end)?);
            let mut bytes = vec![0; to.min(self.size).saturating_sub(from) as usize];
            self.lines.read_exact_at(&mut bytes, from)?;
            let cases: Option<Vec<_>> =
                str::from_utf8(&bytes)?.split_terminator('\n').map(parse_line).collect();
            let expected = (places.end - places.start) as usize;
            let whole = bytes.ends_with(b"\n") && !bytes.contains(&0);
            cases.filter(|cases| whole && cases.len() == expected).context("it is damaged")
        };
        read().with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn offset(&self, place: u64) -> io::Result<u64> {
        let mut bytes = [0; OFFSET_SIZE as usize];
        self.index.read_exact_at(&mut bytes, place * OFFSET_SIZE)?;
        Ok(u64::from_le_bytes(bytes))
    }
}

fn parse_line(line: &str) -> Option<ListEntry> {
    let Line { case, ran_for, past, text } = Line::parse(line)?;
    Some(ListEntry { ran_for, past: past.into(), ..ListEntry::new(case, text.into()) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::CaseId;

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("list");
        let cases =
            [ListEntry::new(CaseId(1), "a b".into()), ListEntry::new(CaseId(7), "é".into())];
        write(&path, cases.iter().map(Line::from)).unwrap();
        for file in [&path, &path.with_extension("index")] {
            let sound = std::fs::read(file).unwrap();
            crate::mangle::bytes(&sound, |bytes| {
                std::fs::remove_file(file).unwrap();
                std::fs::write(file, bytes).unwrap();
                List::open(&path)
                    .is_ok_and(|list| list.read(&[0, 1]).is_ok() & list.read(&[1, 0]).is_ok())
            });
            std::fs::write(file, sound).unwrap();
        }
    }
}
