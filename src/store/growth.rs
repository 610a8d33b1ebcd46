//! What a model's run finds out as it goes: new cases, and the answers of predicates.
//!
//! The round's one job appends to it. It lies beside the frozen table, which it continues.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::files::{self, append_to, cannot_write, if_exists};
use super::{frames, fresh};
use crate::case::CaseId;

#[derive(Serialize, Deserialize)]
pub enum Growth {
    /// With its line, which starts with its name.
    Case(CaseId, String),
    Answer(CaseId, bool),
}

fn path_beside(table: &Path) -> PathBuf {
    table.with_file_name("growth")
}

/// Changes whenever the table grows.
pub fn size(table: &Path) -> u64 {
    fresh::stamp(&path_beside(table)).map_or(0, |file| file.size)
}

pub fn read(table: &Path, visit: impl FnMut(Growth)) -> Result<()> {
    let path = path_beside(table);
    let scan = || {
        if_exists(fresh::open(&path))?
            .map(|file| frames::scan(BufReader::new(file), visit))
            .transpose()
    };
    scan().map(drop).with_context(|| format!("cannot read {}", path.display()))
}

pub struct GrowthLog {
    path: PathBuf,
    file: File,
}

impl GrowthLog {
    pub fn open(table: &Path) -> Result<Self> {
        let path = path_beside(table);
        Ok(Self { file: append_to(&path).with_context(|| cannot_write(&path))?, path })
    }

    pub fn append(&mut self, records: &[Growth]) -> Result<()> {
        let frames = records.iter().map(frames::encode).collect::<Result<Vec<_>, _>>();
        frames
            .and_then(|frames| files::write(&mut self.file, &frames.concat()))
            .with_context(|| cannot_write(&self.path))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().with_context(|| cannot_write(&self.path))
    }
}
