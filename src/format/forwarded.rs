//! A workflow's undo log, `.farm/forwarded`: a frame for each [`Entry`], stored by position.
//! `store::forward` explains its use.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Appending(Undo),
    Whole { key: String },
    Undone,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Undo {
    /// The length of each regular file before the append. Paths start at the base folder where the
    /// log lies in that too, so that a copy of both never undoes anything in the original.
    pub lengths: Vec<(PathBuf, u64)>,
    /// What the append adds to all of them together.
    pub bytes: u64,
}
