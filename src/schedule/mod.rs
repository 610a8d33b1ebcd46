//! Decides which case starts where, and when a job stops. It does no I/O, and reads no clock.
//!
//! A driver (`executor` in a real job, or `simulate`) reports what happens through
//! [`Scheduler::handle`], and carries out what [`Scheduler::next`] returns until that is `None`.
//! When the scheduler needs to know something, it asks for it with an [`Action`]. Cases may be
//! offered at any moment, so dependencies are the business of whoever offers them.
//!
//! - Where a case runs: [`ticket`], [`ready`], [`hosts`], [`gpus`], [`placement`] and [`breaker`].
//! - Which cases a job claims: [`batches`], [`pace`], [`lookahead`], [`segment`], [`sharing`],
//!   [`range`] and [`choice`].
//! - How many jobs wait to take over: [`rolling`].
//! - Whether a case has time: [`cutoff`], [`restart`], [`forecast`] and [`end_time`].
//! - When a job had best end: [`early_end`].

mod batches;
mod breaker;
mod choice;
mod cutoff;
mod early_end;
mod end_time;
mod forecast;
mod gpus;
mod hosts;
mod lookahead;
mod messages;
mod pace;
mod placement;
mod range;
mod ready;
mod restart;
pub mod rolling;
mod segment;
mod sharing;
#[cfg(test)]
mod tests;
mod ticket;

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};

pub use choice::{Candidate, Choice, Found, ListEntry, Unread};
pub use cutoff::{Cutoff, Rule, could_fit, had_whole_job};
pub use end_time::margin;
pub use forecast::{Features, ForecastInput, Forecaster, History, Observation, RuntimeStats, Seen};
pub use gpus::Devices;
pub use hosts::{Host, HostId};
pub use messages::{Action, Demand, Event};
pub use range::{Arrangement, ClaimRange, End};
pub use segment::Segment;
pub use sharing::{HolderWait, ListLayout};
pub use ticket::{Ticket, Urgency};

use self::breaker::{Breaker, Finding};
use self::end_time::EndTime;
use self::hosts::Hosts;
use self::lookahead::{Lookahead, Stage};
use self::pace::Pace;
use self::placement::{Placement, Reservation};
use self::ready::Ready;
use crate::case::{Again, CaseId, Outcome, Stop};
use crate::request::Room;
use crate::time::Timestamp;

/// The state of one job's scheduling.
#[derive(Default)]
pub struct Scheduler {
    hosts: Hosts,
    cutoff: Cutoff,
    end_time: EndTime,
    pace: Pace,
    breaker: Breaker,
    /// Whether the best case that fits always goes first, even if a larger one then waits for ever.
    is_strict: bool,
    reservation: Reservation,
    ready: Ready,
    /// Set if the cases of the list differ in size.
    lookahead: Option<Lookahead>,
    /// How many cases have come as [`Event::Offered`].
    offered: u64,
    /// The case that waits for [`Self::admit`], with its host.
    proposed: Option<(Ticket, Placement)>,
    /// The proposed case once it has been found to have time. Starting it is the next action.
    admitted: Option<(Ticket, Placement)>,
    /// The cases for the next [`Action::Release`].
    given_up: Vec<CaseId>,
    /// Whether the cases have come as [`Event::Ready`], so that no other job can take them.
    keeps_cases: bool,
    /// Ready cases that stay with this job, as another would not know how many tries are left.
    retrying: HashSet<CaseId>,
    running: HashMap<CaseId, (Ticket, HostId, Devices)>,
    /// Running cases that are to have no further attempt.
    withdrawn: HashSet<CaseId>,
    /// The case that started last, if it is to have the job to itself.
    alone: Option<CaseId>,
    /// Actions that [`Self::next`] will return before it decides anything else.
    decided: VecDeque<Action>,
    /// When to check the progress of the batch.
    overrun_at: Option<Timestamp>,
    /// How many cases have ended since that was last checked.
    turnover: u64,
    /// Why a case was last left for a later job.
    refusal: Option<Stop>,
    /// Whether more jobs will come for the cases that this one leaves.
    has_later_jobs: bool,
    /// When to ask again whether the job had best end.
    review_at: Option<Timestamp>,
    /// Once this is set, no more cases start.
    stop: Option<Stop>,
}

impl Scheduler {
    /// The scheduler of a job that began at `began`, and that `rule` stops before its `deadline`.
    pub fn new(
        hosts: Vec<Host>,
        rule: Rule,
        began: Timestamp,
        deadline: Option<Timestamp>,
        seed: u64,
    ) -> Self {
        let (breaker, hosts) = (Breaker::new(hosts.len()), Hosts::new(hosts));
        let cutoff = Cutoff::new(rule, began, deadline, hosts.slots(), seed);
        Self { hosts, cutoff, breaker, ..Self::default() }
    }

    /// A scheduler that has no cutoff, and reserves no host for a large case.
    #[cfg(any(test, feature = "mpi"))]
    pub fn strict(hosts: Vec<Host>) -> Self {
        Self { is_strict: true, ..Self::new(hosts, Rule::Off, Timestamp::default(), None, 0) }
    }

    /// Returns the runtimes that this job has seen, for the other jobs.
    pub fn stats(&mut self, now: Timestamp) -> RuntimeStats {
        self.cutoff.forecaster.stats(now)
    }

    /// Returns the cutoff, which makes the decisions of a claim.
    pub fn cutoff(&mut self) -> &mut Cutoff {
        &mut self.cutoff
    }

    /// Returns the host on which a case is running.
    pub fn host_of(&self, case: CaseId) -> Option<HostId> {
        self.running.get(&case).map(|(_, host, _)| *host)
    }

    /// Whether a case has been left for lack of time, so that the job is no longer meant to be full.
    pub fn has_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Drops these cases. The driver must end those that are running, whose hosts this returns.
    pub fn withdraw(&mut self, cases: &[CaseId]) -> Vec<(CaseId, HostId)> {
        let is_withdrawn = HashSet::<_>::from_iter(cases);
        for ticket in self.ready.drain().into_iter().filter(|it| !is_withdrawn.contains(&it.case)) {
            self.ready.push(ticket);
        }
        self.reservation.cancel(&mut self.hosts);
        self.end_time.refused.retain(|ticket| !is_withdrawn.contains(&ticket.case));
        let running = Vec::from_iter(cases.iter().filter_map(|it| Some((*it, self.host_of(*it)?))));
        self.withdrawn.extend(running.iter().map(|(case, _)| *case));
        running
    }

    pub fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Offered(tickets) => self.take_batch(tickets, now),
            Event::Ready(tickets) => {
                self.keeps_cases = true;
                self.take_in(tickets);
            }
            Event::NothingLeft if self.running.is_empty() => {
                self.stop(self.refusal.clone().unwrap_or(Stop::NoCaseLeft))
            }
            Event::NothingFits(refusal) => {
                self.stop(refusal.clone());
                self.refuse(refusal, now);
            }
            Event::NothingLeft | Event::NothingYet => {
                self.cutoff.cases_for_each_job = 0;
                self.pace.found_nothing(now);
            }
            Event::News => self.pace.found_work(),
            Event::Ended { case, outcome, runtime } => self.ended(case, outcome, runtime),
            Event::Returned(case) => {
                if let Some((ticket, host, gpus)) = self.running.remove(&case) {
                    self.hosts.vacate(host, ticket.room, &gpus);
                    self.hosts.stall(host);
                    self.breaker.forget(host, case);
                    self.cutoff.forecaster.forget(case);
                    if !self.withdrawn.contains(&case) {
                        self.ready.push(ticket);
                    }
                }
            }
            Event::Learned(others) => self.cutoff.forecaster.learn(others),
            Event::Stop(stop) => self.stop = Some(stop),
        }
    }

    /// Returns the next action, or `None` if the driver should wait for an event or
    /// [`Self::wake_at`].
    pub fn next(&mut self, now: Timestamp) -> Option<Action> {
        if let Some((ticket, placement)) = self.admitted.take() {
            return Some(self.occupy(ticket, placement));
        }
        if let Some(action) = self.decided.pop_front() {
            return Some(action);
        }
        if self.cutoff.take_exchange(now) {
            return Some(Action::ExchangeStats);
        }
        if self.stop.is_none()
            && self.trusts_deadline(now)
            && let Some(action) = self.propose().or_else(|| self.claim(now))
        {
            return Some(action);
        }
        if let Some(action) = self.review(now) {
            return Some(action);
        }
        match &self.stop {
            None => self.stop_choosing(now).or_else(|| self.release_overrun(now)),
            Some(_) if !self.ready.is_empty() => Some(self.release_all_but(0)),
            Some(_) if !self.running.is_empty() => None,
            Some(Stop::Cutoff { .. }) if !self.end_time.is_sure(now) => None,
            Some(stop) => Some(Action::Finish(stop.clone())),
        }
    }

    /// Answers [`Action::Describe`]. If the case has time it starts, and otherwise it is given up.
    pub fn admit(&mut self, input: ForecastInput, now: Timestamp) {
        let Some((ticket, placement)) = self.proposed.take() else { return };
        let slots = self.hosts.slots_for(placement.host, ticket.room);
        let next = match self.cutoff.admit(input, slots, now) {
            Ok(()) => {
                self.admitted = Some((ticket, placement));
                self.release_given_up()
            }
            Err(refusal) => {
                self.give_up(ticket);
                // Only forecasts can favour one case over another.
                if !self.cutoff.is_auto() {
                    self.stop(refusal.clone());
                }
                self.refuse(refusal, now);
                self.propose()
            }
        };
        if let Some(action) = next {
            self.decided.push_back(action);
        }
    }

    /// Returns the earliest time at which [`Self::next`] may have an action without any event.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let may_claim = self.wants_work() && !self.end_time.is_in_doubt();
        let claim_at = may_claim.then(|| self.pace.next_claim());
        let of_claims = [claim_at, self.overrun_at].into_iter().filter(|_| self.stop.is_none());
        of_claims.chain([self.review_at, self.cutoff.exchange_at]).flatten().min()
    }

    /// Starts no more cases. Unlike [`Event::Stop`], it keeps an earlier reason.
    pub fn stop(&mut self, stop: Stop) {
        self.stop.get_or_insert(stop);
    }

    fn take_in(&mut self, tickets: Vec<Ticket>) {
        tickets.into_iter().for_each(|ticket| self.ready.push(ticket));
        self.pace.found_work();
    }

    /// Notes that a case was left for lack of time. The first such case calls for a review.
    fn refuse(&mut self, refusal: Stop, now: Timestamp) {
        if self.refusal.replace(refusal).is_none() {
            // This has the driver confirm the deadline. Nothing waits, as a refusal can be taken
            // back.
            self.end_time.is_sure(now);
            self.review_at = Some(now);
        }
    }

    /// Finds the best case that has room. Under a cutoff, it must be admitted before it starts.
    fn propose(&mut self) -> Option<Action> {
        let Some((ticket, placement)) = self.pop_best() else { return self.release_given_up() };
        if self.cutoff.rule == Rule::Off {
            return Some(self.occupy(ticket, placement));
        }
        self.proposed = Some((ticket, placement));
        Some(Action::Describe(ticket.case))
    }

    /// Takes the most urgent case that has room now, and chooses its host.
    fn pop_best(&mut self) -> Option<(Ticket, Placement)> {
        if self.alone.is_some_and(|case| self.running.contains_key(&case)) {
            return None;
        }
        self.reservation.renew(&mut self.ready, &mut self.hosts);
        let choice = (self.reservation.ripe(&self.hosts))
            .or_else(|| placement::choose(&self.ready, &self.hosts, &self.pace))
            .filter(|_| self.stop.is_none());
        // No case can be passed by one that is just like it.
        if !self.is_strict && !self.ready.are_alike() {
            self.reservation.observe(choice.map(|it| it.needs), &self.ready, &mut self.hosts);
        }
        let Some(placement) = choice else {
            if let Some(ticket) = self.ready.best().filter(|_| self.running.is_empty()) {
                self.stop(Stop::Error(format!("case {} fits on no node of this job", ticket.case)));
            }
            return None;
        };
        let ticket = self.ready.pop(placement.needs)?;
        if ticket.is_alone && !self.running.is_empty() {
            self.ready.push(ticket);
            return None;
        }
        Some((ticket, placement))
    }

    fn occupy(&mut self, ticket: Ticket, Placement { host, is_queued, .. }: Placement) -> Action {
        if !self.retrying.is_empty() {
            self.retrying.remove(&ticket.case);
        }
        let gpus = self.hosts.occupy(host, ticket.room);
        self.running.insert(ticket.case, (ticket, host, gpus.clone()));
        self.alone = ticket.is_alone.then_some(ticket.case);
        if ticket.tests_node {
            self.breaker.watch(host, ticket.case);
        }
        Action::Start { case: ticket.case, host, gpus, is_queued }
    }

    fn retry(&mut self, ticket: Ticket) {
        self.ready.push(Ticket { tests_node: false, ..ticket });
        self.retrying.insert(ticket.case);
    }

    fn ended(&mut self, case: CaseId, outcome: Outcome, runtime: Duration) {
        let Some((ticket, host, gpus)) = self.running.remove(&case) else { return };
        self.hosts.vacate(host, ticket.room, &gpus);
        self.look_again();
        self.pace.record(runtime);
        self.turnover += 1;
        if self.running.is_empty() {
            // The job claims once more before it ends, since others may have handed cases back.
            self.pace.found_work();
        }
        match outcome {
            _ if self.withdrawn.contains(&case) => {
                self.decided.push_back(Action::Settle { case, outcome });
            }
            Outcome::Failed(_) if ticket.tries > 1 => {
                self.retry(Ticket { tries: ticket.tries - 1, ..ticket });
            }
            Outcome::Again(Again::AsSuspect) => self.retry(ticket),
            Outcome::Again(Again::WithSeconds(seconds)) if self.cutoff.has_job_for(seconds) => {
                self.retry(ticket);
            }
            Outcome::Again(Again::WithMemory(memory))
                if self.hosts.could_hold(Room { memory, ..ticket.room }) =>
            {
                self.retry(Ticket { room: Room { memory, ..ticket.room }, ..ticket });
            }
            // Another job can take over, unless the case may simply be too long for one.
            Outcome::Interrupted if !self.stop.as_ref().is_some_and(Stop::is_for_lack_of_time) => {
                self.ready.push(ticket);
            }
            _ => self.decided.push_back(Action::Settle { case, outcome }),
        }
        self.cutoff.forecaster.ended(case, outcome, runtime);
        match self.breaker.judge(host, case, outcome, runtime) {
            Some(Finding::Suspect) => {
                let release = self.release_all_but(0);
                self.decided.push_back(release);
            }
            Some(Finding::Broken) => {
                self.reservation.cancel(&mut self.hosts);
                self.hosts.close(host);
                if self.hosts.slots() == 0 {
                    self.stop(Stop::FailingAtOnce);
                }
            }
            None => {}
        }
    }
}
