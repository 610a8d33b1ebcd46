//! Lets a round's jobs learn from each other's runtimes, through a small file each in `evidence/`.
//!
//! The event loop publishes and gathers [`RuntimeStats`] whenever the scheduler asks for an exchange.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::{files, frames};
use crate::format::stats::{self, Stats};
use crate::format::stored_as;
use crate::schedule::{Features, Observation, RuntimeStats, Seen};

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
        files::replace(&self.dir.join(&self.me), &frames::encode(&Stats::from(own.clone()))?)
    }

    /// Returns what the earlier rounds and some other jobs have published. It skips unreadable files.
    pub fn gather(&self) -> Result<RuntimeStats> {
        let mut names = files::names_in(&self.dir)?;
        names.retain(|name| *name != self.me);
        fastrand::shuffle(&mut names);
        names.sort_by_key(|name| name != EARLIER_ROUNDS);
        let read = |name: &String| frames::read_one::<Stats>(&self.dir.join(name)).ok().flatten();
        let heard =
            names.iter().take(MOST_READS).filter_map(read).filter_map(|it| it.try_into().ok());
        Ok(heard.fold(RuntimeStats::default(), |all, one| all.merged(&one)))
    }
}

stored_as!(enum Seen = stats::Seen { Finished(runtime), AtLeast(runtime) });

impl From<RuntimeStats> for Stats {
    fn from(RuntimeStats { finished, unfinished, sample }: RuntimeStats) -> Self {
        let sample = sample.into_iter().map(|it| (it.features.0, it.seen.into())).collect();
        Self { finished: finished.into(), unfinished: unfinished.into(), sample }
    }
}

impl TryFrom<Stats> for RuntimeStats {
    type Error = anyhow::Error;

    fn try_from(Stats { finished, unfinished, sample }: Stats) -> Result<Self> {
        let read = |(it, seen)| Observation { features: Features(it), seen: Seen::from(seen) };
        let sample = sample.into_iter().map(read).collect();
        Ok(Self { finished: finished.try_into()?, unfinished: unfinished.try_into()?, sample })
    }
}
