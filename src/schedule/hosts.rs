//! Tracks the room on each of a job's hosts, and finds the emptiest without a scan.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::pace::Pace;

/// The place of a host in the list that the scheduler was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub usize);

#[derive(Debug, Clone, Copy)]
pub struct Host {
    pub slots: u32,
    /// Orders take time to get there, so it keeps a few short cases queued.
    pub remote: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Needs {
    /// Capped at the host's size.
    slots: u32,
}

impl Needs {
    pub const ONE_SLOT: Self = Self { slots: 1 };
    pub const WHOLE_HOST: Self = Self { slots: u32::MAX };
}

struct State {
    host: Host,
    /// Negative while cases are queued.
    free: i64,
    /// Whether its slots are turning over, so that a queued case would soon start.
    flowing: bool,
    closed: bool,
}

impl State {
    fn width(&self, needs: Needs) -> i64 {
        needs.slots.min(self.host.slots).into()
    }
}

pub struct Hosts {
    states: Vec<State>,
    /// The hosts that can take a case, emptiest first.
    by_room: BTreeSet<(Reverse<i64>, HostId)>,
    slots: u64,
    free_slots: u64,
}

impl Hosts {
    pub fn new(hosts: Vec<Host>) -> Self {
        let state = |host| State { host, free: host.slots.into(), flowing: false, closed: true };
        let states: Vec<_> = hosts.into_iter().map(state).collect();
        let mut hosts = Self { states, by_room: BTreeSet::new(), slots: 0, free_slots: 0 };
        for host in 0..hosts.states.len() {
            hosts.update(HostId(host), |state| state.closed = false);
        }
        hosts
    }

    pub fn slots(&self) -> u64 {
        self.slots
    }

    pub fn free_slots(&self) -> u64 {
        self.free_slots
    }

    pub fn room_for(&self, needs: Needs, pace: &Pace) -> Option<HostId> {
        let &(Reverse(free), host) = self.by_room.first()?;
        let state = &self.states[host.0];
        let queue = match needs == Needs::ONE_SLOT && state.host.remote && state.flowing {
            true => pace.queue_depth(state.host.slots),
            false => 0,
        };
        (free + queue >= state.width(needs)).then_some(host)
    }

    pub fn occupy(&mut self, host: HostId, needs: Needs) {
        self.update(host, |state| {
            state.free -= state.width(needs);
            // The host's worker counts one slot a case, and would start a queued one beside it.
            state.flowing &= needs == Needs::ONE_SLOT;
        });
    }

    pub fn vacate(&mut self, host: HostId, needs: Needs) {
        self.update(host, |state| {
            state.free += state.width(needs);
            state.flowing = true;
        });
    }

    /// Frees the room of a case that waited on the host in vain.
    pub fn vacate_unused(&mut self, host: HostId, needs: Needs) {
        self.update(host, |state| {
            state.free += state.width(needs);
            state.flowing = false;
        });
    }

    pub fn close(&mut self, host: HostId) {
        self.update(host, |state| state.closed = true);
    }

    fn update(&mut self, host: HostId, change: impl FnOnce(&mut State)) {
        let state = &mut self.states[host.0];
        if !state.closed {
            self.by_room.remove(&(Reverse(state.free), host));
            self.slots -= u64::from(state.host.slots);
            self.free_slots -= state.free.max(0) as u64;
        }
        change(state);
        if !state.closed {
            if state.free > 0 || (state.host.remote && state.flowing) {
                self.by_room.insert((Reverse(state.free), host));
            }
            self.slots += u64::from(state.host.slots);
            self.free_slots += state.free.max(0) as u64;
        }
    }
}
