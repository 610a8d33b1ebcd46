//! How tests share the cluster's two nodes, even when they run in different processes.

use std::fs::File;

use nix::fcntl::{Flock, FlockArg};

use super::cluster::LOGS;

/// The right to submit jobs, until it is dropped.
pub struct Turn {
    _nodes: Flock<File>,
}

impl Turn {
    /// Waits until no test has the cluster to itself.
    pub fn shared() -> Self {
        Self::take(FlockArg::LockShared)
    }

    /// Waits until no other test uses the cluster, and keeps the others out.
    pub fn alone() -> Self {
        Self::take(FlockArg::LockExclusive)
    }

    fn take(kind: FlockArg) -> Self {
        // Whoever waits for the nodes holds this, so that later tests cannot overtake it for ever.
        let _front_of_line = lock("line.lock", FlockArg::LockExclusive);
        Self { _nodes: lock("nodes.lock", kind) }
    }
}

fn lock(name: &str, kind: FlockArg) -> Flock<File> {
    Flock::lock(File::create(LOGS.join(name)).unwrap(), kind).unwrap()
}
