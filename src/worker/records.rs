//! Keeps a worker's journal and output file, and gets them to disk on a timer.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Assignment;
use crate::case::{CaseId, Outcome};
use crate::store::fresh;
use crate::store::journal::{Journal, Opened, Record, Started};
use crate::store::output::{Output, Stream};
use crate::time::Timestamp;

/// A crash of the node can cost this much finished work. A sync per record would cap the rate
/// near a hundred cases a second.
const SYNC_INTERVAL: Duration = Duration::from_secs(5);
/// How long the end of an attempt may stay hidden from other nodes, where `farm events` waits for it.
const PUBLISH_DELAY: Duration = Duration::from_millis(500);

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
    /// Whether other nodes see each write at once, so that nothing needs publishing.
    is_coherent: bool,
    /// Set while other nodes may not see the latest end.
    publish_at: Option<Timestamp>,
}

impl JournalRecorder {
    pub fn create(journal: &Path, output: &Path, opened: Opened) -> Result<Self> {
        let is_coherent = fresh::is_coherent(journal);
        let journal = Journal::create(journal.into())?;
        let output = Output::create(output.into())?;
        let mut records = Self {
            journal,
            output,
            opened: opened.clone(),
            sync_at: None,
            is_coherent,
            publish_at: None,
        };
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
        match record {
            Record::Ended(_) if !self.is_coherent => {
                self.publish_at.get_or_insert_with(|| Timestamp::now() + PUBLISH_DELAY);
            }
            // The sync that follows must be a full one.
            Record::Closed(..) => self.publish_at = None,
            _ => {}
        }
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
        self.sync_at.into_iter().chain(self.publish_at).min()
    }

    /// Syncs both files, or only publishes them if no more than that is due. The output goes first,
    /// since the journal points into it.
    fn sync(&mut self) -> Result<()> {
        if self.publish_at.take().is_some() && self.sync_at > Some(Timestamp::now()) {
            self.output.publish();
            self.journal.publish();
            return Ok(());
        }
        self.sync_at = None;
        self.output.sync()?;
        self.journal.sync()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::Stop;

    #[test]
    fn an_end_is_published_early_only_where_needed_and_never_in_place_of_a_sync() {
        for is_coherent in [true, false] {
            let dir = tempfile::tempdir().unwrap();
            let [journal, output] = ["journal", "output"].map(|name| dir.path().join(name));
            let records = JournalRecorder::create(&journal, &output, Opened::default()).unwrap();
            let mut records = JournalRecorder { is_coherent, ..records };
            let at = Timestamp::now();
            let ended = Record::Ended(crate::store::journal::Ended {
                start: Started { case: CaseId(1), at, slot: 0, cpus: 1, output_from: 0 },
                at,
                outcome: Outcome::Succeeded,
                cpu_micros: 0,
                peak_memory_kib: 0,
                output_to: 0,
                stderr_tail: String::new(),
            });
            let full_sync_at = Some(at + Duration::from_secs(3600));
            records.sync_at = full_sync_at;

            records.note(&ended).unwrap();
            assert_eq!(records.sync_at() == full_sync_at, is_coherent);
            if !is_coherent {
                records.sync().unwrap();
                assert_eq!(records.sync_at(), full_sync_at);
            }

            records.note(&ended).unwrap();
            records.note(&Record::Closed(at, Stop::NoCaseLeft)).unwrap();
            records.sync().unwrap();
            assert_eq!(records.sync_at(), None);
        }
    }
}
