//! Tracks the room on each of a job's hosts, so that [`super::placement`] finds some without a scan.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::pace::Pace;
use super::ticket::Room;
use crate::request::Request;

/// The place of a host in the list that the scheduler was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Host {
    /// The most cases at once.
    pub slots: u32,
    pub cpus: u32,
    /// In megabytes.
    pub memory: u32,
    /// What one slot holds, which is the request of a case that has none of its own.
    pub slot: Request,
    /// Whether orders take time to get there. Such a host keeps a few short cases queued.
    pub remote: bool,
}

impl Host {
    /// A host for cases that each take one CPU and nothing else.
    pub fn with_slots(slots: u32) -> Self {
        Self::of_equal_slots(slots, Request::ONE_CPU)
    }

    /// A host that has just what so many cases with the same request take.
    pub fn of_equal_slots(slots: u32, slot: Request) -> Self {
        let [cpus, memory] = [slot.cpus, slot.memory].map(|each| each.saturating_mul(slots));
        Self { slots, cpus, memory, slot, remote: false }
    }

    /// A host of which only the CPUs are known.
    pub fn with_any_memory(cpus: u32) -> Self {
        Self { memory: u32::MAX, ..Self::with_slots(cpus) }
    }

    pub fn could_hold(&self, needs: impl Into<Room>) -> bool {
        let Room { cpus, memory } = needs.into();
        self.slots > 0 && cpus <= self.cpus && memory <= self.memory
    }
}

/// A host, and what its cases take of it.
struct HostState {
    host: Host,
    cases: u32,
    /// How many cases take something other than one slot. The host's worker counts only slots, so
    /// nothing is queued beside them.
    large_cases: u32,
    cpus_used: u32,
    memory_used: u32,
    /// Whether its slots are turning over, so that a queued case would soon start.
    flowing: bool,
    reserved: bool,
    closed: bool,
}

impl HostState {
    /// The largest case that could start now.
    fn room(&self) -> Option<Room> {
        let cpus = self.host.cpus.saturating_sub(self.cpus_used);
        let memory = self.host.memory.saturating_sub(self.memory_used);
        (self.cases < self.host.slots && cpus > 0).then_some(Room { cpus, memory })
    }

    fn free_slots(&self) -> u64 {
        self.room().map_or(0, |room| {
            (room.cpus / self.host.slot.cpus).min(self.host.slots - self.cases).into()
        })
    }

    /// How many cases wait there, if it is full and more may.
    fn queued(&self) -> Option<u32> {
        let may_queue = self.host.remote && self.flowing && self.large_cases == 0;
        self.cases.checked_sub(self.host.slots).filter(|_| may_queue)
    }
}

#[derive(Default)]
pub struct Hosts {
    states: Vec<HostState>,
    with_room: BTreeSet<(Room, HostId)>,
    with_queue: BTreeSet<(u32, HostId)>,
    slots: u64,
    free_slots: u64,
}

impl Hosts {
    pub fn new(hosts: Vec<Host>) -> Self {
        let mut all = Self::default();
        for host in hosts {
            all.states.push(HostState {
                host,
                cases: 0,
                large_cases: 0,
                cpus_used: 0,
                memory_used: 0,
                flowing: false,
                reserved: false,
                closed: true,
            });
            all.update(HostId(all.states.len() - 1), |state| state.closed = false);
        }
        all
    }

    pub fn slots(&self) -> u64 {
        self.slots
    }

    pub fn free_slots(&self) -> u64 {
        self.free_slots
    }

    /// For each number of free CPUs, from the greatest down, the host with the most free memory.
    pub fn rooms(&self) -> impl Iterator<Item = (Room, HostId)> {
        let with_fewer_cpus = |(room, _): &(Room, HostId)| {
            self.with_room.range(..(Room { memory: 0, ..*room }, HostId(0))).next_back().copied()
        };
        std::iter::successors(self.with_room.last().copied(), with_fewer_cpus)
    }

    /// A full host at which one more case should wait, if that case [fills a
    /// slot](Self::fills_a_slot).
    pub fn short_queue(&self, pace: &Pace) -> Option<HostId> {
        let &(queued, host) = self.with_queue.first()?;
        (queued < pace.queue_depth(self.states[host.0].host.slots)).then_some(host)
    }

    pub fn fills_a_slot(&self, host: HostId, needs: Room) -> bool {
        needs == self.states[host.0].host.slot.into()
    }

    /// The number of the host's slots that so many CPUs amount to.
    pub fn slots_for(&self, host: HostId, cpus: u32) -> u32 {
        cpus / self.states[host.0].host.slot.cpus
    }

    pub fn has_room(&self, host: HostId, needs: Room) -> bool {
        let room = self.states[host.0].room();
        room.is_some_and(|room| needs.cpus <= room.cpus && needs.memory <= room.memory)
    }

    pub fn occupy(&mut self, host: HostId, needs: Room) {
        self.update(host, |state| {
            state.cases += 1;
            state.large_cases += u32::from(needs != state.host.slot.into());
            state.cpus_used += needs.cpus;
            state.memory_used += needs.memory;
        });
    }

    pub fn vacate(&mut self, host: HostId, needs: Room) {
        self.update(host, |state| {
            state.cases -= 1;
            state.large_cases -= u32::from(needs != state.host.slot.into());
            state.cpus_used -= needs.cpus;
            state.memory_used -= needs.memory;
            state.flowing = true;
        });
    }

    /// Queues no more cases at a host until one ends there, since a queued one has waited in vain.
    pub fn stall(&mut self, host: HostId) {
        self.update(host, |state| state.flowing = false);
    }

    /// Hides the host that is nearest to holding `needs` from all other cases.
    pub fn reserve(&mut self, needs: Room) -> Option<HostId> {
        let able =
            self.states.iter().enumerate().filter(|(_, s)| !s.closed && s.host.could_hold(needs));
        let host = HostId(able.max_by_key(|(_, state)| state.room())?.0);
        self.update(host, |state| state.reserved = true);
        Some(host)
    }

    pub fn unreserve(&mut self, host: HostId) {
        self.update(host, |state| state.reserved = false);
    }

    pub fn close(&mut self, host: HostId) {
        self.update(host, |state| state.closed = true);
    }

    fn update(&mut self, host: HostId, change: impl FnOnce(&mut HostState)) {
        let state = &mut self.states[host.0];
        if !state.closed {
            self.slots -= u64::from(state.host.slots);
            self.free_slots -= state.free_slots();
            state.room().map(|room| self.with_room.remove(&(room, host)));
            state.queued().map(|queued| self.with_queue.remove(&(queued, host)));
        }
        change(state);
        if !state.closed {
            self.slots += u64::from(state.host.slots);
            self.free_slots += state.free_slots();
        }
        if !state.closed && !state.reserved {
            self.with_room.extend(state.room().map(|room| (room, host)));
            self.with_queue.extend(state.queued().map(|queued| (queued, host)));
        }
    }
}
