//! One attempt in full, read back from its worker's files.

use std::io::Write;

use anyhow::Result;

use super::ledger::{Ledger, WorkerLog};
use crate::store::journal::{Ended, Record, Started};
use crate::store::output::{self, Stream};

pub struct Attempt<'a> {
    pub worker: &'a WorkerLog,
    pub start: Started,
    pub ended: Option<Ended>,
}

impl<'a> Attempt<'a> {
    /// The attempt that decides the state of the case at `index`.
    pub fn deciding(ledger: &'a Ledger, index: usize) -> Result<Option<Self>> {
        let Some((worker, started)) = ledger.deciding_attempt(index) else { return Ok(None) };
        let (case, mut found) = (ledger.table.get(index).id, None);
        worker.read_again(|record| {
            let (start, ended) = match record {
                Record::Started(start) => (start, None),
                Record::Ended(ended) => (ended.start, Some(ended)),
                _ => return,
            };
            if (start.case, start.at) == (case, started) {
                found = Some(Self { worker, start, ended });
            }
        })?;
        Ok(found)
    }

    pub fn copy_output(&self, stream: Stream, to: &mut impl Write) -> Result<()> {
        let end = self.ended.as_ref().map_or(u64::MAX, |ended| ended.output_to);
        let path = self.worker.files.output(self.worker.name);
        output::copy(&path, self.start.output_from..end, (self.start.case, stream), to)
    }
}
