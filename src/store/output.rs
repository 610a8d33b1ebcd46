//! Writes and reads a worker's one file of captured output. `format::output` defines its chunks.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{self, cannot_write};
use super::fresh;
use crate::case::CaseId;
pub use crate::format::output::Stream;
use crate::format::output::{MAX_LINE, chunk, split_line, tag};

pub struct Output {
    path: PathBuf,
    file: File,
    length: u64,
    synced: u64,
}

impl Output {
    pub fn create(path: PathBuf) -> Result<Self> {
        let file = File::create(&path).with_context(|| cannot_write(&path))?;
        Ok(Self { path, file, length: 0, synced: 0 })
    }

    pub fn position(&self) -> u64 {
        self.length
    }

    pub fn append(&mut self, case: CaseId, stream: Stream, bytes: &[u8]) -> Result<()> {
        let chunk = chunk(case, stream, bytes);
        self.file.write_all(&chunk).with_context(|| cannot_write(&self.path))?;
        self.length += chunk.len() as u64;
        Ok(())
    }

    pub fn publish(&self) {
        files::publish(&self.file);
    }

    pub fn sync(&mut self) -> Result<()> {
        if self.synced < self.length {
            self.file.sync_data().with_context(|| cannot_write(&self.path))?;
            self.synced = self.length;
        }
        Ok(())
    }
}

/// Copies some streams of a case from a stretch of the file to `to`, and returns the position to go
/// on from. Stops early at a damaged tag, or at a chunk that is still being written.
pub fn copy(
    path: &Path,
    stretch: Range<u64>,
    (case, streams): (CaseId, &[Stream]),
    to: &mut impl Write,
) -> Result<u64> {
    let file = fresh::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (size, mut input) = (file.metadata()?.len(), BufReader::new(file));
    let mut position = input.seek(SeekFrom::Start(stretch.start))?;
    let wanted = Vec::from_iter(streams.iter().map(|stream| tag(case, *stream)));
    let mut line = Vec::new();
    while position < stretch.end {
        line.clear();
        input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)?;
        let Some((tag, length)) = split_line(&line) else { break };
        let mut skipped = u64::from(length) + 1;
        let next = position + line.len() as u64 + skipped;
        if next > size {
            break;
        }
        if wanted.iter().any(|wanted| wanted == tag) {
            skipped -= io::copy(&mut input.by_ref().take(length.into()), to)?;
        }
        input.seek_relative(skipped as i64)?;
        position = next;
    }
    Ok(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_comes_back_byte_for_byte_even_if_it_looks_like_a_tag() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("output");
        let mut output = Output::create(path.clone()).unwrap();
        output.append(CaseId(1), Stream::Stdout, b"\xff\0no newline").unwrap();
        output.append(CaseId(2), Stream::Stdout, b"== case 1 stdout 3\nabc\n").unwrap();
        output.append(CaseId(1), Stream::Stderr, b"other stream").unwrap();
        output.append(CaseId(1), Stream::Stdout, b"!\n").unwrap();

        let mut copied = Vec::new();
        copy(&path, 0..u64::MAX, (CaseId(1), &[Stream::Stdout]), &mut copied).unwrap();
        assert_eq!(copied, b"\xff\0no newline!\n");
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        let sample = b"== case 2 stdout 1\na\n== case 1 stdout 2\nbc\n";
        crate::mangle::file("output", sample, |path| {
            copy(path, 0..u64::MAX, (CaseId(1), &[Stream::Stdout]), &mut Vec::new()).is_ok()
        });
    }
}
