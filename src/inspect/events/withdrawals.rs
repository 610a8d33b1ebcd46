//! Follows the farm's inbox for the cases that `farm kill --only` has withdrawn.

use std::collections::VecDeque;

use anyhow::Result;

use crate::case::CaseId;
use crate::state::Farm;
use crate::store::inbox::{Body, Inbox, Position};

pub struct Withdrawals {
    inbox: Inbox,
    /// How many of the withdrawals still to be read have been given by an earlier reader.
    to_skip: u64,
    /// Those that have been read and not given, each with the position of its message.
    waiting: VecDeque<(Position, CaseId)>,
}

impl Withdrawals {
    /// Starts after the farm's first `given` withdrawals.
    pub fn after(farm: &Farm, given: u64) -> Self {
        Self { inbox: farm.inbox(Position::default()), to_skip: given, waiting: VecDeque::new() }
    }

    pub fn catch_up(&mut self) -> Result<()> {
        for message in self.inbox.catch_up()? {
            if let Body::Withdraw(ids) = &message.body {
                let skipped = self.to_skip.min(ids.len());
                self.to_skip -= skipped;
                self.waiting.extend(ids.iter().skip(skipped as usize).map(|id| (message.at, id)));
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Takes the next withdrawn case, unless its message lies at `end` or later.
    pub fn take_before(&mut self, end: Option<Position>) -> Option<CaseId> {
        let (at, case) = *self.waiting.front()?;
        end.is_none_or(|end| at < end).then(|| self.waiting.pop_front()).map(|_| case)
    }
}
