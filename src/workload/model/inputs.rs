//! Remembers what a task's given files were like, so that the next round can see a change.

use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::run::{DATA_DIR, Files};
use crate::format::model::{Fingerprint, Input};
use crate::state::round::Round;
use crate::state::round_files::RoundFiles;
use crate::store::{files, frames, fresh, spare};

/// These bound the reading that a command does. Beyond them, a file is known by its stamp alone.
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

/// By their paths from the farm directory.
#[derive(Default)]
pub struct Inputs(BTreeMap<PathBuf, Fingerprint>);

impl Inputs {
    /// A round of an older release has none, so nothing counts as changed since then.
    pub fn of(round: &Round) -> Result<Self> {
        let mut inputs = BTreeMap::new();
        frames::read_all(&round.origin().inputs(), |(file, it): Input| {
            _ = inputs.insert(file, it)
        })?;
        Ok(Self(inputs))
    }

    /// Leaves out folders, and files that are missing.
    pub fn look_at(farm_dir: &Path, paths: impl Iterator<Item = PathBuf>) -> Self {
        fresh::refresh(&farm_dir.join(DATA_DIR));
        let (mut inputs, mut bytes_left) = (BTreeMap::new(), MOST_BYTES_READ);
        for path in paths {
            let file = farm_dir.join(&path);
            let Ok(stamp) = fresh::stamp_of_listed(&file) else { continue };
            // A pipe or a device has no size, and must not be read.
            let checksum = if stamp.size == 0 {
                Some(crc32fast::hash(&[]))
            } else if stamp.size > LARGEST_READ.min(bytes_left) || inputs.len() >= MOST_FILES_READ {
                None
            } else {
                bytes_left -= stamp.size;
                match fresh::read(&file) {
                    Err(error) if error.kind() == ErrorKind::IsADirectory => continue,
                    bytes => bytes.ok().map(|bytes| crc32fast::hash(&bytes)),
                }
            };
            inputs
                .insert(path, Fingerprint { size: stamp.size, modified: stamp.modified, checksum });
        }
        Self(inputs)
    }

    /// Takes in what has been `seen`, and returns the paths that differ from before.
    pub fn update(&mut self, seen: Self) -> Vec<PathBuf> {
        let differs = |(path, new): Input| {
            self.0
                .insert(path.clone(), new)
                .is_some_and(|old| new.differs_from(&old))
                .then_some(path)
        };
        seen.0.into_iter().filter_map(differs).collect()
    }

    pub fn forget(&mut self, parameters: impl Iterator<Item = Files>) {
        if !self.0.is_empty() {
            let parameters = HashSet::<Files>::from_iter(parameters);
            parameters.iter().flat_map(Files::paths).for_each(|path| _ = self.0.remove(&path));
        }
    }

    pub fn store(&self, files: &RoundFiles) -> Result<()> {
        files::replace(&files.inputs(), &frames::encode_all(&self.0)?)?;
        spare::keep(&files.inputs())
    }

    /// Notes that the run itself has written these, so that they do not pass for the user's change.
    pub fn note_written(round: &Round, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let mut inputs = Self::of(round)?;
        let seen = Self::look_at(&round.farm.dir, paths.filter(|path| inputs.0.contains_key(path)));
        inputs.update(seen);
        inputs.store(&round.origin())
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
        let look = || Inputs::look_at(dir.path(), names.iter().map(PathBuf::from));
        let touch = |name| File::open(path(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH);
        for name in ["copied", "edited", "gone"] {
            fs::write(path(name), "1").unwrap();
        }
        for name in ["large", "large_touched"] {
            File::create(path(name)).unwrap().set_len(LARGEST_READ + 1).unwrap();
        }
        fs::create_dir(path("folder")).unwrap();
        let mut inputs = look();

        fs::write(path("edited"), "2").unwrap();
        fs::remove_file(path("gone")).unwrap();
        ["copied", "folder", "large_touched"].into_iter().try_for_each(touch).unwrap();

        assert_eq!(inputs.update(look()), ["edited", "large_touched"].map(PathBuf::from));
        assert!(inputs.update(look()).is_empty());
    }
}
