//! Keeps a worker's journal and output file, and gets them to disk on a timer.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::case::CaseId;
use crate::store::journal::{Journal, Opened, Record};
use crate::store::output::{Output, Stream};
use crate::time::Timestamp;

/// A crash of the node can cost this much finished work. A sync per record would cap the rate
/// near a hundred cases a second.
const SYNC_INTERVAL: Duration = Duration::from_secs(5);

pub struct Records {
    journal: Journal,
    output: Output,
    /// Unset while all is on disk, so that an idle worker sleeps.
    pub sync_at: Option<Timestamp>,
}

impl Records {
    pub fn create(journal: &Path, output: &Path, opened: Opened) -> Result<Self> {
        let journal = Journal::create(journal.into())?;
        let mut records = Self { journal, output: Output::create(output.into())?, sync_at: None };
        records.note(&Record::Opened(opened))?;
        Ok(records)
    }

    pub fn note(&mut self, record: &Record) -> Result<()> {
        self.touch();
        self.journal.append(record)
    }

    pub fn capture(&mut self, case: CaseId, stream: Stream, bytes: &[u8]) -> Result<()> {
        self.touch();
        self.output.append(case, stream, bytes)
    }

    pub fn output_position(&self) -> u64 {
        self.output.position()
    }

    pub fn sync(&mut self) -> Result<()> {
        self.sync_at = None;
        // Output first, since the journal points into it.
        self.output.sync()?;
        self.journal.sync()
    }

    fn touch(&mut self) {
        self.sync_at.get_or_insert_with(|| Timestamp::now() + SYNC_INTERVAL);
    }
}
