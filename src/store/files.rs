//! Small files that readers see whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Replaces the file in one step. Listings should skip names that begin with a dot.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_file_name(format!(".{:016x}", fastrand::u64(..)));
    let write = || {
        let mut file = File::create_new(&draft)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(&draft, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).with_context(|| cannot_write(path))
}

pub fn append_to(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, &serde_json::to_vec_pretty(value)?)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || -> Result<_> {
        let bytes = if_exists(fs::read(path))?;
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The names in a folder that are ours and finished. A missing folder has none.
pub fn names_in(dir: &Path) -> Result<Vec<String>> {
    let list = || -> io::Result<_> {
        let mut names = Vec::new();
        for entry in if_exists(fs::read_dir(dir))?.into_iter().flatten() {
            names.extend(entry?.file_name().into_string().ok().filter(|n| !n.starts_with('.')));
        }
        Ok(names)
    };
    list().with_context(|| format!("cannot list {}", dir.display()))
}

/// Turns "not found" into `None`.
pub fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Turns "already exists" into `None`.
pub fn if_new<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
        other => other.map(Some),
    }
}
