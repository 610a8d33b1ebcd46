//! Lets a round's jobs learn from each other's runtimes, through a small file each.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::files;
use crate::schedule::Runtimes;

/// The file that carries what earlier rounds measured.
const EARLIER_ROUNDS: &str = "earlier";
/// A sample of the jobs gives the same quantile, and keeps the reads linear in their number.
const MOST_READS: usize = 32;

pub struct SharedRuntimes {
    dir: PathBuf,
    me: String,
    published: u64,
    others: HashMap<String, Runtimes>,
}

impl SharedRuntimes {
    pub fn create(dir: PathBuf, earlier: &Runtimes) -> Result<()> {
        fs::create_dir(&dir)?;
        Self::new(dir, EARLIER_ROUNDS.into()).publish(earlier)
    }

    pub fn new(dir: PathBuf, me: String) -> Self {
        Self { dir, me, published: 0, others: HashMap::new() }
    }

    pub fn publish(&mut self, own: &Runtimes) -> Result<()> {
        if own.count() > self.published {
            files::replace(&self.dir.join(&self.me), &own.to_bytes())?;
            self.published = own.count();
        }
        Ok(())
    }

    /// All that this job has heard from the others. An unreadable file only tells it less.
    pub fn gather(&mut self) -> Result<Runtimes> {
        let mut names = files::names_in(&self.dir)?;
        names.retain(|name| *name != self.me);
        fastrand::shuffle(&mut names);
        names.sort_by_key(|name| name != EARLIER_ROUNDS);
        for name in names.into_iter().take(MOST_READS) {
            let bytes = fs::read(self.dir.join(&name)).unwrap_or_default();
            self.others.extend(Runtimes::from_bytes(&bytes).map(|runtimes| (name, runtimes)));
        }
        Ok(self.others.values().fold(Runtimes::default(), |sum, other| sum.merged(other)))
    }
}
