//! The log of what a model finds out as it runs: new cases, and the answers of predicates.
//!
//! The round's one job appends to the log, which lies beside the frozen table and continues it. The
//! journals know a model's cases only by the ids given here, so each entry also goes to a spare,
//! and whichever of the two files is longer counts.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{self, append_to, cannot_write};
use super::{frames, fresh, spare};
pub use crate::format::model::Growth;

/// Returns the log and its spare with their sizes, the longer first.
fn copies_beside(table: &Path) -> [(PathBuf, u64); 2] {
    let path = table.with_file_name("growth");
    let with_size = |path: PathBuf| {
        let size = fresh::stamp(&path).map_or(0, |file| file.size);
        (path, size)
    };
    let mut copies = [path.clone(), spare::path_of(&path)].map(with_size);
    copies.sort_by_key(|(_, size)| Reverse(*size));
    copies
}

/// Returns the log's size, which changes whenever the table grows.
pub fn size(table: &Path) -> u64 {
    let [(_, size), _] = copies_beside(table);
    size
}

pub fn read(table: &Path, visit: impl FnMut(Growth)) -> Result<()> {
    let [(path, _), _] = copies_beside(table);
    frames::read_all(&path, visit)
}

pub struct GrowthLog {
    copies: Vec<(PathBuf, File)>,
}

impl GrowthLog {
    pub fn open(table: &Path) -> Result<Self> {
        let [(longer, size), (shorter, lesser_size)] = copies_beside(table);
        if lesser_size < size {
            spare::copy(&longer, &shorter).with_context(|| cannot_write(&shorter))?;
        }
        let open = |path: PathBuf| {
            let file = append_to(&path).with_context(|| cannot_write(&path))?;
            Ok((path, file))
        };
        Ok(Self { copies: [longer, shorter].into_iter().map(open).collect::<Result<_>>()? })
    }

    pub fn append(&mut self, records: &[Growth]) -> Result<()> {
        let frames = frames::encode_all(records)?;
        self.copies.iter_mut().try_for_each(|(path, file)| {
            files::write(file, &frames).with_context(|| cannot_write(path))
        })
    }

    pub fn sync(&self) -> Result<()> {
        (self.copies.iter())
            .try_for_each(|(path, file)| file.sync_data().with_context(|| cannot_write(path)))
    }
}
