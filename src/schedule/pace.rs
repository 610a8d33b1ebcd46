//! Tells the scheduler how many cases to claim and to queue, from how fast cases have been ending,
//! and how long to pause after a claim that found nothing.

use std::time::Duration;

use crate::time::Timestamp;

/// A batch is usually this many seconds of work.
const BATCH_SECONDS: f64 = 1.0;
/// A claim takes several operations of the file system, so short cases come in batches of this
/// many, if that is no more than so many seconds of work.
const THRIFTY_BATCH: (u64, f64) = (256, 60.0);
/// The seconds of work that wait at a remote host. They cover a round trip between two MPI ranks.
const QUEUE_SECONDS: f64 = 0.05;
/// Cases this long are not queued, since a round trip costs little beside them.
const LONG_CASE_SECONDS: f64 = 5.0;
/// The mean follows about this many recent cases.
const MEMORY: u64 = 64;
/// The most cases in a batch, which bounds a worker's memory.
const LARGEST_BATCH: u64 = 20_000;
/// The pause after a claim that found nothing. It doubles with each such claim.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Pace {
    mean_seconds: f64,
    samples: u64,
    pause: Duration,
    next_claim: Timestamp,
}

impl Pace {
    pub fn record(&mut self, runtime: Duration) {
        self.samples += 1;
        let weight = 1.0 / self.samples.min(MEMORY) as f64;
        self.mean_seconds += weight * (runtime.as_secs_f64() - self.mean_seconds);
    }

    /// Lets the next few cases outweigh the mean, as they may have become slower than it says.
    pub fn forget(&mut self) {
        self.samples = self.samples.min(MEMORY / 4);
    }

    /// Returns how many cases to claim at once.
    pub fn batch(&self, slots: u64) -> u64 {
        let usual = self.cases_in(BATCH_SECONDS, slots);
        let thrifty = self.cases_in(THRIFTY_BATCH.1, slots).min(THRIFTY_BATCH.0);
        if usual < 2 { usual } else { usual.max(thrifty).min(LARGEST_BATCH) }
    }

    /// Whether `waiting` cases are so little work for `slots` that other jobs can do without them.
    pub fn are_soon_done(&self, waiting: usize, slots: usize) -> bool {
        waiting as u64 <= self.cases_in(THRIFTY_BATCH.1, slots as u64)
    }

    /// Whether the `waiting` cases would take too long, at the rate of `started` cases in `time`.
    pub fn is_overrun(waiting: usize, started: u64, time: Duration) -> bool {
        waiting as f64 * time.as_secs_f64() >= 2.0 * THRIFTY_BATCH.1 * started as f64
    }

    /// How many cases a remote host should have waiting.
    pub fn queue_depth(&self, slots: u32) -> u32 {
        match self.samples > 0 && self.mean_seconds < LONG_CASE_SECONDS {
            true => self.cases_in(QUEUE_SECONDS, slots.into()).min(LARGEST_BATCH) as u32 + 1,
            false => 0,
        }
    }

    /// Returns how many cases the slots run in `seconds`, but never many more than have been seen,
    /// since a few quick cases prove little.
    fn cases_in(&self, seconds: f64, slots: u64) -> u64 {
        ((slots as f64 * seconds / self.mean_seconds) as u64).min(4 * self.samples)
    }

    pub fn next_claim(&self) -> Timestamp {
        self.next_claim
    }

    pub fn found_work(&mut self) {
        (self.pause, self.next_claim) = Default::default();
    }

    /// Puts the next claim off for as long as may be.
    pub fn rest(&mut self, now: Timestamp) {
        self.next_claim = now + LONGEST_PAUSE;
    }

    pub fn found_nothing(&mut self, now: Timestamp) {
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.next_claim = now + self.pause;
    }
}
