//! Collects what a case forwards to the event loop, through pipes and files.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Assignment;
use crate::store::files::if_exists;

/// The limit for all of a case's pipes together. The data is held in memory until the case has
/// succeeded.
const MOST_PIPED_BYTES: usize = 64 << 20;
const MOST_FILE_BYTES: u64 = 1 << 20;

pub struct Forwards {
    piped: Vec<Vec<u8>>,
    piped_bytes: usize,
    files: Vec<PathBuf>,
}

impl Forwards {
    pub fn of(assignment: &Assignment) -> Self {
        let piped = vec![Vec::new(); assignment.pipe_forwards.len()];
        Self { piped, piped_bytes: 0, files: assignment.file_forwards.clone() }
    }

    pub fn collect(&mut self, pipe: usize, bytes: &[u8]) {
        self.piped_bytes += bytes.len();
        if let Some(data) =
            self.piped.get_mut(pipe).filter(|_| self.piped_bytes <= MOST_PIPED_BYTES)
        {
            data.extend(bytes);
        }
    }

    /// The data of the pipes, then of the files. These are deleted even after a failure, so that
    /// the next attempt cannot forward what this one left.
    pub fn take(&mut self) -> Result<Vec<Vec<u8>>> {
        let read = |path: &PathBuf| {
            read(path).with_context(|| format!("cannot forward {}", path.display()))
        };
        let files = std::mem::take(&mut self.files);
        let data: Vec<_> = files.iter().map(read).collect();
        for path in files.iter().zip(&data).filter(|(_, data)| data.is_ok()).map(|(path, _)| path) {
            if_exists(fs::remove_file(path))
                .with_context(|| format!("cannot delete {}", path.display()))?;
        }
        ensure!(
            self.piped_bytes <= MOST_PIPED_BYTES,
            "cannot forward {} bytes through pipes: the limit is {} MB",
            self.piped_bytes,
            MOST_PIPED_BYTES >> 20
        );
        std::mem::take(&mut self.piped).into_iter().map(Ok).chain(data).collect()
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    if let Some(metadata) = if_exists(path.metadata())? {
        ensure!(metadata.is_file(), "it is not a regular file");
        File::open(path)?.take(MOST_FILE_BYTES + 1).read_to_end(&mut data)?;
        ensure!(
            data.len() as u64 <= MOST_FILE_BYTES,
            "it is over the limit of {} MB",
            MOST_FILE_BYTES >> 20
        );
    }
    Ok(data)
}
