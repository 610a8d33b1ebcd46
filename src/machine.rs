//! Who and where this process is: its user and its machine.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Slurm's name for this node, where there is one.
pub fn node_name() -> String {
    std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| host_name())
}

/// A user's id, which prints as the name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct User(pub u32);

impl User {
    pub fn me() -> Self {
        Self(nix::unistd::getuid().as_raw())
    }

    pub fn owning(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|file| Self(file.uid()))
    }

    pub fn if_other(self) -> Option<Self> {
        (self != Self::me()).then_some(self)
    }

    pub fn is_root(self) -> bool {
        self.0 == 0
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match nix::unistd::User::from_uid(self.0.into()) {
            Ok(Some(user)) => user.name.fmt(f),
            _ => self.0.fmt(f),
        }
    }
}
