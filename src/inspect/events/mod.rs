//! Turns the journals into a stream of events, one for each case that ends.
//!
//! [`Events`] goes through the rounds in order. `round` finds a round's journals, `job` reads what
//! they have gained, and `retries` decides which attempts give an event. `withdrawals` has the cases
//! that ended without one. `event` adds the command, and the `cursor` from which another reader can
//! go on.

mod cursor;
mod event;
mod finished;
mod job;
mod retries;
mod round;
#[cfg(test)]
mod tests;
mod withdrawals;

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use self::cursor::Cursor;
use self::event::Commands;
pub use self::event::Event;
use self::round::RoundReader;
use self::withdrawals::Withdrawals;
use crate::case::RoundNumber;
use crate::problem::Problem;
use crate::queue::Activity;
use crate::state::{Farm, Round, WorkerName};

pub struct Events {
    farm: Farm,
    cursor: Cursor,
    /// The reader of the cursor's round.
    reader: Option<RoundReader>,
    withdrawals: Withdrawals,
    commands: Commands,
    /// The workers whose job or local run is known to have ended.
    gone: BTreeSet<(RoundNumber, WorkerName)>,
}

impl Events {
    /// Starts after the event that had `cursor`, or else at the farm's first.
    pub fn after(farm: &Farm, cursor: Option<&str>) -> Result<Self> {
        let cursor = cursor.map_or(Ok(Cursor::default()), Cursor::parse)?;
        let (reader, commands, gone) = Default::default();
        let withdrawals = Withdrawals::after(farm, cursor.withdrawn);
        let mut events = Self { farm: farm.clone(), cursor, reader, withdrawals, commands, gone };
        events.check_identity(&farm.round_numbers()?)?;
        Ok(events)
    }

    /// Returns what is alive, and notes the workers that are not. A worker that died has not closed
    /// its journal, so nothing else shows that no more will come.
    pub fn ask_what_is_alive(&mut self) -> Result<Activity> {
        // The listing comes first, since the answer says nothing of a job that is submitted later.
        let round = self.farm.round_numbers()?.pop().unwrap_or_default();
        let workers = self.farm.files_of(round).worker_names()?;
        let activity = Activity::of(&self.farm)?;
        let unfinished =
            |name: &_| self.cursor.round != round || !self.cursor.finished.contains(*name);
        let gone = workers
            .into_iter()
            .filter(unfinished)
            .filter(|name| !activity.may_be_running(round, *name));
        self.gone = gone.map(|name| (round, name)).collect();
        Ok(activity)
    }

    /// Gives the events that are new. After an error, this reader is of no further use.
    pub fn read(&mut self, give: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
        // The inbox comes first, so that the round of each withdrawal is among those listed.
        self.withdrawals.catch_up()?;
        let rounds = self.farm.round_numbers()?;
        self.check_identity(&rounds)?;
        for index in rounds.partition_point(|number| *number < self.cursor.round)..rounds.len() {
            let (number, next) = (rounds[index], rounds.get(index + 1).copied());
            self.read_round(number, next.is_some(), give)?;
            self.read_withdrawals(number, next, give)?;
        }
        Ok(())
    }

    /// Gives the withdrawals from before the `next` round began, since that may bring a case back.
    fn read_withdrawals(
        &mut self,
        number: RoundNumber,
        next: Option<RoundNumber>,
        give: &mut dyn FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        if self.withdrawals.is_empty() {
            return Ok(());
        }
        let round = Round::open(&self.farm, number)?;
        let next = next.map(|next| Round::open(&self.farm, next)).transpose()?;
        let end = next.map(|next| next.plan.inbox.unwrap_or_default());
        self.commands.allow_refresh();
        while let Some(case) = self.withdrawals.take_before(end) {
            self.cursor.withdrawn += 1;
            give(Event::of_withdrawn(case, self.commands.find(&round, case)?, &self.cursor)?)?;
        }
        Ok(())
    }

    fn read_round(
        &mut self,
        number: RoundNumber,
        is_over: bool,
        give: &mut dyn FnMut(Event) -> Result<()>,
    ) -> Result<()> {
        let workers = self.farm.files_of(number).worker_names()?;
        // A round that has had no job may yet be discarded, so the cursor does not enter it.
        if workers.is_empty() {
            return Ok(());
        }
        if number != self.cursor.round {
            self.cursor.enter(number);
            self.reader = None;
        }
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(RoundReader::open(&self.farm, number)?),
        };
        let is_gone = |name| is_over || self.gone.contains(&(number, name));
        self.commands.allow_refresh();
        reader.read(&workers, is_gone, &mut self.cursor, &mut |round, end, cursor| {
            give(Event::of(end, round.number, self.commands.find(round, end.case)?, cursor)?)
        })
    }

    /// Refuses a cursor from other records than these. One that has not moved yet fits any farm.
    fn check_identity(&mut self, rounds: &[RoundNumber]) -> Result<()> {
        let first = rounds.first().map(|first| Round::open(&self.farm, *first)).transpose()?;
        let created = first.map(|round| round.plan.created).unwrap_or_default();
        if self.cursor.is_at_start() {
            self.cursor.farm = created;
        }
        if self.cursor.farm != created
            || self.cursor.round > rounds.last().copied().unwrap_or_default()
        {
            bail!(Problem::new(
                "the cursor is from another farm, or from before `farm clean`",
                "start from this farm's first event, with `farm events` and no --after",
            ));
        }
        Ok(())
    }
}
