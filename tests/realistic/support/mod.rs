//! The set-up that lets a test on the realistic cluster read as a short story.
//!
//! The scripts in `bin/` are on every test farm's `PATH`, for use in tables.

mod cluster;
mod evidence;
mod farm;
mod jobs;
mod turn;

// The first tier uses all of these files, and this tier only parts of them.
#[allow(dead_code)]
#[path = "../../e2e/support/process.rs"]
mod process;
#[allow(dead_code)]
#[path = "../../e2e/support/status.rs"]
mod status;
#[path = "../../e2e/support/wait.rs"]
mod wait;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use cluster::{on, slurm};
pub use farm::{Nfs, TestFarm};
pub use process::{Process, Reply};
pub use status::Counts;
pub use wait::wait_until;

/// Emulation is slow and uneven, and a job may queue behind other tests' jobs.
const PATIENCE: Duration = Duration::from_secs(900);
/// Each look at a condition costs a guest some tenths of a second.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Makes one word of shell from any text.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap().into()
}
