//! What one node's NFS client remembers: names that were missing, and the stamps of files.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::faults::Fault;
use super::world::World;
use crate::store::fresh::Stamp;
use crate::time::Timestamp;

/// The longest that Linux remembers a missing name or a stamp, with NFS's default options.
const LIFETIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Cache {
    /// Each with the time at which it will be forgotten.
    missing: HashMap<PathBuf, Timestamp>,
    stamps: HashMap<PathBuf, (Timestamp, Stamp)>,
}

/// A part of `store::fresh` that is put out of action, to show that the simulation would notice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    FoldersAreNotRefreshed,
    StampsAreNotRefreshed,
}

impl World {
    fn cache(&mut self) -> &mut Cache {
        self.caches.entry(self.processes[self.current].node).or_default()
    }

    /// Follows a path name by name, as the running process's node sees them.
    pub fn look_up(&mut self, path: &Path) -> io::Result<()> {
        if !self.faults.has(Fault::CachedAbsence) {
            return Ok(());
        }
        let now = self.now;
        let depth = path.strip_prefix(&self.farm.dir).map_or(0, |it| it.iter().count());
        let names = || path.ancestors().take(depth);
        if names().any(|name| self.cache().missing.get(name).is_some_and(|until| now < *until)) {
            return Err(ErrorKind::NotFound.into());
        }
        if let Some(name) = names().take_while(|name| !name.exists()).last() {
            if self.strikes(Fault::CachedAbsence) {
                self.cache().missing.insert(name.into(), now + LIFETIME);
            }
            return Err(ErrorKind::NotFound.into());
        }
        Ok(())
    }

    /// A node knows of the names that it has made itself.
    pub fn made(&mut self, path: &Path) {
        self.cache().missing.remove(path);
    }

    /// The node has heard from the server about `folder`, and so doubts the names in it.
    pub fn refresh_folder(&mut self, folder: &Path) {
        self.cache().missing.retain(|name, _| name.parent() != Some(folder));
    }

    /// Returns the stamp that the node goes by, once the server has said that it is `stamp`.
    pub fn refresh_stamp(&mut self, file: &Path, stamp: Stamp) -> Stamp {
        if self.sabotage != Some(Sabotage::StampsAreNotRefreshed) {
            return stamp;
        }
        let now = self.now;
        let cached = self.cache().stamps.entry(file.into()).or_insert((now, stamp));
        if cached.0 <= now {
            *cached = (now + LIFETIME, stamp);
        }
        cached.1
    }
}
