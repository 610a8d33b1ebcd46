//! Tracks the room on each of a job's hosts, so that [`super::placement`] finds some without a scan.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::gpus::{Devices, GpuPool};
use super::pace::Pace;
use crate::request::{Gpus, Request, Room};

/// The place of a host in the list that the scheduler was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Host {
    pub cpus: u32,
    /// In megabytes.
    pub memory: u32,
    pub gpus: u32,
    /// The request of a case that has none of its own.
    pub usual: Request,
    /// How many such cases run at once.
    pub slots: u32,
    /// How many may run at once if they are smaller.
    pub most_cases: u32,
    /// Whether orders take time to get there. Such a host keeps a few short cases queued.
    pub remote: bool,
}

impl Host {
    /// A host for cases that each take one CPU and nothing else.
    pub fn with_slots(slots: u32) -> Self {
        let usual = Request::ONE_CPU;
        Self { cpus: slots, memory: 0, gpus: 0, usual, slots, most_cases: slots, remote: false }
    }

    /// A host of which only the CPUs are known.
    pub fn with_only_cpus_known(cpus: u32) -> Self {
        Self { memory: u32::MAX, gpus: u32::MAX, ..Self::with_slots(cpus) }
    }

    pub fn room(&self) -> Room {
        Room { cpus: self.cpus, memory: self.memory, gpus: Gpus::whole(self.gpus) }
    }

    pub fn could_hold(&self, needs: impl Into<Room>) -> bool {
        self.most_cases > 0 && self.room().holds(needs.into())
    }

    /// What a usual case takes of this host. One that has the whole job may have other nodes too.
    pub fn slot(&self) -> Room {
        let room = Room::from(self.usual);
        Room { cpus: room.cpus.min(self.cpus).max(1), ..room }
    }
}

/// A host, and what its cases take of it.
struct HostState {
    host: Host,
    slot: Room,
    cases: u32,
    /// How many cases take something other than one slot. A queued case waits only for a slot, so
    /// nothing is queued beside them.
    unusual_cases: u32,
    cpus_used: u32,
    memory_used: u64,
    gpus: GpuPool,
    /// Whether its slots are turning over, so that a queued case would soon start.
    flowing: bool,
    reserved: bool,
    closed: bool,
}

impl HostState {
    /// The largest case that could start now.
    fn room(&self) -> Option<Room> {
        let cpus = self.host.cpus.saturating_sub(self.cpus_used);
        let memory = u64::from(self.host.memory).saturating_sub(self.memory_used) as u32;
        let has_room = self.cases < self.host.most_cases && cpus > 0;
        has_room.then(|| Room { cpus, memory, gpus: self.gpus.largest() })
    }

    fn free_slots(&self, room: Option<Room>) -> u64 {
        let unused = self.host.slots.saturating_sub(self.cases);
        room.map_or(0, |room| (room.cpus / self.slot.cpus).min(unused).into())
    }

    /// How many cases wait there, if it is full and more may. A case is given its GPUs as it is
    /// sent, so one that needs any cannot wait.
    fn queued(&self) -> Option<u32> {
        let is_plain = self.unusual_cases == 0 && self.slot.gpus == Gpus::NONE;
        let may_queue = self.host.remote && self.flowing && is_plain;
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
                slot: host.slot(),
                cases: 0,
                unusual_cases: 0,
                cpus_used: 0,
                memory_used: 0,
                gpus: GpuPool::new(host.gpus),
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

    /// The CPUs of all hosts.
    pub fn cpus(&self) -> u64 {
        self.states.iter().map(|state| u64::from(state.host.cpus)).sum()
    }

    /// Whether some case, however small, could start on a host that is not reserved.
    pub fn has_open_room(&self) -> bool {
        !self.with_room.is_empty()
    }

    pub fn could_hold(&self, needs: Room) -> bool {
        self.states.iter().any(|state| !state.closed && state.host.could_hold(needs))
    }

    /// Hosts with so many free GPUs, from the most free CPUs down. For each number of CPUs it
    /// yields only the one with the most free memory.
    pub fn rooms(&self, gpus: Gpus) -> impl Iterator<Item = (Room, HostId)> {
        let has_gpus = move |(room, _): &&(Room, HostId)| room.gpus >= gpus;
        let with_fewer_cpus = move |(room, _): &(Room, HostId)| {
            let bound = (Room { cpus: room.cpus, ..Room::default() }, HostId(0));
            self.with_room.range(..bound).rfind(has_gpus).copied()
        };
        std::iter::successors(self.with_room.iter().rfind(has_gpus).copied(), with_fewer_cpus)
    }

    /// A full host at which one more case should wait, if that case [fills a
    /// slot](Self::fills_a_slot).
    pub fn short_queue(&self, pace: &Pace) -> Option<HostId> {
        let &(queued, host) = self.with_queue.first()?;
        (queued < pace.queue_depth(self.states[host.0].host.slots)).then_some(host)
    }

    pub fn fills_a_slot(&self, host: HostId, needs: Room) -> bool {
        needs == self.states[host.0].slot
    }

    /// The number of the host's slots that a case keeps from others, by what it takes most of.
    pub fn slots_for(&self, host: HostId, needs: Room) -> u32 {
        let HostState { host, slot, .. } = &self.states[host.0];
        if needs == *slot {
            return 1;
        }
        let pairs = needs.amounts().into_iter().zip(host.room().amounts());
        let slots =
            pairs.filter_map(|(needs, has)| (needs * u64::from(host.slots)).checked_div(has));
        slots.fold(1, u64::max) as u32
    }

    /// The shares of the first host's CPUs, memory and GPUs that a case takes.
    pub fn shares(&self, needs: Room) -> impl Iterator<Item = f64> {
        let pairs = needs.amounts().into_iter().zip(self.states[0].host.room().amounts());
        pairs.map(|(needs, has)| needs as f64 / has.max(1) as f64)
    }

    pub fn has_room(&self, host: HostId, needs: Room) -> bool {
        self.states[host.0].room().is_some_and(|room| room.holds(needs))
    }

    pub fn occupy(&mut self, host: HostId, needs: Room) -> Devices {
        self.update(host, |state| {
            state.cases += 1;
            state.unusual_cases += u32::from(needs != state.slot);
            state.cpus_used += needs.cpus;
            state.memory_used += u64::from(needs.memory);
            state.gpus.take(needs.gpus)
        })
    }

    pub fn vacate(&mut self, host: HostId, needs: Room, devices: &[u16]) {
        self.update(host, |state| {
            state.cases -= 1;
            state.unusual_cases -= u32::from(needs != state.slot);
            state.cpus_used -= needs.cpus;
            state.memory_used -= u64::from(needs.memory);
            state.gpus.give_back(needs.gpus, devices);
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

    fn update<T>(&mut self, host: HostId, change: impl FnOnce(&mut HostState) -> T) -> T {
        let state = &mut self.states[host.0];
        if !state.closed {
            let room = state.room();
            self.slots -= u64::from(state.host.slots);
            self.free_slots -= state.free_slots(room);
            room.map(|room| self.with_room.remove(&(room, host)));
            state.queued().map(|queued| self.with_queue.remove(&(queued, host)));
        }
        let (result, room) = (change(state), state.room());
        if !state.closed {
            self.slots += u64::from(state.host.slots);
            self.free_slots += state.free_slots(room);
        }
        if !state.closed && !state.reserved {
            self.with_room.extend(room.map(|room| (room, host)));
            self.with_queue.extend(state.queued().map(|queued| (queued, host)));
        }
        result
    }
}
