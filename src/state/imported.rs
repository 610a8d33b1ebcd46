//! The results that another manager had when farm took its directory over.

use anyhow::Result;

use super::{Farm, RoundFiles};
use crate::case::CaseId;
use crate::compat::meta::{self, statuses};
use crate::store::files;
use crate::store::journal::{Ended, Record, Started};
use crate::time::Timestamp;

/// A case with the exit code of its last attempt.
pub type Imported = (CaseId, i32);

/// Reads the other manager's own files until there is a round, which has a copy of what they said.
pub fn read(farm: &Farm) -> Result<Vec<Imported>> {
    match farm.round_numbers()?.first() {
        Some(first) => statuses::read(&farm.files_of(*first).imported()),
        None => meta::results(&farm.dir),
    }
}

pub fn store(results: impl Iterator<Item = Imported>, files: &RoundFiles) -> Result<()> {
    files::replace(&files.imported(), String::from_iter(results.map(statuses::line)).as_bytes())
}

/// The record of an attempt of which nothing else is known.
pub fn as_record(&(case, status): &Imported) -> Record {
    let at = Timestamp::default();
    Record::Ended(Ended {
        start: Started { case, at, slot: 0, cpus: 0, output_from: 0 },
        at,
        outcome: statuses::outcome_of(status),
        cpu_micros: 0,
        peak_memory_kib: 0,
        output_to: 0,
        stderr_tail: String::new(),
    })
}
