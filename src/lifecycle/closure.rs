//! Notices that a round has been closed, without asking the file system for every case.

use std::time::Duration;

use crate::case::Stop;
use crate::farm::round::Round;
use crate::schedule::Event;
use crate::time::Timestamp;

/// This is only a backstop, since whoever closes a round ends its workers too.
const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Closure {
    check_at: Timestamp,
}

impl Closure {
    pub fn check(&mut self, round: &Round) -> Option<Event> {
        let now = Timestamp::now();
        let is_due = now >= self.check_at;
        if is_due {
            self.check_at = now + INTERVAL;
        }
        (is_due && round.is_closed()).then_some(Event::Stop(Stop::RoundClosed))
    }
}
