//! Answers questions about the farm's files, listing each directory at most once.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::mentions;
use crate::text;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    /// A directory, or a link to one.
    Directory,
}

pub struct Files<'a> {
    farm_dir: &'a Path,
    /// The names in each directory, by its path from the farm directory. The farm's own is "".
    listings: HashMap<&'a str, HashMap<String, Kind>>,
    executables: HashMap<&'a str, bool>,
    moving_scripts: HashMap<&'a str, bool>,
    case_dirs: Vec<String>,
    case_dirs_listed: usize,
    names_in_case_dirs: HashSet<String>,
}

impl<'a> Files<'a> {
    pub fn new(farm_dir: &'a Path) -> Self {
        let top = list(farm_dir);
        let is_case_dir =
            |name: &&String| name.strip_prefix("RUN").is_some_and(|id| id.parse::<u64>().is_ok());
        let mut case_dirs: Vec<_> = top.keys().filter(is_case_dir).cloned().collect();
        case_dirs.sort_unstable();
        Self {
            farm_dir,
            listings: HashMap::from([("", top)]),
            executables: HashMap::new(),
            moving_scripts: HashMap::new(),
            case_dirs,
            case_dirs_listed: 0,
            names_in_case_dirs: HashSet::new(),
        }
    }

    /// Whether the path is in its directory's listing, or else executable. Some directories can be
    /// entered but not listed.
    pub fn exists(&mut self, path: &'a str) -> bool {
        self.kind(path).is_some() || self.is_executable(path)
    }

    pub fn is_file(&mut self, path: &'a str) -> bool {
        self.kind(path) == Some(Kind::File)
    }

    pub fn is_executable(&mut self, path: &'a str) -> bool {
        *self.executables.entry(path).or_insert_with(|| {
            let metadata = self.farm_dir.join(path).metadata();
            metadata.is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
        })
    }

    /// See [`mentions::may_move_things`]. A script that cannot be read yet may do anything.
    pub fn may_move_things(&mut self, script: &'a str) -> bool {
        *self.moving_scripts.entry(script).or_insert_with(|| {
            let text = text::read(&self.farm_dir.join(script), text::SMALL_FILE);
            text.ok().is_none_or(|text| mentions::may_move_things(&text))
        })
    }

    /// Whether any case directory holds `name`, since a line's id is not known yet.
    /// Lists them only until it is found, and no more than `limit` of them.
    pub fn case_dirs_hold(&mut self, name: &str, limit: usize) -> bool {
        while !self.names_in_case_dirs.contains(name) {
            if self.case_dirs_listed >= limit.min(self.case_dirs.len()) {
                return false;
            }
            let dir = self.farm_dir.join(&self.case_dirs[self.case_dirs_listed]);
            self.names_in_case_dirs.extend(list(&dir).into_keys());
            self.case_dirs_listed += 1;
        }
        true
    }

    fn kind(&mut self, path: &'a str) -> Option<Kind> {
        let (mut kind, mut start) = (Kind::Directory, 0usize);
        for name in path.split('/') {
            if kind != Kind::Directory {
                return None;
            }
            let dir = &path[..start.saturating_sub(1)];
            let names = self.listings.entry(dir).or_insert_with(|| list(&self.farm_dir.join(dir)));
            kind = *names.get(name)?;
            start += name.len() + 1;
        }
        Some(kind)
    }
}

/// The names in a directory. One that cannot be read counts as empty.
fn list(dir: &Path) -> HashMap<String, Kind> {
    let describe = |entry: DirEntry| {
        let kind = entry.file_type().ok()?;
        let is_dir = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
        let name = entry.file_name().into_string().ok()?;
        Some((name, if is_dir { Kind::Directory } else { Kind::File }))
    };
    fs::read_dir(dir).into_iter().flatten().flatten().filter_map(describe).collect()
}
