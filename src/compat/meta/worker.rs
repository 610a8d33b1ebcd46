//! Gives a worker what META's scripts expect of it: it sets their variables, calls `single_case.sh`,
//! keeps `STATUSES/`, and copies the cases' output into the job's.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::single_case::SingleCase;
use super::{SINGLE_CASE, code_mentions, statuses};
use crate::case::{CaseId, Outcome};
use crate::config::Conventions;
use crate::store::files::{append_to, cannot_write};
use crate::store::journal::{Record, Started};
use crate::store::output::Stream;
use crate::time::Timestamp;
use crate::worker::{Assignment, Environment, Recorder, Setup};

/// Says which worker this is, for the names that META's scripts make of it.
pub struct Identity {
    /// `<array>_<task>`, or a name of that kind for a local run.
    pub job: String,
    /// `None` in a local run.
    pub rank: Option<u32>,
    /// Whether the job has other workers.
    pub has_peers: bool,
}

struct MetaRecorder {
    inner: Box<dyn Recorder>,
    single_case: Option<SingleCase>,
    /// Opened with its first line.
    status_file: Option<(PathBuf, Option<File>)>,
    echoes_output: bool,
}

/// Sets what `node_setup` and the cases all see. `cases` is the size of the table.
pub fn set_variables(environment: &mut Environment, conventions: &Conventions, cases: u64) {
    if conventions.case_script.is_some() {
        environment.set("N_cases", cases.to_string());
    }
}

/// `call` has the words that run the case script, and the stem of the tables to give it.
pub fn adapt(
    mut setup: Setup,
    conventions: &Conventions,
    Identity { job, rank, has_peers }: Identity,
    call: (Vec<String>, PathBuf),
) -> Result<Setup> {
    let (has_script, is_alone) =
        (conventions.case_script.is_some(), !has_peers && setup.host.slots == 1);
    for (number, slot) in setup.slots.iter_mut().enumerate() {
        let name = match rank {
            Some(_) if is_alone && number == 0 => job.clone(),
            Some(rank) => format!("{job}_{rank}_{number}"),
            None => format!("{job}_{number}"),
        };
        slot.push(("METAJOB_ID".into(), name));
        if has_script && rank.is_none() {
            // The script makes its own METAJOB_ID of these.
            slot.push(("SLURM_ARRAY_JOB_ID".into(), job.clone()));
            slot.push(("SLURM_ARRAY_TASK_ID".into(), number.to_string()));
        }
    }
    let (repeats, dir) = (conventions.repeats_results, setup.dir.join(statuses::DIR));
    if !repeats && !has_script {
        return Ok(setup);
    }
    let single_case = has_script.then(|| SingleCase::new(call, &setup));
    if repeats || code_mentions(&setup.dir.join(SINGLE_CASE), &[statuses::DIR]) {
        fs::create_dir_all(&dir).with_context(|| cannot_write(&dir))?;
    }
    // Nodes must not append to one file.
    let name = rank.filter(|rank| *rank > 0).map_or(job.clone(), |rank| format!("{job}_{rank}"));
    let recorder = MetaRecorder {
        inner: setup.recorder,
        single_case,
        status_file: repeats.then(|| (dir.join(statuses::file_name(&name)), None)),
        echoes_output: repeats && rank.is_some(),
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
