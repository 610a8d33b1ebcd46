//! Says where a case's process should look for its program, and remembers where others found theirs.
//!
//! The worker never looks itself, since any folder on `PATH` may hang.

use std::collections::HashMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use super::environment::entry;

/// Bounds the memory for tables whose lines all begin differently.
const MOST_REMEMBERED: usize = 1000;

/// A program's name, and the `PATH` on which it is sought.
#[derive(PartialEq, Eq, Hash)]
pub struct Search {
    name: OsString,
    path: OsString,
}

#[derive(Default)]
pub struct Programs(HashMap<Search, Rc<[CString]>>);

impl Search {
    pub fn new(name: &[u8], path: &[u8]) -> Self {
        // A name with a slash is not sought.
        let path = if name.contains(&b'/') { &[] } else { path };
        Self { name: OsStr::from_bytes(name).into(), path: OsStr::from_bytes(path).into() }
    }
}

impl Programs {
    /// The files to try, in the form of [`super::launch::Direct::programs`].
    pub fn candidates(&self, search: &Search) -> Rc<[CString]> {
        if let Some(known) = self.0.get(search) {
            return known.clone();
        }
        if search.name.as_bytes().contains(&b'/') {
            return [entry("_", &search.name)].into();
        }
        // What a relative folder holds depends on the case, so bash searches from there on.
        let dirs = std::env::split_paths(&search.path).take_while(|dir| dir.is_absolute());
        dirs.map(|dir| entry("_", dir.join(&search.name))).collect()
    }

    /// Notes which of the candidates a process has executed.
    pub fn learn(&mut self, search: Search, found: Option<&CString>) {
        match found {
            None => _ = self.0.remove(&search),
            Some(_) if self.0.len() >= MOST_REMEMBERED => {}
            Some(file) => _ = self.0.entry(search).or_insert_with(|| [file.clone()].into()),
        }
    }
}
