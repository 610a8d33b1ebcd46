//! Keeps a worker's journal and output file, and gets them to disk on a timer.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Assignment;
use crate::case::{CaseId, Outcome};
use crate::store::journal::{Journal, Opened, Record, Started};
use crate::store::output::{Output, Stream};
use crate::time::Timestamp;

/// A crash of the node can cost this much finished work. A sync per record would cap the rate
/// near a hundred cases a second.
const SYNC_INTERVAL: Duration = Duration::from_secs(5);

/// Where a worker's attempts and their output go.
pub trait Recorder {
    /// Called just before an attempt's [`Record::Started`]. It may change how the case is started.
    fn introduce(&mut self, _assignment: &mut Assignment, _slot: u32) -> Result<()> {
        Ok(())
    }

    /// Returns an attempt's outcome, given how its process exited.
    fn judge(&mut self, _start: &Started, exit: Outcome) -> Result<Outcome> {
        Ok(exit)
    }

    fn note(&mut self, record: &Record) -> Result<()>;

    fn capture(&mut self, case: CaseId, stream: Stream, bytes: &[u8]) -> Result<()>;

    /// Records a new deadline, and for how long the worker has been suspended in all.
    fn note_times(&mut self, _suspended: Duration, _deadline: Option<Timestamp>) -> Result<()> {
        Ok(())
    }

    fn output_position(&self) -> u64 {
        0
    }

    /// When `sync` is due.
    fn sync_at(&self) -> Option<Timestamp> {
        None
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Records into a farm's journal and output file.
pub struct JournalRecorder {
    journal: Journal,
    output: Output,
    opened: Opened,
    /// Unset while all is on disk, so that an idle worker sleeps.
    sync_at: Option<Timestamp>,
}

impl JournalRecorder {
    pub fn create(journal: &Path, output: &Path, opened: Opened) -> Result<Self> {
        let journal = Journal::create(journal.into())?;
        let output = Output::create(output.into())?;
        let mut records = Self { journal, output, opened: opened.clone(), sync_at: None };
        records.note(&Record::Opened(opened))?;
        Ok(records)
    }

    fn touch(&mut self) {
        self.sync_at.get_or_insert_with(|| Timestamp::now() + SYNC_INTERVAL);
    }
}

impl Recorder for JournalRecorder {
    fn note(&mut self, record: &Record) -> Result<()> {
        self.touch();
        self.journal.append(record)
    }

    fn capture(&mut self, case: CaseId, stream: Stream, bytes: &[u8]) -> Result<()> {
        self.touch();
        self.output.append(case, stream, bytes)
    }

    /// Writes another `Opened`, with the new deadline and a start that is later by `suspended`.
    fn note_times(&mut self, suspended: Duration, deadline: Option<Timestamp>) -> Result<()> {
        let at = self.opened.at + suspended;
        self.note(&Record::Opened(Opened { at, deadline, ..self.opened.clone() }))
    }

    fn output_position(&self) -> u64 {
        self.output.position()
    }

    fn sync_at(&self) -> Option<Timestamp> {
        self.sync_at
    }

    fn sync(&mut self) -> Result<()> {
        self.sync_at = None;
        // Output first, since the journal points into it.
        self.output.sync()?;
        self.journal.sync()
    }
}
