//! Notices a host on which every case fails at once, before it has used up the table.
//!
//! Neighbouring lines often share a mistake. So a host whose first cases fail is only a suspect. The
//! scheduler then claims from the far end of the list, and closes the host if those cases fail too.

use std::time::Duration;

use super::HostId;
use crate::case::{CaseId, Failure, Outcome};

/// A host fails a trial if so many of its cases fail, each within [`AT_ONCE`].
const CASES_PER_TRIAL: usize = 8;
pub(super) const AT_ONCE: Duration = Duration::from_secs(5);
/// The exit code by which a case says that it could run, and has failed for a reason of its own.
const OWN_FAULT: Outcome = Outcome::Failed(Failure::Exit(117));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// The host has failed its first trial.
    Suspect,
    /// The host has failed its second trial too.
    Broken,
}

/// Follows the first cases to start on a host. Judging by the first to end would be unfair, since
/// quick failures always end first.
#[derive(Default, Clone)]
struct Trial {
    watched: Vec<CaseId>,
    failed: usize,
}

#[derive(Default)]
pub struct Breaker {
    /// The present trial of each host, or `None` once its trials are over.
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

    /// Stops watching a case, and returns whether it was being watched.
    pub fn forget(&mut self, host: HostId, case: CaseId) -> bool {
        let trial = self.trials[host.0].as_mut();
        trial.is_some_and(|trial| trial.watched.extract_if(.., |c| *c == case).count() > 0)
    }

    /// Notes the end of a case, and returns what that newly shows about its host.
    pub fn judge(
        &mut self,
        host: HostId,
        case: CaseId,
        outcome: Outcome,
        runtime: Duration,
    ) -> Option<Finding> {
        let watched = self.forget(host, case);
        let trial = self.trials[host.0].as_mut()?;
        if matches!(outcome, Outcome::Succeeded | OWN_FAULT) || runtime >= AT_ONCE {
            self.end_trials(host);
            return None;
        }
        trial.failed += usize::from(watched && outcome.is_result());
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
