//! Notices that a round is to start no more cases, at almost no cost to the file system.

use std::fs::File;
use std::mem;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::{Mark, Round};
use crate::case::Stop;
use crate::store::fresh;
use crate::time::Timestamp;

/// How often to look whether the round has been killed or replaced. For `farm kill` this is only a
/// backstop, since it ends the workers too.
const INTERVAL: Duration = Duration::from_secs(30);
/// The longest that a worker goes by what NFS has cached of the drain switch.
const SWITCH_INTERVAL: Duration = Duration::from_secs(1);
/// A look at the switch by its name costs the file system an operation. That is little beside a long
/// case, so a worker takes one after a pause, and otherwise only this often.
const NAME_INTERVAL: Duration = Duration::from_secs(120);
/// A cancel frees a job's place before that job can record it. So for this long after its start, a
/// successor looks for such a record at its claims.
const CANCEL_DOUBT: Duration = Duration::from_secs(60);

pub struct StopCheck<'a> {
    round: &'a Round,
    drain_switch: Option<File>,
    refresh_switch_at: Timestamp,
    check_at: Timestamp,
    look_by_name_at: Timestamp,
    last_asked: Timestamp,
    /// What a look at the switch by its name has shown, where the open file could not.
    stop: Option<Stop>,
    /// Set while the job may owe its place to a cancel.
    doubt_until: Option<Timestamp>,
    look_for_cancel_at: Timestamp,
}

impl<'a> StopCheck<'a> {
    pub fn of(round: &'a Round) -> Self {
        Self {
            round,
            drain_switch: fresh::open(&round.files.drain_switch()).ok(),
            refresh_switch_at: Timestamp::now() + SWITCH_INTERVAL,
            check_at: Timestamp::default(),
            look_by_name_at: Timestamp::now() + NAME_INTERVAL,
            last_asked: Timestamp::now(),
            stop: None,
            doubt_until: None,
            look_for_cancel_at: Timestamp::default(),
        }
    }

    /// The check for the job with this index in the array.
    pub fn of_job(round: &'a Round, task: u32) -> Self {
        let doubt_until = round.plan.is_successor(task).then(|| Timestamp::now() + CANCEL_DOUBT);
        Self { doubt_until, ..Self::of(round) }
    }

    /// Says why to stop if the farm has been drained or moved, or has lost its records. It is cheap
    /// enough to call before each case.
    pub fn drained(&mut self) -> Option<Stop> {
        let now = Timestamp::now();
        let pause = now - mem::replace(&mut self.last_asked, now);
        if self.stop.is_none() && (pause >= SWITCH_INTERVAL || now >= self.look_by_name_at) {
            self.stop = self.look_by_name();
            self.look_by_name_at = now + NAME_INTERVAL;
            self.refresh_switch_at = now + SWITCH_INTERVAL;
        } else if now >= self.refresh_switch_at {
            self.refresh_switch_at = now + SWITCH_INTERVAL;
            // Once this node knows the new size, the open file shows what was written.
            fresh::refresh(&self.round.files.drain_switch());
        }
        let is_set = |file: &File| file.read_at(&mut [0], 0).is_ok_and(|bytes| bytes > 0);
        let is_drained = self.drain_switch.as_ref().is_some_and(is_set);
        if is_drained { Some(Stop::Drained) } else { self.stop.clone() }
    }

    fn look_by_name(&self) -> Option<Stop> {
        match fresh::stamp_of_listed(&self.round.files.drain_switch()) {
            // It may be a new file, if the one that is open was deleted.
            Ok(switch) => (switch.size > 0).then_some(Stop::Drained),
            Err(_) => self.round.is_gone().then_some(Stop::RoundClosed),
        }
    }

    /// Like [`Self::drained`], but now and then also looks whether the round has been killed or
    /// replaced.
    pub fn check(&mut self) -> Option<Stop> {
        let now = Timestamp::now();
        let is_due = now >= self.check_at;
        if is_due {
            self.check_at = now + INTERVAL;
        }
        self.drained().or_else(|| {
            let is_ended = (is_due && self.round.is_ended()) || self.follows_cancel(now);
            is_ended.then_some(Stop::RoundClosed)
        })
    }

    fn follows_cancel(&mut self, now: Timestamp) -> bool {
        if self.doubt_until.is_none() || now < self.look_for_cancel_at {
            return false;
        }
        self.doubt_until.take_if(|until| now >= *until);
        self.look_for_cancel_at = now + SWITCH_INTERVAL;
        fresh::exists(&self.round.files.mark_file(Mark::Cancelled))
    }
}
