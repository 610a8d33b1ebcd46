//! The source's part in a claim: it gives `executor::claim` the ranges and their entries, and makes
//! tickets of the places that the job has won.

use std::collections::VecDeque;

use anyhow::Result;

use super::{Held, TableSource};
use crate::case::Stop;
use crate::executor::CaseList;
use crate::request::{Capacity, OwnRequest, Request};
use crate::schedule::{
    Candidate, ClaimRange, Demand, Found, HolderWait, ListEntry, Segment, Ticket, Urgency,
};
use crate::state::{Round, WorkerName};
use crate::store::claims::Claims;
use crate::time::Timestamp;

/// Where the job's unclaimed ranges are kept.
pub enum Ranges {
    /// In memory, for a local run or under `-1`. They are taken in order, so one refusal ends a claim.
    Own { ranges: VecDeque<ClaimRange>, refusal: Option<Stop> },
    /// In tokens, from which all the round's jobs claim.
    Shared(Box<Claims>),
}

impl Ranges {
    pub fn of(round: &Round, me: WorkerName, capacity: Capacity) -> Self {
        let plan = &round.plan;
        if let Some(layout) = plan.layout() {
            let claims = Claims::new(round.files.claims(), layout, me.to_string());
            return Self::Shared(claims.with_capacity(capacity).into());
        }
        let mut own = plan.sections.ranges().to_vec();
        if let Some(share) = plan.submission.as_ref().and_then(|submission| submission.share) {
            let end = share * u64::from(me.task);
            let places = end.saturating_sub(share)..end.min(plan.sections.total());
            own = vec![places];
        }
        let ranges = own.into_iter().filter(|places| !places.is_empty()).map(ClaimRange::of);
        Self::Own { ranges: ranges.collect(), refusal: None }
    }
}

impl CaseList for TableSource<'_> {
    fn next_range(&mut self, demand: Demand) -> Result<Found> {
        self.is_hungry = true;
        let found = match &mut self.ranges {
            Ranges::Shared(claims) => claims.next_range(demand)?,
            Ranges::Own { ranges, refusal } => {
                return Ok(match (refusal.take(), ranges.front().cloned()) {
                    (Some(refusal), _) => Found::NothingFits(refusal),
                    (_, Some(range)) => Found::Range(Candidate { range, ..Candidate::default() }),
                    _ => Found::NothingLeft,
                });
            }
        };
        match found {
            // Another worker has heard of these cases first.
            Found::Range(ref candidate) if !self.arrivals.knows(&candidate.range) => {
                self.read_inbox()?;
                return Ok(found);
            }
            Found::NothingYet if self.holder_wait.is_over(Timestamp::now()) => {
                return Ok(Found::NothingLeft);
            }
            Found::Range(_) | Found::NothingYet => return Ok(found),
            Found::NothingLeft => self.prune(),
            Found::NothingFits(_) => {}
        }
        self.holder_wait = HolderWait::default();
        Ok(found)
    }

    fn read(&self, places: &[u64]) -> Result<Vec<ListEntry>> {
        let mut entries = self.segments.read(places, self.arrivals.inbox())?;
        for entry in &mut entries {
            // A case that fits no such job must not look like one that only comes too late for this.
            let request = self.requests.of_line(&entry.line, entry.past);
            entry.promise = request.promise.filter(|_| self.requests.fits(&request));
        }
        Ok(entries)
    }

    fn replace(&mut self, range: ClaimRange) -> Result<bool> {
        match &mut self.ranges {
            Ranges::Shared(claims) => return claims.replace(&range),
            Ranges::Own { ranges, .. } if range.is_empty() => _ = ranges.pop_front(),
            Ranges::Own { ranges, .. } => ranges[0] = range,
        }
        Ok(true)
    }

    fn pass(&mut self, stop: Stop) {
        match &mut self.ranges {
            Ranges::Shared(claims) => claims.pass(stop),
            Ranges::Own { refusal, .. } => *refusal = Some(stop),
        }
    }

    fn tickets(&mut self, places: Vec<u64>) -> Result<Vec<Ticket>> {
        (self.holder_wait, self.is_hungry) = (HolderWait::default(), false);
        self.arrivals.stop_lingering();
        let (mut tickets, mut too_large) = (Vec::new(), Vec::new());
        let entries = self.segments.read(&places, self.arrivals.inbox())?;
        for (mut entry, place) in entries.into_iter().zip(places) {
            let earlier = self.earlier.get(&entry.case).map_or(&[][..], Vec::as_slice);
            if earlier.iter().any(|it| it.is_result()) || self.arrivals.is_withdrawn(entry.case) {
                continue;
            }
            earlier.iter().for_each(|outcome| entry.past.add(*outcome));
            let request = self.requests.of_line(&entry.line, entry.past);
            if !self.requests.fits(&request) {
                too_large.push(place);
                continue;
            }
            self.has_mixed_sizes |= OwnRequest::of(&entry.line).asks_for_room();
            tickets.push(self.ticket(&entry, &request, place));
            entry.promise = request.promise;
            self.held.insert(entry.case, Held { place, entry, last: None });
        }
        if let (Ranges::Shared(claims), false) = (&mut self.ranges, too_large.is_empty()) {
            claims.leave_to_larger(too_large)?;
        }
        Ok(tickets)
    }
}

impl TableSource<'_> {
    fn ticket(&self, entry: &ListEntry, request: &Request, place: u64) -> Ticket {
        let sections = self.round.plan.sections;
        let [_, never_tried, _, apart, _] = sections.ranges();
        let mut room = self.requests.need(request).room;
        if apart.contains(&place) {
            room.cpus = self.requests.widest_host_for(request);
        }
        let is_new = never_tried.contains(&place) || Segment::of(place).0 == Segment::Pushed;
        let was_cut_off = entry.past.resumes > 0 || !entry.ran_for.is_zero();
        let priority = (was_cut_off && self.round.plan.config.runs_cut_off_first()).into();
        Ticket {
            urgency: Urgency { priority, ..Urgency::default() },
            case: entry.case,
            room,
            tries: self.round.plan.config.tries,
            // Giving up on a node makes sense only where other jobs can take the cases.
            tests_node: is_new && matches!(self.ranges, Ranges::Shared(_)),
            is_alone: apart.contains(&place) && place - apart.start < sections.alone,
        }
    }
}
