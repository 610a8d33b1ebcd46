//! What the event loop asks of a table, a DAG or a model.

use std::time::Duration;

use anyhow::Result;

use super::claim::CaseList;
use crate::case::{CaseId, Outcome, Stop};
use crate::schedule::{Event, ForecastInput, HostId};
use crate::time::Timestamp;
use crate::worker::Assignment;

/// What a source has for a scheduler that asks for more cases.
pub enum Available<'a> {
    /// The answer, which needs no claim.
    Known(Event),
    /// The list from which the event loop must [`claim`](super::claim) the cases.
    ToClaim(&'a mut dyn CaseList),
}

/// What a source has heard from outside the job.
#[derive(Default)]
pub struct News {
    /// Whether a claim may now have another answer.
    pub is_worth_a_claim: bool,
    /// Cases that were offered to this job, and that the user has withdrawn since.
    pub withdrawn: Vec<CaseId>,
}

/// Where a job's cases come from.
pub trait Source {
    fn available(&mut self) -> Result<Available<'_>>;

    /// Whether the cases of the list differ in size, as far as is known by now.
    fn has_mixed_sizes(&self) -> bool {
        false
    }

    /// Looks for news, if that is due. It is called whenever the job wakes.
    fn news(&mut self, _now: Timestamp) -> Result<News> {
        Ok(News::default())
    }

    /// When the job should wake to look for news.
    fn wake_at(&self) -> Option<Timestamp> {
        None
    }

    /// Called when the job is idle and a claim has found nothing left. Returns the answer that the
    /// scheduler gets in its place. Any but [`Event::NothingLeft`] keeps the job.
    fn run_dry(&mut self, _now: Timestamp) -> Result<Event> {
        Ok(Event::NothingLeft)
    }

    /// Describes a case that was offered, so that the scheduler can forecast its runtime.
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_>;

    /// Why no more cases may start, if that is so.
    fn stop_reason(&mut self) -> Option<Stop> {
        None
    }

    /// How to run a case that was offered. Called for each attempt.
    fn start(&mut self, case: CaseId, host: HostId) -> Result<Assignment>;

    /// Writes what a case forwarded. An error fails the case.
    fn deliver(&mut self, _case: CaseId, _parts: &[Vec<u8>]) -> Result<()> {
        Ok(())
    }

    /// Hears of the end of each attempt.
    fn ended(&mut self, _case: CaseId, _outcome: Outcome, _runtime: Duration) -> Result<()> {
        Ok(())
    }

    /// Hears of the end of a case's last attempt, which may make others ready.
    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>>;

    fn release(&mut self, _cases: &[CaseId]) -> Result<()> {
        Ok(())
    }

    /// Forgets which cases did not fit, since the job may have more time now.
    fn reconsider(&mut self) {}
}
