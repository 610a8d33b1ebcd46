//! Keeps a frozen table up to date with the inbox, and carries pushed cases over to the next one.

use std::sync::OnceLock;

use anyhow::{Result, bail};

use super::Frozen;
use crate::case::CaseId;
use crate::problem::Problem;
use crate::state::{Farm, Ids};
use crate::store::inbox::{Body, Position};

impl Frozen {
    /// The cases that have been pushed to a farm that has had no round.
    pub fn of_pushed(farm: &Farm) -> Result<Self> {
        let mut cases = Self::empty(Ids::Counted, CaseId(1));
        cases.catch_up(farm).map(|()| cases)
    }

    /// How far the messages of the inbox have been applied.
    pub fn inbox(&self) -> Position {
        self.inbox
    }

    /// How many of the cases were there when the user's round began. The others follow them.
    pub fn len_at_start(&self) -> usize {
        self.at_start
    }

    /// Applies the messages that have come since.
    pub fn catch_up(&mut self, farm: &Farm) -> Result<()> {
        self.catch_up_to(farm, Position { messages: u64::MAX, cases: 0 })
    }

    /// Applies the messages before `end`.
    pub fn catch_up_to(&mut self, farm: &Farm, end: Position) -> Result<()> {
        if self.inbox >= end || self.ids == Ids::Named {
            return Ok(());
        }
        let mut inbox = farm.inbox(self.inbox);
        inbox.catch_up()?;
        for message in inbox.messages().iter().take_while(|message| message.at < end) {
            match &message.body {
                Body::Push(push) => {
                    let commands = inbox.commands(message.at.cases..message.end().cases)?;
                    for (id, command) in push.ids.iter().zip(commands) {
                        self.push(id, push.round, &command);
                        self.entries.last_mut().expect("it has one").is_pushed =
                            !push.is_from_table;
                    }
                }
                Body::Withdraw(ids) => self.set_withdrawn(ids.iter(), true),
                Body::Repeat(_) | Body::Close | Body::Reserve(_) => {}
            }
            self.inbox = message.end();
        }
        Ok(())
    }

    pub fn set_withdrawn(&mut self, ids: impl Iterator<Item = CaseId>, is_withdrawn: bool) {
        for id in ids {
            if let Some(index) = self.index_of(id) {
                self.entries[index].is_withdrawn = is_withdrawn;
            }
        }
    }

    /// Takes out the pushed cases, and leaves those that are lines of the user's table.
    pub fn split_off_pushed(&mut self) -> Self {
        let entries = self.entries.extract_if(.., |entry| entry.is_pushed).collect();
        self.by_id = OnceLock::new();
        Self { text: self.text.clone(), entries, ..Self::empty(self.ids, self.next_id) }
    }

    /// Takes over what the user's file does not tell: which of the `earlier` lines are withdrawn,
    /// and the `pushed` cases.
    pub fn inherit(&mut self, earlier: &Self, pushed: &Self) -> Result<()> {
        let ids = || pushed.iter().map(|case| case.id);
        if let Some(taken) = ids().find(|id| self.index_of(*id).is_some()) {
            let last = ids().fold(taken, CaseId::max);
            if self.has_own_ids() {
                bail!(Problem::new(
                    format!("table.dat has a line with the id {taken}, which a pushed case has"),
                    format!("give the new lines ids above {last}"),
                ));
            }
            // Only cases that were pushed before the first round can be in the way of counted ids.
            for entry in self.entries.iter_mut().filter(|entry| entry.id >= taken) {
                entry.id.0 += last.0 + 1 - taken.0;
                self.next_id = self.next_id.max(CaseId(entry.id.0 + 1));
            }
        }
        for case in pushed.iter() {
            self.push(case.id, case.since, case.command);
            self.entries.last_mut().expect("it has one").is_pushed = true;
        }
        let withdrawn = earlier.iter().chain(pushed.iter()).filter(|case| case.is_withdrawn);
        self.set_withdrawn(withdrawn.map(|case| case.id), true);
        (self.inbox, self.at_start) = (earlier.inbox, self.len());
        Ok(())
    }
}
