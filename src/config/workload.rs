//! The kinds of work that a farm can have, and the facts that the settings and records need of each.
//!
//! What each kind does is in `src/workload/mod.rs`, which hands over to a folder for each kind.

use std::path::{Path, PathBuf};

pub const TABLE_FILE: &str = "table.dat";
const DAG_FILE: &str = "workflow.dag";
const MODEL_FILES: [&str; 2] = ["model.xml", "model.toml"];

/// A kind of work, with the file that describes it. Paths start at the farm's directory.
#[derive(Debug, Clone, PartialEq)]
pub enum Workload {
    /// Independent cases, one on each line of `table.dat`.
    Table,
    /// Tasks that wait for their parents.
    Dag(PathBuf),
    /// Operations, from which a planner works out the tasks as results come in.
    Model(PathBuf),
}

impl Workload {
    /// The workloads that a farm has by their files' names alone, with no key in `farm.toml`.
    pub fn usual() -> [Self; 4] {
        let [xml, toml] = MODEL_FILES.map(|file| Self::Model(file.into()));
        [Self::Table, Self::Dag(DAG_FILE.into()), xml, toml]
    }

    pub fn file(&self) -> &Path {
        match self {
            Self::Table => Path::new(TABLE_FILE),
            Self::Dag(file) | Self::Model(file) => file,
        }
    }

    /// The name of a round's copy of the file. A table needs none, as its frozen cases say it all.
    pub fn copy_name(&self) -> Option<PathBuf> {
        match self {
            Self::Table => None,
            Self::Dag(_) => Some(DAG_FILE.into()),
            Self::Model(file) => {
                Some(Path::new("model").with_extension(file.extension().unwrap_or_default()))
            }
        }
    }

    /// Whether its cases are tasks that wait for each other. A workflow runs in one job, and each of
    /// its tasks has its own command and request.
    pub fn is_workflow(&self) -> bool {
        *self != Self::Table
    }

    /// Whether a round finds more cases as it runs.
    pub fn grows(&self) -> bool {
        matches!(self, Self::Model(_))
    }

    /// What messages call one of its cases.
    pub fn noun(&self) -> &'static str {
        if self.is_workflow() { "task" } else { "case" }
    }
}
