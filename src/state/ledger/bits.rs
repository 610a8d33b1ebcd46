//! A set of cases, at one bit each.

use serde::{Deserialize, Serialize};

/// A set of places in the frozen table.
#[derive(Default, Serialize, Deserialize)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn contains(&self, index: usize) -> bool {
        self.0.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub fn insert(&mut self, index: usize) {
        if self.0.len() <= index / 64 {
            self.0.resize(index / 64 + 1, 0);
        }
        self.0[index / 64] |= 1 << (index % 64);
    }

    pub fn remove(&mut self, index: usize) {
        if let Some(word) = self.0.get_mut(index / 64) {
            *word &= !(1 << (index % 64));
        }
    }

    pub fn len(&self) -> u64 {
        self.len_without(&Self::default())
    }

    /// The number of places that are in this set, and not in `other`.
    pub fn len_without(&self, other: &Self) -> u64 {
        let others = other.0.iter().chain(std::iter::repeat(&0));
        self.0.iter().zip(others).map(|(word, other)| u64::from((word & !other).count_ones())).sum()
    }
}
