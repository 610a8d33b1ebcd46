//! The records of a model's round. Each is a frame, and so is stored by position.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::case::CaseId;

/// A record in `growth`: something that the run has found out.
#[derive(Serialize, Deserialize)]
pub enum Growth {
    /// A new case with its line, which starts with its name.
    Case(CaseId, String),
    /// What a predicate answered.
    Answer(CaseId, bool),
}

/// A record in `inputs`: a file that the task was given, by its path from the farm directory.
pub type Input = (PathBuf, Fingerprint);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fingerprint {
    pub size: u64,
    pub modified: SystemTime,
    /// The CRC-32 of the content. It lets a file that was only copied or touched pass as the same.
    pub checksum: Option<u32>,
}
