//! When a job claims a batch of cases, and when it hands some back to the other jobs.

use std::time::Duration;

use super::{Action, Demand, End, Pace, Scheduler, Stage, Ticket, Urgency};
use crate::time::Timestamp;

/// How often the progress of a batch is checked. If it has slowed down, its rest goes to other jobs.
const OVERRUN: Duration = Duration::from_secs(2);

impl Scheduler {
    pub(super) fn wants_work(&self) -> bool {
        if let Some(lookahead) = self.lookahead.filter(|_| !self.breaker.has_suspect()) {
            return self.wants_more_to_choose(lookahead);
        }
        self.ready.is_empty()
            && (self.hosts.free_slots() > 0 || self.hosts.short_queue(&self.pace).is_some())
    }

    pub(super) fn claim(&mut self, now: Timestamp) -> Option<Action> {
        (self.stop.is_none() && self.wants_work() && now >= self.pace.next_claim()).then(|| {
            let at_least = self.hosts.free_slots().max(1);
            Action::Claim(match self.lookahead {
                _ if self.breaker.has_suspect() => Demand::new(at_least, at_least, End::Far),
                Some(lookahead) => self.demand_to_choose(lookahead),
                None => {
                    let at_most = self.pace.batch(self.hosts.slots()).max(at_least);
                    Demand::new(at_least, at_most, End::Near)
                }
            })
        })
    }

    /// Takes in the cases of a claim.
    pub(super) fn take_batch(&mut self, mut tickets: Vec<Ticket>, now: Timestamp) {
        for ticket in &mut tickets {
            let by_place = Urgency::by_place(self.offered);
            ticket.urgency = match self.lookahead {
                None => by_place,
                Some(_) => {
                    let (priority, weight) = (ticket.urgency.priority, self.weight(ticket));
                    Urgency { priority, weight, ..by_place }
                }
            };
            self.offered += 1;
        }
        self.set_stage(Stage::Choosing);
        (self.overrun_at, self.turnover) = (Some(now + OVERRUN), 0);
        self.take_in(tickets);
    }

    /// Hands the rest of a batch back if it has slowed down, and ends the holding once it is used up.
    pub(super) fn release_overrun(&mut self, now: Timestamp) -> Option<Action> {
        self.overrun_at.take_if(|at| now >= *at)?;
        let turnover = std::mem::take(&mut self.turnover);
        if !self.ready.is_empty() && !Pace::is_overrun(self.ready.len(), turnover, OVERRUN) {
            self.overrun_at = Some(now + OVERRUN);
            return None;
        }
        if self.is_choosing() {
            self.pace.forget();
            return Some(self.hand_back_choices(now));
        }
        // If slots are free, the first case is waiting for more. Released, it would be claimed again.
        let kept = (self.hosts.free_slots() as usize).min(self.ready.len());
        if self.ready.len() > kept {
            self.pace.forget();
        }
        if kept > 1 {
            self.overrun_at = Some(now + OVERRUN);
        }
        Some(self.release_all_but(kept))
    }

    pub(super) fn release_all_but(&mut self, kept: usize) -> Action {
        for (place, ticket) in self.ready.drain().into_iter().enumerate() {
            let is_retry = self.retrying.contains(&ticket.case);
            if (place < kept || is_retry) && self.stop.is_none() {
                self.ready.push(ticket);
            } else {
                self.give_up(ticket);
            }
        }
        // A job that is choosing will claim the same cases again.
        if !self.given_up.is_empty() && self.lookahead.is_none() {
            self.reservation.cancel(&mut self.hosts);
        }
        Action::Release(std::mem::take(&mut self.given_up))
    }

    /// Sets a case aside for other jobs or, if none can take it, in case the deadline moves.
    pub(super) fn give_up(&mut self, ticket: Ticket) {
        let is_retry = self.retrying.remove(&ticket.case);
        self.given_up.extend((!is_retry).then_some(ticket.case));
        self.end_time.refused.extend((is_retry || self.keeps_cases).then_some(ticket));
    }

    pub(super) fn release_given_up(&mut self) -> Option<Action> {
        (!self.given_up.is_empty()).then(|| Action::Release(std::mem::take(&mut self.given_up)))
    }
}
