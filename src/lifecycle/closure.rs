//! Notices that a round is to start no more cases, at almost no cost to the file system.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use crate::case::Stop;
use crate::farm::round::Round;
use crate::store::fresh;
use crate::time::Timestamp;

/// For `farm kill` this is only a backstop, since it ends the workers too.
const INTERVAL: Duration = Duration::from_secs(30);
/// The longest that a worker goes by what NFS has cached of the drain switch.
const SWITCH_INTERVAL: Duration = Duration::from_secs(1);

pub struct Closure<'a> {
    round: &'a Round,
    drain_switch: Option<File>,
    refresh_switch_at: Timestamp,
    check_at: Timestamp,
    /// What a look at the switch by its name has shown, where the open file could not.
    stop: Option<Stop>,
}

impl<'a> Closure<'a> {
    pub fn of(round: &'a Round) -> Self {
        Self {
            round,
            drain_switch: fresh::open(&round.files.drain_switch()).ok(),
            refresh_switch_at: Timestamp::now() + SWITCH_INTERVAL,
            check_at: Timestamp::default(),
            stop: None,
        }
    }

    /// Also notices a farm that has been moved, or has lost its records.
    pub fn drained(&mut self) -> Option<Stop> {
        let now = Timestamp::now();
        if now >= self.refresh_switch_at && self.stop.is_none() {
            self.refresh_switch_at = now + SWITCH_INTERVAL;
            // Once this node knows the new size, the open file shows what was written.
            self.stop = match fresh::stamp_of_listed(&self.round.files.drain_switch()) {
                // It may be a new file, if the one that is open was deleted.
                Ok(switch) => (switch.size > 0).then_some(Stop::Drained),
                Err(_) => self.round.is_gone().then_some(Stop::RoundClosed),
            };
        }
        let is_set = |file: &File| file.read_at(&mut [0], 0).is_ok_and(|bytes| bytes > 0);
        self.drain_switch
            .as_ref()
            .is_some_and(is_set)
            .then_some(Stop::Drained)
            .or(self.stop.clone())
    }

    /// Also looks, now and then, whether the round has been killed or replaced.
    pub fn check(&mut self) -> Option<Stop> {
        let now = Timestamp::now();
        let is_due = now >= self.check_at;
        if is_due {
            self.check_at = now + INTERVAL;
        }
        self.drained().or_else(|| (is_due && self.round.is_closed()).then_some(Stop::RoundClosed))
    }
}
