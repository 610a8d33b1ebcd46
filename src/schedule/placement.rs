//! Chooses the next case and its host: the most urgent that fits, unless a large one has waited too
//! long.
//!
//! It matches the cases in [`super::ready`] with the room in [`super::hosts`].

use super::hosts::{HostId, Hosts};
use super::pace::Pace;
use super::ready::Ready;
use crate::request::Room;

/// Where the next case goes.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The room that the case takes, by which [`Ready::pop`] finds it.
    pub needs: Room,
    pub host: HostId,
    /// Whether the host is full, so that the case waits there for a slot.
    pub is_queued: bool,
}

pub fn choose(ready: &Ready, hosts: &Hosts, pace: &Pace) -> Option<Placement> {
    if let Some(ticket) = ready.best_fitting(|gpus| hosts.rooms(gpus).map(|(room, _)| room)) {
        let needs = ticket.room;
        let (_, host) = hosts.rooms(needs.gpus).find(|(room, _)| room.memory >= needs.memory)?;
        return Some(Placement { needs, host, is_queued: false });
    }
    // No case has room, but the best one may queue at a remote host.
    let (needs, host) = (ready.best()?.room, hosts.short_queue(pace)?);
    hosts.fills_a_slot(host, needs).then_some(Placement { needs, host, is_queued: true })
}

/// Keeps small cases from taking, for ever, each CPU that a large one waits for.
///
/// They may pass it until every slot could have turned over once, since holding CPUs idle is a
/// cost too. Then one host takes nothing else.
#[derive(Default)]
pub struct Reservation(Option<Waiting>);

struct Waiting {
    needs: Room,
    times_passed: u64,
    host: Option<HostId>,
}

impl Reservation {
    /// Places the waiting case on the reserved host, once it fits there.
    pub fn ripe(&self, hosts: &Hosts) -> Option<Placement> {
        let Waiting { needs, host, .. } = *self.0.as_ref()?;
        let host = host.filter(|host| hosts.has_room(*host, needs))?;
        Some(Placement { needs, host, is_queued: false })
    }

    pub fn holds_a_host(&self) -> bool {
        self.0.as_ref().is_some_and(|waiting| waiting.host.is_some())
    }

    /// Passes the turn to the best case, if the one that waited has gone to another job.
    pub fn renew(&mut self, ready: &mut Ready, hosts: &mut Hosts) {
        let Some(waiting) = self.0.as_mut().filter(|it| !ready.has(it.needs)) else { return };
        let Some(best) = ready.best() else { return };
        waiting.needs = best.room;
        if let Some(host) = waiting.host {
            hosts.unreserve(host);
            waiting.host = hosts.reserve(best.room);
        }
    }

    /// Counts how often the best case is passed, and reserves a host for it in time. Call it when
    /// `chosen` is about to start, or when nothing can.
    pub fn observe(&mut self, chosen: Option<Room>, ready: &Ready, hosts: &mut Hosts) {
        if self.0.is_none() {
            let passed = ready.best().map(|best| best.room).filter(|needs| Some(*needs) != chosen);
            self.0 = passed.map(|needs| Waiting { needs, times_passed: 0, host: None });
        }
        let (Some(waiting), Some(chosen)) = (&mut self.0, chosen) else { return };
        waiting.times_passed += 1;
        if chosen == waiting.needs {
            self.cancel(hosts);
        } else if waiting.host.is_none() && waiting.times_passed >= hosts.slots() {
            waiting.host = hosts.reserve(waiting.needs);
        }
    }

    pub fn cancel(&mut self, hosts: &mut Hosts) {
        if let Some(host) = self.0.take().and_then(|waiting| waiting.host) {
            hosts.unreserve(host);
        }
    }
}
