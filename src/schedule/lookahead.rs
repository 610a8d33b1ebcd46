//! Packs a list's cases when they differ in size.
//!
//! Taking them in turn would leave gaps. So a job claims more than can start, and starts the largest
//! that fit, until its hosts are full. It then hands the others back at once, unless they are short,
//! so that no job sits on cases while another is idle. Such cases are the first to be claimed again.

use super::{Action, Demand, End, Scheduler, Ticket};
use crate::time::Timestamp;

/// A job looks at a case for each of its CPUs, within these bounds. Each look reads their lines.
const LOOKAHEAD: (u64, u64) = (32, 512);

#[derive(Clone, Copy)]
pub(super) struct Lookahead {
    /// The most cases to choose among.
    cases: u64,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// The job has no claimed case that it could hand back.
    Empty,
    Choosing,
    /// The job has handed back all that did not fit. Another look is useless until a case ends.
    Resting,
}

impl Scheduler {
    /// Says that the cases of the list differ in size.
    pub fn expect_mixed_sizes(&mut self) {
        if self.lookahead.is_none() {
            let cases = self.hosts.cpus().clamp(LOOKAHEAD.0, LOOKAHEAD.1);
            self.lookahead = Some(Lookahead { cases, stage: Stage::Empty });
        }
    }

    /// Weighs a case by how much of a host it takes. Large cases go first, and small ones fill in.
    pub(super) fn weight(&self, ticket: &Ticket) -> u64 {
        (self.hosts.shares(ticket.room).sum::<f64>() * 1e9) as u64
    }

    /// Whether to claim more cases, given that none of those at hand can start.
    pub(super) fn wants_more_to_choose(&self, lookahead: Lookahead) -> bool {
        let has_room = self.hosts.has_open_room() || self.hosts.short_queue(&self.pace).is_some();
        match self.ready.len() as u64 {
            // The case for which a host is reserved has been handed back too.
            0 => has_room || self.reservation.holds_a_host(),
            at_hand => has_room && 2 * at_hand <= lookahead.cases,
        }
    }

    pub(super) fn demand_to_choose(&self, lookahead: Lookahead) -> Demand {
        let at_least = self.hosts.free_slots().clamp(1, lookahead.cases / 2);
        let at_most = self.pace.batch(self.running.len() as u64).max(lookahead.cases);
        let is_adding = self.is_choosing();
        Demand { at_least, at_most, end: End::Near, is_for_choosing: true, is_adding }
    }

    pub(super) fn is_choosing(&self) -> bool {
        self.lookahead.is_some_and(|it| it.stage == Stage::Choosing) && !self.ready.is_empty()
    }

    /// Hands back the cases that have not started, unless they soon will.
    pub(super) fn stop_choosing(&mut self, now: Timestamp) -> Option<Action> {
        let are_soon_done = || self.pace.are_soon_done(self.ready.len(), self.running.len());
        (self.is_choosing() && !are_soon_done()).then(|| self.hand_back_choices(now))
    }

    pub(super) fn hand_back_choices(&mut self, now: Timestamp) -> Action {
        self.set_stage(Stage::Resting);
        self.pace.rest(now);
        self.overrun_at = None;
        self.release_all_but(0)
    }

    /// Has the job look again at the cases that it has handed back, since room has come free.
    pub(super) fn look_again(&mut self) {
        if self.lookahead.is_some_and(|it| it.stage == Stage::Resting) {
            self.set_stage(Stage::Empty);
            self.pace.found_work();
        }
    }

    pub(super) fn set_stage(&mut self, stage: Stage) {
        self.lookahead.iter_mut().for_each(|lookahead| lookahead.stage = stage);
    }
}
