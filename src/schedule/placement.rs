//! Chooses the next case and its host: the most urgent that fits, unless a large one has waited too
//! long.
//!
//! It matches the cases in [`super::ready`] with the room in [`super::hosts`].

use super::hosts::{HostId, Hosts};
use super::pace::Pace;
use super::ready::Ready;
use super::ticket::Room;

/// Returns the room that the next case takes, by which [`Ready::pop`] finds it, and its host.
pub fn choose(ready: &Ready, hosts: &Hosts, pace: &Pace) -> Option<(Room, HostId)> {
    if let Some(ticket) = ready.best_fitting(hosts.rooms().map(|(room, _)| room)) {
        let (_, host) = hosts.rooms().find(|(room, _)| room.memory >= ticket.room.memory)?;
        return Some((ticket.room, host));
    }
    // No case has room, but the best one may queue at a remote host.
    let (needs, host) = (ready.best()?.room, hosts.short_queue(pace)?);
    hosts.fills_a_slot(host, needs).then_some((needs, host))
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
    /// Returns the waiting case's room and the reserved host, once the case fits there.
    pub fn ripe(&self, hosts: &Hosts) -> Option<(Room, HostId)> {
        let Waiting { needs, host, .. } = *self.0.as_ref()?;
        host.filter(|host| hosts.has_room(*host, needs)).map(|host| (needs, host))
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
