//! Follows the farm's inbox for one job: which cases are pushed or withdrawn, and whether to wait
//! for more.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use crate::case::CaseId;
use crate::executor::News;
use crate::schedule::{ClaimRange, Segment};
use crate::state::Round;
use crate::store::inbox::{Body, Inbox};
use crate::time::Timestamp;

/// The shortest time between looks at the inbox, each of which is one listing of a small folder. A
/// job with a free slot looks this often, and so does one that wakes anyway.
pub const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// A job whose slots are all busy has only withdrawals to look for.
const BUSY_INTERVAL: Duration = Duration::from_secs(4);
/// The default of `linger`, for jobs. A local run has no node to give back, and waits for `close`.
const USUAL_LINGER: Duration = Duration::from_secs(60);

pub struct Arrivals {
    inbox: Inbox,
    looked_at: Timestamp,
    /// When the job last started a case.
    pub started_at: Timestamp,
    /// The end of each run of withdrawn ids, by its start. No two runs touch.
    withdrawn: BTreeMap<u64, u64>,
    is_open: bool,
    linger: Duration,
    /// When the job will have been idle for long enough to leave.
    linger_until: Option<Timestamp>,
    /// Whether the event loop has yet to hear of some messages.
    has_news: bool,
}

impl Arrivals {
    pub fn of(round: &Round) -> Self {
        let usual = if round.plan.submission.is_some() { USUAL_LINGER } else { Duration::MAX };
        Self {
            inbox: round.inbox(),
            looked_at: Timestamp::default(),
            started_at: Timestamp::default(),
            withdrawn: BTreeMap::new(),
            is_open: round.plan.is_open,
            linger: round.plan.config.linger.unwrap_or(usual),
            linger_until: None,
            has_news: false,
        }
    }

    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn is_withdrawn(&self, CaseId(id): CaseId) -> bool {
        self.withdrawn.range(..=id).next_back().is_some_and(|(_, end)| id < *end)
    }

    /// Whether the messages of all the pushed cases in the range have been read.
    pub fn knows(&self, range: &ClaimRange) -> bool {
        let is_known = |place: u64| match Segment::of(place) {
            (Segment::Pushed, index) => index < self.inbox.position().cases,
            _ => true,
        };
        let arranged = range.arrangement.iter().flat_map(|it| it.near.iter().chain(&it.far));
        is_known(range.positions.end - 1) && arranged.copied().all(is_known)
    }

    /// Whether a look is due. If so, this counts as that look.
    pub fn take_turn(&mut self, now: Timestamp) -> bool {
        let is_due = now - self.looked_at >= LOOK_INTERVAL;
        if is_due {
            self.looked_at = now;
        }
        is_due
    }

    /// Returns when to wake for the next look. While short cases run, that is as soon as it is due.
    /// Otherwise it would come when cases had just ended, and their slots would wait for it.
    pub fn wake_at(&self, is_hungry: bool) -> Timestamp {
        let is_starting = self.looked_at < self.started_at + LOOK_INTERVAL;
        self.looked_at + if is_hungry || is_starting { LOOK_INTERVAL } else { BUSY_INTERVAL }
    }

    pub fn seems_to_have_more(&mut self) -> Result<bool> {
        self.inbox.seems_to_have_more()
    }

    /// Reads every message that has been sent, and returns the indices of the newly pushed cases.
    pub fn read(&mut self) -> Result<Range<u64>> {
        let (known, mut withdrawn) = (self.inbox.position().cases, Vec::new());
        for message in self.inbox.catch_up()? {
            match &message.body {
                Body::Withdraw(ids) => withdrawn.extend(ids.0.iter().cloned()),
                Body::Close => self.is_open = false,
                Body::Push(_) => {}
                Body::Repeat(_) | Body::Reserve(_) => continue,
            }
            self.has_news = true;
        }
        withdrawn.into_iter().for_each(|ids| self.withdraw(ids));
        Ok(known..self.inbox.position().cases)
    }

    /// Returns what the event loop has yet to hear, given the cases that the job holds.
    pub fn take_news(&mut self, held: impl Iterator<Item = CaseId>, now: Timestamp) -> News {
        let has_lingered = self.linger_until.is_some_and(|until| now >= until);
        if !std::mem::take(&mut self.has_news) {
            return News { is_worth_a_claim: has_lingered, withdrawn: Vec::new() };
        }
        let mut withdrawn = Vec::from_iter(held.filter(|case| self.is_withdrawn(*case)));
        withdrawn.sort_unstable();
        News { is_worth_a_claim: true, withdrawn }
    }

    /// Whether a job that is idle should wait for more cases. The wait begins at the first call.
    pub fn lingers(&mut self, now: Timestamp) -> bool {
        self.is_open && now < *self.linger_until.get_or_insert(now + self.linger)
    }

    pub fn is_lingering(&self) -> bool {
        self.is_open && self.linger_until.is_some()
    }

    /// Expects no more cases, as after `farm close`.
    pub fn close(&mut self) {
        (self.is_open, self.has_news) = (false, true);
    }

    pub fn stop_lingering(&mut self) {
        self.linger_until = None;
    }

    fn withdraw(&mut self, Range { mut start, mut end }: Range<u64>) {
        while let Some((&first, &last)) = self.withdrawn.range(..=end).next_back()
            && last >= start
        {
            self.withdrawn.remove(&first);
            (start, end) = (start.min(first), end.max(last));
        }
        self.withdrawn.insert(start, end);
    }
}
