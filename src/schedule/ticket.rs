//! A ticket is what the scheduler keeps of a case: its id, its urgency and what it needs.
//!
//! A source of cases makes one for each case that it offers, and keeps the command to itself.

use std::cmp::Reverse;

use crate::case::CaseId;
use crate::request::{Request, Room};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    /// This field comes first, so that tickets are ordered by it.
    pub urgency: Urgency,
    pub case: CaseId,
    /// The part of its request that the scheduler needs. The whole would slow every move of a ticket.
    pub room: Room,
    /// Attempts left in this round.
    pub tries: u32,
    /// Whether a quick failure would hint at a broken node, since the case has not failed elsewhere.
    pub tests_node: bool,
    /// Whether no other case may run beside this one, on any of the job's hosts.
    pub is_alone: bool,
}

/// Orders the cases that fit: the one with the greatest urgency goes first.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    pub priority: i32,
    /// Whatever else makes a case urgent, such as the work that waits behind it.
    pub weight: u64,
    /// Among equals, the earliest place goes first.
    pub place: Reverse<u64>,
}

impl Urgency {
    pub fn by_place(place: u64) -> Self {
        Self { place: Reverse(place), ..Self::default() }
    }
}

impl Ticket {
    /// The ticket of an ordinary case, which gets one attempt.
    pub fn new(case: CaseId, request: Request) -> Self {
        let urgency = Urgency::default();
        Self { urgency, case, room: request.into(), tries: 1, tests_node: false, is_alone: false }
    }
}
