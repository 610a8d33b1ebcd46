//! Where a value lies, from the farm directory, and how a command names it.

use std::path::{Path, PathBuf};

use crate::shell::Within;
use crate::workload::model::Parameter;

pub const DATA_DIR: &str = "data";
/// Holds the files of splits, and the states of loops.
pub const WORK_DIR: &str = "data/.work";
/// A longer list is left to bash to spell out, since a command line has a limit.
const MOST_SPELT_OUT: u32 = 100;

/// One file, or a list of them. The check allows no character in a name that a shell would read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Files {
    stem: String,
    extension: String,
    pub list: Option<u32>,
}

impl Files {
    pub fn of(parameter: &Parameter) -> Self {
        Self {
            stem: format!("{DATA_DIR}/{}", parameter.name),
            extension: parameter.extension.clone(),
            list: parameter.list,
        }
    }

    /// Files of this shape that belong to `owner` alone. Names can be too long for a path.
    pub fn private(&self, owner: &str, parameter: &Parameter) -> Self {
        let hash = blake2s_simd::Params::new().hash_length(10).hash(owner.as_bytes());
        Self { stem: format!("{WORK_DIR}/{}.{}", hash.to_hex(), parameter.name), ..self.clone() }
    }

    /// Elements count from 0 here, and from 1 in the names of files.
    pub fn element(&self, element: u32) -> Self {
        Self {
            stem: format!("{}.{}", self.stem, element + 1),
            extension: self.extension.clone(),
            list: None,
        }
    }

    /// Where they are written, until the instance has succeeded.
    pub fn draft(&self) -> Self {
        let (dir, name) = self.stem.rsplit_once('/').unwrap_or_default();
        Self { stem: format!("{dir}/.part.{name}"), ..self.clone() }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let path = |files: &Self| Path::new(&format!("{}{}", files.stem, files.extension)).into();
        self.list.map_or_else(
            || vec![path(self)],
            |length| (0..length).map(|at| path(&self.element(at))).collect(),
        )
    }

    /// What to write for them at a place in a command.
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

    /// A command that copies them to `other`, which has the same shape.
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
