//! Holds the tickets of the cases that could start, so that [`super::placement`] finds the most
//! urgent one that fits without a scan.

use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use super::ticket::Ticket;
use crate::request::{Gpus, Room};

/// The tickets, by GPUs and CPUs and then by memory. Counts of those are few enough to try each, but
/// memory sizes can all differ.
#[derive(Default)]
pub struct Ready {
    by_counts: BTreeMap<(Gpus, u32), ByMemory>,
    len: usize,
    /// No case has asked for more memory than this.
    most_memory: u32,
}

impl Ready {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push(&mut self, ticket: Ticket) {
        self.len += 1;
        self.most_memory = self.most_memory.max(ticket.room.memory);
        let tree = self.by_counts.entry((ticket.room.gpus, ticket.room.cpus)).or_default();
        tree.change(ticket.room.memory, |queue| queue.push(ticket));
    }

    /// Takes the best of the cases with exactly these needs.
    pub fn pop(&mut self, needs: Room) -> Option<Ticket> {
        let ticket =
            self.by_counts.get_mut(&(needs.gpus, needs.cpus))?.change(needs.memory, Queue::pop)?;
        self.len -= 1;
        Some(ticket)
    }

    /// Whether a case with exactly these needs is here.
    pub fn has(&mut self, needs: Room) -> bool {
        let tree = self.by_counts.get_mut(&(needs.gpus, needs.cpus));
        tree.is_some_and(|tree| tree.change(needs.memory, |queue| queue.peek().is_some()))
    }

    pub fn best(&self) -> Option<Ticket> {
        self.by_counts.values().filter_map(|tree| tree.root.best).max()
    }

    /// Whether all tickets so far have asked for the same CPUs and no memory, as a table's mostly do.
    pub fn are_alike(&self) -> bool {
        self.by_counts.len() == 1 && self.most_memory == 0
    }

    /// Returns the most urgent ticket that fits. `rooms_with` tells what is free on the hosts that
    /// have so many GPUs, from the most CPUs down.
    pub fn best_fitting<Rooms: Iterator<Item = Room>>(
        &self,
        rooms_with: impl Fn(Gpus) -> Rooms,
    ) -> Option<Ticket> {
        let (mut level, mut memory) = (Gpus::NONE, None);
        let mut rooms = None;
        let trees = self.by_counts.iter().rev().filter(|(_, tree)| tree.root.best.is_some());
        let best_of = |((gpus, cpus), tree): (&(Gpus, u32), &ByMemory)| {
            if std::mem::replace(&mut level, *gpus) != *gpus {
                (rooms, memory) = (None, None);
            }
            let rooms = rooms.get_or_insert_with(|| rooms_with(*gpus).peekable());
            while memory < Some(self.most_memory)
                && let Some(room) = rooms.next_if(|room| room.cpus >= *cpus)
            {
                memory = memory.max(Some(room.memory));
            }
            tree.root.best_within(memory?, tree.bits)
        };
        trees.filter_map(best_of).max()
    }

    /// Takes every case, the best first.
    pub fn drain(&mut self) -> Vec<Ticket> {
        std::iter::from_fn(|| self.pop(self.best()?.room)).collect()
    }
}

/// A binary trie on the bits of the memory, only as deep as the largest request makes it.
#[derive(Default)]
struct ByMemory {
    root: Branch,
    bits: u32,
}

impl ByMemory {
    fn change<T>(&mut self, memory: u32, change: impl FnOnce(&mut Queue) -> T) -> T {
        while u64::from(memory) >> self.bits > 0 {
            let lower = std::mem::take(&mut self.root);
            self.root.best = lower.best;
            self.root.halves[0] = Some(Box::new(lower));
            self.bits += 1;
        }
        self.root.change(memory, self.bits, change)
    }
}

/// A priority queue that is quick for tickets that come in order, as those of a list do.
#[derive(Default)]
struct Queue {
    in_order: VecDeque<Ticket>,
    others: BinaryHeap<Ticket>,
}

impl Queue {
    fn push(&mut self, ticket: Ticket) {
        match self.in_order.back().is_none_or(|last| ticket <= *last) {
            true => self.in_order.push_back(ticket),
            false => self.others.push(ticket),
        }
    }

    fn peek(&self) -> Option<Ticket> {
        self.in_order.front().max(self.others.peek()).copied()
    }

    fn pop(&mut self) -> Option<Ticket> {
        if self.in_order.front() > self.others.peek() {
            self.in_order.pop_front()
        } else {
            self.others.pop()
        }
    }
}

#[derive(Default)]
struct Branch {
    /// The most urgent of the tickets in this branch.
    best: Option<Ticket>,
    halves: [Option<Box<Branch>>; 2],
    /// Only a leaf has tickets.
    tickets: Queue,
}

impl Branch {
    fn change<T>(&mut self, memory: u32, bits: u32, change: impl FnOnce(&mut Queue) -> T) -> T {
        let Some(bit) = bits.checked_sub(1) else {
            let result = change(&mut self.tickets);
            self.best = self.tickets.peek();
            return result;
        };
        let half = self.halves[(memory >> bit) as usize & 1].get_or_insert_default();
        let result = half.change(memory, bit, change);
        self.best = self.halves.iter().flatten().filter_map(|half| half.best).max();
        result
    }

    fn best_within(&self, memory: u32, bits: u32) -> Option<Ticket> {
        let best = self.best?;
        if best.room.memory <= memory {
            return Some(best);
        }
        // The limit lies in at most one half. The other is settled at once: all of it fits, or,
        // lying above the limit, none.
        let bit = bits.checked_sub(1)?;
        let lowest = |half: &Self| half.best.map_or(0, |ticket| ticket.room.memory >> bit << bit);
        let halves = self.halves.iter().flatten().filter(|half| lowest(half) <= memory);
        halves.filter_map(|half| half.best_within(memory, bit)).max()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::case::CaseId;
    use crate::schedule::Urgency;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn the_choice_is_that_of_a_full_scan(
            cases in prop::collection::vec((-3..3i32, 1..4u32, prop_oneof![0..40u32, any::<u32>()], 0..3u32), 0..40),
            rooms in prop::collection::vec((1..4u32, prop_oneof![0..40u32, any::<u32>()], 0..3u32), 60),
        ) {
            let mut all: Vec<_> = (0..).zip(cases).map(|(place, (priority, cpus, memory, gpus))| Ticket {
                urgency: Urgency { priority, ..Urgency::by_place(place) },
                case: CaseId(place),
                room: Room { cpus, memory, gpus: Gpus::whole(gpus) },
                tries: 1,
                tests_node: false,
                is_alone: false,
            }).collect();
            let mut ready = Ready::default();
            all.iter().for_each(|ticket| ready.push(*ticket));
            for (cpus, memory, gpus) in rooms {
                let room = Room { cpus, memory, gpus: Gpus::whole(gpus) };
                let expected = all.iter().filter(|it| room.holds(it.room)).max().copied();
                let chosen = ready.best_fitting(|gpus| (room.gpus >= gpus).then_some(room).into_iter());
                prop_assert_eq!(chosen.and_then(|ticket| ready.pop(ticket.room)), expected);
                all.retain(|ticket| Some(*ticket) != expected);
            }
        }
    }
}
