//! Gives a worker META's manners: it calls `single_case.sh`, keeps `STATUSES/`, and puts the
//! cases' output into the job's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::single_case::SingleCase;
use super::{SINGLE_CASE, code_mentions, statuses};
use crate::case::{CaseId, Outcome};
use crate::store::files::{append_to, cannot_write};
use crate::store::journal::{Record, Started};
use crate::store::output::Stream;
use crate::time::Timestamp;
use crate::worker::{Assignment, Recorder, Setup};

/// What a worker is to do in META's manner.
pub struct Manners {
    /// The words that run `single_case.sh`, and the stem of the tables to give it, from the farm.
    pub single_case: Option<(Vec<String>, PathBuf)>,
    /// Names the status file to keep, if any.
    pub status_name: Option<String>,
    pub echoes_output: bool,
}

struct MetaRecorder {
    inner: Box<dyn Recorder>,
    single_case: Option<SingleCase>,
    /// Opened with its first line.
    status_file: Option<(PathBuf, Option<File>)>,
    echoes_output: bool,
}

pub fn wrap(setup: Setup, manners: Manners) -> Result<Setup> {
    let single_case = manners.single_case.map(|call| SingleCase::new(call, &setup));
    let dir = setup.dir.join(statuses::DIR);
    if manners.status_name.is_some()
        || code_mentions(&setup.dir.join(SINGLE_CASE), &[statuses::DIR])
    {
        fs::create_dir_all(&dir).with_context(|| cannot_write(&dir))?;
    }
    let recorder = MetaRecorder {
        inner: setup.recorder,
        single_case,
        status_file: manners.status_name.map(|name| (dir.join(statuses::file_name(&name)), None)),
        echoes_output: manners.echoes_output,
    };
    Ok(Setup { recorder: Box::new(recorder), ..setup })
}

impl Recorder for MetaRecorder {
    fn introduce(&mut self, assignment: &mut Assignment, slot: u32) -> Result<()> {
        self.single_case.as_mut().map_or(Ok(()), |script| script.call(assignment, slot))
    }

    fn judge(&mut self, start: &Started, exit: Outcome) -> Result<Outcome> {
        self.single_case.as_mut().map_or(Ok(exit), |script| script.judge(start, exit))
    }

    fn note(&mut self, record: &Record) -> Result<()> {
        self.inner.note(record)?;
        let Record::Ended(ended) = record else { return Ok(()) };
        let case = ended.start.case;
        let is_there = self.single_case.as_mut().is_some_and(|script| script.finish(case));
        if let Some((path, file)) = &mut self.status_file
            && let Some(status) = statuses::status_of(ended.outcome)
            && !is_there
        {
            let mut append = || {
                let open = file.take().map_or_else(|| append_to(path), Ok)?;
                file.insert(open).write_all(statuses::line((case, status)).as_bytes())
            };
            // The journal has it, and decides.
            if let Err(error) = append() {
                tracing::warn!("{}: {error}", cannot_write(path));
                self.status_file = None;
            }
        }
        Ok(())
    }

    fn capture(&mut self, case: CaseId, stream: Stream, bytes: &[u8]) -> Result<()> {
        // This is only a copy.
        _ = match stream {
            _ if !self.echoes_output => Ok(()),
            Stream::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Stderr => io::stderr().write_all(bytes),
        };
        self.inner.capture(case, stream, bytes)
    }

    fn note_times(&mut self, suspended: Duration, deadline: Option<Timestamp>) -> Result<()> {
        self.inner.note_times(suspended, deadline)
    }

    fn output_position(&self) -> u64 {
        self.inner.output_position()
    }

    fn sync_at(&self) -> Option<Timestamp> {
        self.inner.sync_at()
    }

    fn sync(&mut self) -> Result<()> {
        self.inner.sync()
    }
}
