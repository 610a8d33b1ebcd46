//! A worker's append-only record of its attempts.
//!
//! Records are stored by position, so fields never change and new variants go last.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::files::{self, cannot_write};
pub use super::frames::Scan;
use super::{frames, fresh};
use crate::case::{CaseId, Outcome, Stop};
use crate::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Opened(Opened),
    Started(Started),
    Ended(Ended),
    /// The worker is ending its cases, so a start without an end was not the worker's death.
    Halting(Timestamp, Stop),
    Closed(Timestamp, Stop),
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    pub format: u32,
    pub at: Timestamp,
    pub host: String,
    /// Slurm's id of the job, if there is one.
    pub job: Option<u64>,
    pub slots: u32,
    pub cpus: u32,
    /// When the worker will end whatever is running.
    pub deadline: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub case: CaseId,
    pub at: Timestamp,
    pub slot: u32,
    /// Those that it keeps from other cases, whether or not it uses them.
    pub cpus: u32,
    /// The attempt's chunks lie from here on in the worker's output file.
    pub output_from: u64,
}

/// Repeats the start, so that it counts even where that record is damaged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub start: Started,
    pub at: Timestamp,
    pub outcome: Outcome,
    pub cpu_micros: u64,
    pub peak_memory_kib: u64,
    pub output_to: u64,
    /// Kept for failures only, so that grouping them reads no output file.
    pub stderr_tail: String,
}

impl Ended {
    pub fn runtime(&self) -> Duration {
        self.at - self.start.at
    }
}

pub struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    pub fn create(path: PathBuf) -> Result<Self> {
        let file = File::create_new(&path).with_context(|| cannot_write(&path))?;
        Ok(Self { path, file })
    }

    /// Unbuffered, so that a killed worker loses nothing.
    pub fn append(&mut self, record: &Record) -> Result<()> {
        // A look at each sync would cost a shared file system more than such a rare loss is worth.
        if matches!(record, Record::Closed(..)) && self.is_deleted() {
            _ = self.write_anew();
        }
        frames::encode(record)
            .and_then(|frame| files::write(&mut self.file, &frame))
            .with_context(|| cannot_write(&self.path))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().with_context(|| cannot_write(&self.path))
    }

    fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.nlink() == 0)
    }

    fn write_anew(&mut self) -> io::Result<()> {
        let mut anew = File::create_new(&self.path)?;
        self.file.rewind()?;
        let copied = io::copy(&mut self.file, &mut anew);
        self.file = anew;
        copied.map(drop)
    }
}

/// Whether the worker has written its last record. Only the end of the file is read.
pub fn is_closed(path: &Path) -> bool {
    const TAIL: u64 = 1 << 14;
    let from = fresh::stamp(path).map_or(0, |file| file.size.saturating_sub(TAIL));
    let mut is_closed = false;
    _ = read(path, from, |record| is_closed |= matches!(record, Record::Closed(..)));
    is_closed
}

/// Visits the intact records from byte `from` on.
pub fn read(path: &Path, from: u64, visit: impl FnMut(Record)) -> Result<Scan> {
    let scan = || {
        let mut file = fresh::open(path)?;
        file.seek(SeekFrom::Start(from))?;
        frames::scan(BufReader::with_capacity(1 << 16, file), visit)
    };
    scan().with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        let record =
            Record::Opened(Opened { host: "n1".into(), job: Some(7), ..Opened::default() });
        let sample = frames::encode(&record).unwrap().repeat(2);
        crate::mangle::bytes(&sample, |bytes| {
            let scan = frames::scan(bytes, |read: Record| assert_eq!(read, record)).unwrap();
            !scan.damaged && !scan.torn_tail
        });
        // Damage that the checksum does not catch.
        crate::mangle::bytes(&postcard::to_stdvec(&record).unwrap(), |bytes| {
            postcard::from_bytes::<Record>(bytes).is_ok()
        });
    }
}
