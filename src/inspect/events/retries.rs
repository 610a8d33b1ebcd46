//! Decides, without I/O, which attempts in a job give an event: each case's last.
//!
//! A retry may be in another rank's journal, and be read before the failure that caused it. So
//! whether a case has had its event depends only on which records have been read, not on their order.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use crate::case::{CaseId, Failure};
use crate::time::Timestamp;

/// An attempt that succeeded or failed.
pub struct End {
    pub case: CaseId,
    pub failure: Option<Failure>,
    pub started: Timestamp,
    pub runtime: Duration,
    pub host: Option<Rc<str>>,
}

/// How often a job tries each case.
pub struct Tries {
    pub usual: u32,
    /// The tasks that give their own number.
    pub own: HashMap<CaseId, u32>,
}

impl Tries {
    pub fn allows_retries(&self) -> bool {
        self.usual > 1 || !self.own.is_empty()
    }

    pub fn of(&self, case: CaseId) -> u32 {
        self.own.get(&case).copied().unwrap_or(self.usual)
    }
}

/// What one job has done with the cases that it may try more than once.
#[derive(Default)]
pub struct Retries(HashMap<CaseId, Attempts>);

#[derive(Default)]
struct Attempts {
    last_start: Timestamp,
    has_succeeded: bool,
    failures: u32,
    last_failure: Option<Box<End>>,
}

impl Retries {
    pub fn note_start(&mut self, case: CaseId, at: Timestamp, tries: u32) {
        if tries > 1 {
            let attempts = self.0.entry(case).or_default();
            attempts.last_start = attempts.last_start.max(at);
        }
    }

    /// Returns the case's last attempt, if it has now succeeded or used up its tries.
    pub fn note_end(&mut self, end: End, tries: u32) -> Option<End> {
        if tries <= 1 {
            return Some(end);
        }
        let attempts = self.0.entry(end.case).or_default();
        if end.failure.is_none() {
            attempts.has_succeeded = true;
            return Some(end);
        }
        let later = attempts.last_failure.take().filter(|other| other.started > end.started);
        let last = later.unwrap_or_else(|| Box::new(end));
        attempts.failures = (attempts.failures + 1) % tries;
        if attempts.failures == 0 {
            return Some(*last);
        }
        attempts.last_failure = Some(last);
        None
    }

    /// Returns the failures whose retry never started, in the order of their ids.
    pub fn unretried(self) -> Vec<End> {
        let unsettled = self.0.into_values().filter(|it| !it.has_succeeded);
        let last =
            unsettled.filter_map(|it| it.last_failure.filter(|end| end.started >= it.last_start));
        let mut ends = Vec::from_iter(last.map(|end| *end));
        ends.sort_unstable_by_key(|end| end.case);
        ends
    }
}
