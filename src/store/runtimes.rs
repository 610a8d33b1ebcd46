//! Lets a round's jobs learn from each other's runtimes, through a small file each.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::files;
use crate::schedule::Runtimes;
use crate::time::Timestamp;

/// The file that carries what earlier rounds measured.
const EARLIER_ROUNDS: &str = "earlier";
/// A sample of the jobs gives the same quantile, and keeps the reads linear in their number.
const MOST_READS: usize = 32;
/// A job trades runtimes about this many times in its life.
const TRADES: u32 = 50;

pub struct SharedRuntimes {
    dir: PathBuf,
    me: String,
    /// Unset where there is no deadline, and so no cutoff.
    trade_at: Option<Timestamp>,
    interval: Duration,
    published: u64,
    others: HashMap<String, Runtimes>,
}

impl SharedRuntimes {
    pub fn create(dir: PathBuf, earlier: &Runtimes) -> Result<()> {
        fs::create_dir(&dir)?;
        Self::new(dir, EARLIER_ROUNDS.into(), None).publish(earlier)
    }

    pub fn new(dir: PathBuf, me: String, deadline: Option<Timestamp>) -> Self {
        let now = Timestamp::now();
        let (trade_at, interval) =
            (deadline.map(|_| now), (deadline.unwrap_or(now) - now) / TRADES);
        Self { dir, me, trade_at, interval, published: 0, others: HashMap::new() }
    }

    /// Gives this job's runtimes and gets those of the others, when that is due.
    pub fn trade(&mut self, own: &Runtimes, now: Timestamp) -> Option<Runtimes> {
        *self.trade_at.as_mut().filter(|at| now >= **at)? = now + self.interval;
        self.publish(own).and_then(|()| self.gather()).inspect_err(complain).ok()
    }

    /// Leaves this job's runtimes for those that start later.
    pub fn close(mut self, own: &Runtimes) {
        _ = self.publish(own).inspect_err(complain);
    }

    fn publish(&mut self, own: &Runtimes) -> Result<()> {
        if own.count() > self.published {
            files::replace(&self.dir.join(&self.me), &own.to_bytes())?;
            self.published = own.count();
        }
        Ok(())
    }

    /// All that this job has heard from the others. An unreadable file only tells it less.
    fn gather(&mut self) -> Result<Runtimes> {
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

/// The cases can run without it.
fn complain(error: &anyhow::Error) {
    warn!("cannot share runtimes: {error:#}");
}
