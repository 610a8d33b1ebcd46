//! The files that hold a parameter's value: their paths from the farm directory, and how a
//! command names them.

use std::path::PathBuf;

use crate::shell::Within;
use crate::workload::model::Parameter;

pub const DATA_DIR: &str = "data";
/// Holds the files of splits, and the states of loops.
pub const WORK_DIR: &str = "data/.work";
/// A longer list is left to bash to spell out, since a command line has a limit.
const MOST_SPELT_OUT: u32 = 100;

/// One file, or a numbered list of files. Their paths need no quoting, since the model's check
/// allows no character in a name that a shell would read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DataFiles {
    stem: String,
    extension: String,
    pub list: Option<u32>,
}

impl DataFiles {
    pub fn of(parameter: &Parameter) -> Self {
        let stem = format!("{DATA_DIR}/{}", parameter.name);
        Self { stem, extension: parameter.extension.clone(), list: parameter.list }
    }

    /// Returns files of the same shape in `WORK_DIR`, which belong to `owner` alone. The owner's
    /// name is hashed, as it can be too long for a path.
    pub fn private(&self, owner: &str, parameter: &Parameter) -> Self {
        let hash = blake2s_simd::Params::new().hash_length(10).hash(owner.as_bytes());
        Self { stem: format!("{WORK_DIR}/{}.{}", hash.to_hex(), parameter.name), ..self.clone() }
    }

    /// Returns one file of the list. Elements count from 0 here, and from 1 in the files' names.
    pub fn element(&self, element: u32) -> Self {
        let stem = format!("{}.{}", self.stem, element + 1);
        Self { stem, extension: self.extension.clone(), list: None }
    }

    /// Returns the temporary files that are written in place of these until the command succeeds.
    pub fn draft(&self) -> Self {
        let (dir, name) = self.stem.rsplit_once('/').unwrap_or_default();
        Self { stem: format!("{dir}/.part.{name}"), ..self.clone() }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let path = |files: &Self| PathBuf::from(format!("{}{}", files.stem, files.extension));
        let Some(length) = self.list else { return vec![path(self)] };
        (0..length).map(|at| path(&self.element(at))).collect()
    }

    /// Returns the text that replaces a placeholder for these files, given the quoting around it.
    pub fn words(&self, within: Within) -> String {
        let words = match self.list {
            Some(length) if length > MOST_SPELT_OUT => {
                format!("{}.{{1..{length}}}{}", self.stem, self.extension)
            }
            _ => Vec::from_iter(self.paths().iter().map(|path| path.to_string_lossy())).join(" "),
        };
        match within {
            Within::Quotes(mark) if self.list.is_some() => {
                format!("{mark}\"$(echo {words})\"{mark}")
            }
            _ => words,
        }
    }

    /// Returns a command that copies these files to `other`, which has the same shape.
    pub fn copy_to(&self, other: &Self) -> String {
        let [from, to] = [self, other].map(|files| {
            let element = if files.list.is_some() { ".$j" } else { "" };
            format!("{}{element}{}", files.stem, files.extension)
        });
        match self.list {
            None => format!("cp -R {from} {to}"),
            Some(length) => format!("for j in {{1..{length}}}; do cp -R {from} {to} || exit; done"),
        }
    }
}
