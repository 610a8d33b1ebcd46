//! What an event says of a case.

use anyhow::Result;
use chrono::SecondsFormat;
use serde::Serialize;

use super::cursor::Cursor;
use super::retries::End;
use crate::case::{CaseId, RoundNumber};
use crate::state::{Frozen, Round, State};

/// The fields have the names and meanings of those in `farm status --all --json`.
#[derive(Serialize)]
pub struct Event<'a> {
    id: CaseId,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    state: &'static str,
    exit_code: Option<i32>,
    signal: Option<i32>,
    cause: Option<String>,
    seconds: Option<f64>,
    started: Option<String>,
    round: Option<RoundNumber>,
    host: Option<&'a str>,
    command: Option<&'a str>,
    cursor: String,
}

impl<'a> Event<'a> {
    pub(super) fn of(
        end: &'a End,
        round: RoundNumber,
        line: Line<'a>,
        cursor: &Cursor,
    ) -> Result<Self> {
        let End { case, failure, started, runtime, host } = end;
        Ok(Self {
            id: *case,
            name: line.name,
            state: failure.map_or(State::Succeeded, |_| State::Failed).name(),
            exit_code: failure.map_or(Some(0), |failure| failure.exit_code()),
            signal: failure.and_then(|failure| failure.signal()),
            cause: failure.map(|failure| failure.to_string()),
            seconds: Some(runtime.as_micros() as f64 / 1e6),
            started: Some(started.local().to_rfc3339_opts(SecondsFormat::Millis, false)),
            round: Some(round),
            host: host.as_deref(),
            command: line.command,
            cursor: cursor.word()?,
        })
    }

    /// A withdrawal is no attempt, so the fields that describe one are empty.
    pub(super) fn of_withdrawn(id: CaseId, line: Line<'a>, cursor: &Cursor) -> Result<Self> {
        Ok(Self {
            id,
            name: line.name,
            state: State::Withdrawn.name(),
            exit_code: None,
            signal: None,
            cause: None,
            seconds: None,
            started: None,
            round: None,
            host: None,
            command: line.command,
            cursor: cursor.word()?,
        })
    }
}

/// What the table has on a case.
pub struct Line<'a> {
    name: Option<&'a str>,
    command: Option<&'a str>,
}

/// Finds cases in a round's table, which may grow while it is in use.
#[derive(Default)]
pub struct Commands {
    /// The table, with the round that froze it.
    table: Option<(RoundNumber, Frozen)>,
    is_fresh: bool,
}

impl Commands {
    /// Lets the next unknown id bring the table up to date.
    pub fn allow_refresh(&mut self) {
        self.is_fresh = false;
    }

    pub fn find(&mut self, round: &Round, case: CaseId) -> Result<Line<'_>> {
        let origin = round.plan.origin;
        let table = match self.table.take() {
            Some((of, table))
                if of == origin && (self.is_fresh || table.index_of(case).is_some()) =>
            {
                table
            }
            // A table grows only by pushes, so a driver's every batch need not cost a whole reading.
            Some((of, mut table)) if of == origin && !table.has_names() => {
                self.is_fresh = true;
                table.catch_up(&round.farm)?;
                table
            }
            _ => {
                self.is_fresh = true;
                round.cases()?
            }
        };
        let (_, table) = &*self.table.insert((origin, table));
        let index = table.index_of(case);
        let name = index.and_then(|index| table.name(index));
        Ok(Line { name, command: index.map(|index| table.command(index)) })
    }
}
