//! Notices a host on which everything fails at once, before it can eat the table.
//!
//! Neighbouring lines often share a mistake. So a host whose first cases fail is only a suspect,
//! and is found broken if cases from the far end of the list fail too.

use std::time::Duration;

use super::HostId;
use crate::case::{CaseId, Outcome};

const CASES_PER_TRIAL: usize = 8;
const AT_ONCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Suspect,
    Broken,
}

/// Follows the first cases to start, as the first to end would always be the failures.
#[derive(Default, Clone)]
struct Trial {
    watched: Vec<CaseId>,
    failed: usize,
}

#[derive(Default)]
pub struct Breaker {
    /// `None` once a host's trials are over.
    trials: Vec<Option<Trial>>,
    suspects: Vec<HostId>,
}

impl Breaker {
    pub fn new(hosts: usize) -> Self {
        Self { trials: vec![Some(Trial::default()); hosts], suspects: Vec::new() }
    }

    pub fn has_suspect(&self) -> bool {
        !self.suspects.is_empty()
    }

    pub fn watch(&mut self, host: HostId, case: CaseId) {
        if let Some(trial) = &mut self.trials[host.0]
            && trial.watched.len() + trial.failed < CASES_PER_TRIAL
        {
            trial.watched.push(case);
        }
    }

    /// Returns whether the case was being watched.
    pub fn forget(&mut self, host: HostId, case: CaseId) -> bool {
        let trial = self.trials[host.0].as_mut();
        trial.is_some_and(|trial| trial.watched.extract_if(.., |c| *c == case).count() > 0)
    }

    pub fn judge(
        &mut self,
        host: HostId,
        case: CaseId,
        outcome: Outcome,
        runtime: Duration,
    ) -> Option<Finding> {
        let watched = self.forget(host, case);
        let trial = self.trials[host.0].as_mut()?;
        if outcome == Outcome::Succeeded || runtime >= AT_ONCE {
            self.end_trials(host);
            return None;
        }
        trial.failed += usize::from(watched && outcome != Outcome::Interrupted);
        if trial.failed < CASES_PER_TRIAL {
            None
        } else if self.suspects.contains(&host) {
            self.end_trials(host);
            Some(Finding::Broken)
        } else {
            *trial = Trial::default();
            self.suspects.push(host);
            Some(Finding::Suspect)
        }
    }

    fn end_trials(&mut self, host: HostId) {
        self.trials[host.0] = None;
        self.suspects.retain(|suspect| *suspect != host);
    }
}
