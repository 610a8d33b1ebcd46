//! A claimable range: a stretch of a round's list that is on offer, from whose ends jobs take cases.
//!
//! A **place** is a case's number in the list, and a **position** its turn in a range. The two differ
//! once [`super::choice`] has arranged the range. `store::claims` keeps each range as a token.

use std::ops::Range;
use std::rc::Rc;

/// How many cases at each end an arrangement covers. It bounds what a worker reads to make one.
const REACH: u64 = 4096;

/// An end of a range. Cases are usually taken from the near end, which is its start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Near,
    Far,
}

/// Cases that are on offer. A position stands for the place of the same number, unless the range
/// has been arranged.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct ClaimRange {
    pub positions: Range<u64>,
    pub arrangement: Option<Rc<Arrangement>>,
}

/// Gives other places to the positions at both ends of a range. Those between keep their own.
#[derive(Debug, Clone, PartialEq)]
pub struct Arrangement {
    pub positions: Range<u64>,
    /// The places of the first positions.
    pub near: Vec<u64>,
    /// The places of the last positions.
    pub far: Vec<u64>,
    /// The number of runtimes that it was based on.
    pub based_on: u64,
}

impl ClaimRange {
    pub fn of(positions: Range<u64>) -> Self {
        Self { positions, arrangement: None }
    }

    /// Returns a range with just these places, in this order. `places` must not be empty.
    pub fn holding(places: Vec<u64>) -> Self {
        let first = places.iter().copied().min().unwrap_or_default();
        let range = Self::of(first..first + places.len() as u64);
        let is_in_order = places.iter().copied().eq(range.positions.clone());
        if is_in_order { range } else { range.arranged(places, 0) }
    }

    pub fn len(&self) -> u64 {
        self.positions.end - self.positions.start
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// Returns the places of up to `count` cases, from `end` inwards.
    pub fn places(&self, end: End, count: u64) -> Vec<u64> {
        let places = self.positions.clone().map(|position| self.place_at(position));
        match end {
            End::Near => places.take(count as usize).collect(),
            End::Far => places.rev().take(count as usize).collect(),
        }
    }

    /// Returns what is left after up to `count` cases have been taken from `end`.
    pub fn without(&self, end: End, count: u64) -> Self {
        let (Range { start, end: stop }, count) = (self.positions.clone(), count.min(self.len()));
        let positions = if end == End::Near { start + count..stop } else { start..stop - count };
        let arrangement = self.arrangement.clone().filter(|_| !positions.is_empty());
        Self { positions, arrangement }
    }

    /// Returns the places that a new arrangement must cover, in their present order.
    pub(super) fn within_reach(&self) -> Vec<u64> {
        // Cases that were handed back may be arranged further in.
        let reach = self.arrangement.as_ref().map_or(0, |old| old.near.len() as u64).max(REACH);
        let near = self.places(End::Near, reach);
        let far = self.places(End::Far, reach.min(self.len() - near.len() as u64));
        near.into_iter().chain(far.into_iter().rev()).collect()
    }

    /// Returns the range with the first half of `places` at its near end, and the second at its far
    /// end.
    pub fn arranged(&self, mut places: Vec<u64>, based_on: u64) -> Self {
        let (positions, far) = (self.positions.clone(), places.split_off(places.len().div_ceil(2)));
        let arrangement = Arrangement { positions: positions.clone(), near: places, far, based_on };
        Self { positions, arrangement: Some(Rc::new(arrangement)) }
    }

    /// Whether the range has never been arranged, or much has been taken or learnt since it was.
    pub(super) fn is_stale(&self, based_on: u64) -> bool {
        self.arrangement.as_deref().is_none_or(|old| {
            4 * self.taken() > (old.near.len() + old.far.len()) as u64
                || based_on >= 2 * old.based_on
        })
    }

    /// Returns how many cases have been taken since the range was arranged.
    pub(super) fn taken(&self) -> u64 {
        let arranged = self.arrangement.as_ref().map_or(&self.positions, |old| &old.positions);
        arranged.end - arranged.start - self.len()
    }

    fn place_at(&self, position: u64) -> u64 {
        let Some(Arrangement { positions, near, far, .. }) = self.arrangement.as_deref() else {
            return position;
        };
        let in_far = || far.get((position + far.len() as u64).checked_sub(positions.end)? as usize);
        *near.get((position - positions.start) as usize).or_else(in_far).unwrap_or(&position)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(30))]

        #[test]
        fn any_mix_of_taking_and_arranging_gives_each_place_once(
            cases in 1..4 * REACH,
            seed: u64,
            is_handed_back: bool,
        ) {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let mut all = Vec::from_iter(7..7 + cases);
            let mut range = ClaimRange::of(7..7 + cases);
            if is_handed_back {
                all.iter_mut().for_each(|place| *place *= 3);
                range = ClaimRange::holding(all.clone());
            }
            let mut taken = Vec::new();
            while !range.is_empty() {
                if rng.bool() {
                    let mut places = range.within_reach();
                    rng.shuffle(&mut places);
                    range = range.arranged(places, 0);
                }
                let (end, count) = (if rng.bool() { End::Near } else { End::Far }, rng.u64(1..REACH));
                taken.extend(range.places(end, count));
                range = range.without(end, count);
            }
            taken.sort_unstable();
            prop_assert_eq!(taken, all);
        }
    }
}
