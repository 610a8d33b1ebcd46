//! The variables that a worker's cases start with.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn inherited() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.0.insert(name.into(), value.as_ref().into());
    }

    pub fn remove(&mut self, name: impl AsRef<OsStr>) {
        self.0.remove(name.as_ref());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub(super) fn entries(&self) -> Vec<CString> {
        self.iter().map(|(name, value)| entry(name, value)).collect()
    }
}

pub(super) fn entry(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> CString {
    let bytes = [name.as_ref().as_bytes(), b"=", value.as_ref().as_bytes()].concat();
    CString::new(bytes).expect("variables, paths and lines hold no zero byte")
}
