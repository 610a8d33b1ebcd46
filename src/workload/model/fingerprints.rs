//! Remembers what a task's given files were like, so that the next round can see a change.

use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::execution::{DATA_DIR, DataFiles};
use crate::format::model::{Fingerprint, Input};
use crate::state::{Round, RoundFiles};
use crate::store::{files, frames, fresh, spare};

/// These limits bound the reading for checksums. Any other file is known by its stamp alone.
const LARGEST_READ: u64 = 64 << 20;
const MOST_BYTES_READ: u64 = 1 << 30;
const MOST_FILES_READ: usize = 10_000;

impl Fingerprint {
    fn differs_from(&self, old: &Self) -> bool {
        match self.checksum.zip(old.checksum) {
            Some((new, before)) => (new, self.size) != (before, old.size),
            None => (self.size, self.modified) != (old.size, old.modified),
        }
    }
}

/// The fingerprint of each given file, by its path from the farm directory.
#[derive(Default)]
pub struct Fingerprints(BTreeMap<PathBuf, Fingerprint>);

impl Fingerprints {
    /// Reads the fingerprints that `round` stored. A round of an older release has none, so nothing
    /// counts as changed since then.
    pub fn of(round: &Round) -> Result<Self> {
        let mut prints = BTreeMap::new();
        frames::read_all(&round.origin().inputs(), |(file, it): Input| {
            _ = prints.insert(file, it)
        })?;
        Ok(Self(prints))
    }

    /// Takes the fingerprints of the files at `paths`. Leaves out folders and missing files.
    pub fn look_at(farm_dir: &Path, paths: impl Iterator<Item = PathBuf>) -> Self {
        fresh::refresh(&farm_dir.join(DATA_DIR));
        let (mut prints, mut bytes_left) = (BTreeMap::new(), MOST_BYTES_READ);
        for path in paths {
            let file = farm_dir.join(&path);
            let Ok(stamp) = fresh::stamp_of_listed(&file) else { continue };
            // A pipe or a device has no size, and must not be read.
            let checksum = if stamp.size == 0 {
                Some(crc32fast::hash(&[]))
            } else if stamp.size > LARGEST_READ.min(bytes_left) || prints.len() >= MOST_FILES_READ {
                None
            } else {
                bytes_left -= stamp.size;
                match fresh::read(&file) {
                    Err(error) if error.kind() == ErrorKind::IsADirectory => continue,
                    bytes => bytes.ok().map(|bytes| crc32fast::hash(&bytes)),
                }
            };
            prints
                .insert(path, Fingerprint { size: stamp.size, modified: stamp.modified, checksum });
        }
        Self(prints)
    }

    /// Takes in the fingerprints that have been `seen`, and returns the paths that have changed.
    pub fn update(&mut self, seen: Self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (path, new) in seen.0 {
            if self.0.insert(path.clone(), new).is_some_and(|old| new.differs_from(&old)) {
                changed.push(path);
            }
        }
        changed
    }

    pub fn forget(&mut self, parameters: impl Iterator<Item = DataFiles>) {
        if !self.0.is_empty() {
            let parameters = HashSet::<DataFiles>::from_iter(parameters);
            parameters.iter().flat_map(DataFiles::paths).for_each(|path| _ = self.0.remove(&path));
        }
    }

    pub fn store(&self, files: &RoundFiles) -> Result<()> {
        files::replace(&files.inputs(), &frames::encode_all(&self.0)?)?;
        spare::keep(&files.inputs())
    }

    /// Updates the stored fingerprints of given files that the execution itself has replaced, so
    /// that the next round does not take that for a change by the user.
    pub fn note_written(round: &Round, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let mut prints = Self::of(round)?;
        let seen = Self::look_at(&round.farm.dir, paths.filter(|path| prints.0.contains_key(path)));
        prints.update(seen);
        prints.store(&round.origin())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_small_file_is_known_by_its_content_and_a_large_one_by_its_stamp() {
        let dir = tempfile::tempdir().unwrap();
        let names = ["copied", "edited", "folder", "gone", "large", "large_touched"];
        let path = |name| dir.path().join(name);
        let look = || Fingerprints::look_at(dir.path(), names.iter().map(PathBuf::from));
        let touch = |name| File::open(path(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH);
        for name in ["copied", "edited", "gone"] {
            fs::write(path(name), "1").unwrap();
        }
        for name in ["large", "large_touched"] {
            File::create(path(name)).unwrap().set_len(LARGEST_READ + 1).unwrap();
        }
        fs::create_dir(path("folder")).unwrap();
        let mut prints = look();

        fs::write(path("edited"), "2").unwrap();
        fs::remove_file(path("gone")).unwrap();
        ["copied", "folder", "large_touched"].into_iter().try_for_each(touch).unwrap();

        assert_eq!(prints.update(look()), ["edited", "large_touched"].map(PathBuf::from));
        assert!(prints.update(look()).is_empty());
    }
}
