//! Reads files of framed records. `format::frames` defines the frames.

use std::io::{self, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::files::if_exists;
use super::fresh;
use crate::format::frames::decode_one;
pub use crate::format::frames::{Scan, encode, encode_all, scan, scan_stepwise};

/// Reads a file that holds a single record. Returns `None` if it is missing or damaged.
pub fn read_one<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    Ok(decode_one(&mut if_exists(fresh::read(path))?.unwrap_or_default()))
}

/// Visits the intact records of a file. A missing one has none.
pub fn read_all<T: DeserializeOwned>(path: &Path, visit: impl FnMut(T)) -> Result<()> {
    let read = || match if_exists(fresh::open(path))? {
        Some(file) => scan(BufReader::new(file), visit).map(drop),
        None => Ok(()),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
