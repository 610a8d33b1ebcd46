//! Appends the data that tasks forward to their files exactly once, whenever the job is killed.
//!
//! An append and the record of its task's success cannot be one step, so a log bridges them. It
//! says where the files ended before an append, and then that the append is whole. After a restart
//! a torn append is cut off, and if a task runs again after a whole one, its data is dropped.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit};

use super::files::{self, append_to, cannot_write, if_exists};
use super::{frames, fresh};
use crate::format::forwarded::{Entry, Undo};

/// The log starts afresh after about this many deliveries.
const DELIVERIES_PER_LOG: u32 = 10_000;
const DEFAULT_MOST_OPEN: usize = 256;

impl Undo {
    fn apply(&self, base_dir: &Path) -> Result<()> {
        for (path, length) in &self.lengths {
            let path = &base_dir.join(path);
            let now = if_exists(fresh::stamp(path))?.map_or(0, |file| file.size);
            // With any other length, the file has since been changed by someone else.
            if (length + 1..=length + self.bytes).contains(&now) {
                let cut = File::options().write(true).open(path).and_then(|f| f.set_len(*length));
                cut.with_context(|| cannot_write(path))?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Forwarder {
    log_path: PathBuf,
    /// The log, which is opened at the first delivery, since most workflows forward nothing.
    log: Option<File>,
    logged: u32,
    base_dir: PathBuf,
    targets: HashMap<PathBuf, File>,
    most_open: usize,
    /// The regular files whose last data other nodes may not see yet.
    unshared: HashSet<PathBuf>,
    /// The keys of tasks whose data has been delivered, but whose success may not be recorded yet.
    unconfirmed: HashSet<String>,
    /// An append that failed, and could not be taken back yet.
    torn: Option<Undo>,
}

impl Forwarder {
    /// Opens the log, and undoes any append that a kill left torn. `is_settled` says whether a key
    /// can be forgotten, because its task will not run again or is to deliver afresh.
    pub fn open(
        log_path: PathBuf,
        base_dir: PathBuf,
        most_open: Option<usize>,
        is_settled: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let (mut unconfirmed, mut torn) = (HashSet::new(), None);
        frames::read_all(&log_path, |entry| match entry {
            Entry::Appending(undo) => torn = Some(undo),
            Entry::Undone => torn = None,
            Entry::Whole { key } => {
                torn = None;
                unconfirmed.extend((!is_settled(&key)).then_some(key));
            }
        })?;
        let half_the_limit = getrlimit(Resource::RLIMIT_NOFILE)?.0 as usize / 2;
        let most_open = most_open.unwrap_or(DEFAULT_MOST_OPEN).min(half_the_limit);
        let mut this = Self { log_path, base_dir, most_open, unconfirmed, torn, ..Self::default() };
        this.restart_log()?;
        Ok(this)
    }

    /// Appends each part to its file, all or none, unless that has been done for `key`.
    pub fn deliver(&mut self, key: &str, parts: &[(&str, &[u8])]) -> Result<()> {
        if self.unconfirmed.contains(key) {
            return Ok(());
        }
        if self.logged >= DELIVERIES_PER_LOG || self.torn.is_some() {
            self.restart_log()?;
        }
        let parts: Vec<_> = (parts.iter().filter(|(_, data)| !data.is_empty()))
            .map(|(target, data)| (self.base_dir.join(target), *data))
            .collect();
        let mut undo = Undo { lengths: Vec::new(), bytes: 0 };
        for (path, data) in &parts {
            let file = self.target(path).and_then(|file| file.metadata());
            let file = file.with_context(|| cannot_write(path))?;
            undo.lengths.extend(file.is_file().then(|| (self.name_in_log(path), file.len())));
            undo.bytes += data.len() as u64;
        }
        self.write_to_log(&Entry::Appending(undo.clone()))?;
        let appended = parts.iter().try_for_each(|(path, data)| {
            let written = self.target(path).and_then(|mut file| file.write_all(data));
            written.with_context(|| cannot_write(path))
        });
        if let Err(error) =
            appended.and_then(|()| self.write_to_log(&Entry::Whole { key: key.into() }))
        {
            let undone =
                undo.apply(&self.base_dir).and_then(|()| self.write_to_log(&Entry::Undone));
            self.torn = undone.is_err().then_some(undo);
            return Err(error);
        }
        self.logged += 1;
        self.unshared.extend(undo.lengths.into_iter().map(|(path, _)| self.base_dir.join(path)));
        self.unconfirmed.insert(key.into());
        Ok(())
    }

    /// Lets other nodes see what has been delivered. NFS holds it back until a sync or a close.
    pub fn share(&mut self) -> Result<()> {
        for path in self.unshared.drain() {
            if let Some(file) = self.targets.get(&path) {
                file.sync_data().with_context(|| cannot_write(&path))?;
            }
        }
        Ok(())
    }

    /// Notes that the task's success has been recorded, so its key can be forgotten.
    pub fn confirm(&mut self, key: &str) {
        self.unconfirmed.remove(key);
    }

    /// Removes the log, unless a restart would need it.
    pub fn close(mut self) -> Result<()> {
        self.restart_log()
    }

    fn name_in_log(&self, path: &Path) -> PathBuf {
        let goes_with_log = self.log_path.starts_with(&self.base_dir);
        path.strip_prefix(&self.base_dir).ok().filter(|_| goes_with_log).unwrap_or(path).into()
    }

    fn target(&mut self, path: &Path) -> io::Result<&File> {
        if !self.targets.contains_key(path) {
            if self.targets.len() >= self.most_open {
                // Closes any one of the open files.
                self.targets.extract_if(|_, _| true).next();
            }
            self.targets.insert(path.into(), append_to(path)?);
        }
        Ok(&self.targets[path])
    }

    fn write_to_log(&mut self, entry: &Entry) -> Result<()> {
        let mut write = || {
            let log = self.log.take().map_or_else(|| append_to(&self.log_path), Ok)?;
            self.log.insert(log).write_all(&frames::encode(entry)?)
        };
        write().with_context(|| cannot_write(&self.log_path))
    }

    fn restart_log(&mut self) -> Result<()> {
        if let Some(torn) = &self.torn {
            torn.apply(&self.base_dir)?;
        }
        self.log = None;
        if self.unconfirmed.is_empty() {
            if_exists(fs::remove_file(&self.log_path))
                .with_context(|| cannot_write(&self.log_path))?;
        } else {
            let entries = self.unconfirmed.iter().map(|key| Entry::Whole { key: key.clone() });
            files::replace(&self.log_path, &frames::encode_all(entries)?)?;
        }
        (self.logged, self.torn) = (0, None);
        Ok(())
    }
}
