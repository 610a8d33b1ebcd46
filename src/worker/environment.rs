//! The variables that a worker's cases start with.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

/// Tells threaded libraries how many threads to start.
pub const THREADS: &str = "OMP_NUM_THREADS";

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn inherited() -> Self {
        Self(std::env::vars_os().collect())
    }

    /// From words such as `A=1 B=2`.
    #[cfg(test)]
    pub fn of(variables: &str) -> Self {
        let pairs = variables.split_whitespace().filter_map(|pair| pair.split_once('='));
        Self(pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str()
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.text(name)?.parse().ok()
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.0.insert(name.into(), value.as_ref().into());
    }

    pub fn remove(&mut self, name: impl AsRef<OsStr>) {
        self.0.remove(name.as_ref());
    }

    pub fn remove_where(&mut self, is_unwanted: impl Fn(&OsStr) -> bool) {
        self.0.retain(|name, _| !is_unwanted(name));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub(super) fn entries(&self) -> Vec<CString> {
        self.iter().map(|(name, value)| entry(name, value)).collect()
    }
}

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<T: IntoIterator<Item = (OsString, OsString)>>(variables: T) -> Self {
        Self(variables.into_iter().collect())
    }
}

pub(super) fn entry(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> CString {
    let bytes = [name.as_ref().as_bytes(), b"=", value.as_ref().as_bytes()].concat();
    CString::new(bytes).expect("variables, paths and lines hold no zero byte")
}
