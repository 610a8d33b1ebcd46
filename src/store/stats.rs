//! Lets a round's jobs learn from each other's runtimes, through a small file each in `evidence/`.
//!
//! The event loop publishes and gathers [`RuntimeStats`] whenever the scheduler asks for an exchange.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{files, frames};
use crate::schedule::RuntimeStats;

/// The file that carries what earlier rounds measured.
const EARLIER_ROUNDS: &str = "earlier";
/// The most files that a job reads in one exchange. A sample of the jobs tells much the same as all,
/// and keeps the round's reads linear in their number.
pub const MOST_READS: usize = 32;

/// One job's access to the folder, in which its own file is named `me`.
pub struct SharedStats {
    dir: PathBuf,
    me: String,
}

impl SharedStats {
    pub fn create(dir: PathBuf, earlier: &RuntimeStats) -> Result<()> {
        fs::create_dir(&dir)?;
        Self::new(dir, EARLIER_ROUNDS.into()).publish(earlier)
    }

    pub fn new(dir: PathBuf, me: String) -> Self {
        Self { dir, me }
    }

    pub fn publish(&self, own: &RuntimeStats) -> Result<()> {
        if own.finished.count() + own.unfinished.count() == 0 {
            return Ok(());
        }
        files::replace(&self.dir.join(&self.me), &frames::encode(own)?)
    }

    /// Returns what the earlier rounds and some other jobs have published. It skips unreadable files.
    pub fn gather(&self) -> Result<RuntimeStats> {
        let mut names = files::names_in(&self.dir)?;
        names.retain(|name| *name != self.me);
        fastrand::shuffle(&mut names);
        names.sort_by_key(|name| name != EARLIER_ROUNDS);
        let read = |name: &String| frames::read_one(&self.dir.join(name)).ok().flatten();
        let heard = names.iter().take(MOST_READS).filter_map(read);
        Ok(heard.fold(RuntimeStats::default(), |all, one| all.merged(&one)))
    }
}
