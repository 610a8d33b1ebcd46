//! A set of workers that stays small when their tasks or ranks follow each other.

use serde::{Deserialize, Serialize};

use crate::state::WorkerName;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finished(Vec<Block>);

/// Each of some ranks in each of some tasks. A pair holds the first and the last.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Block {
    restart: u32,
    tasks: (u32, u32),
    ranks: (u32, u32),
}

impl Finished {
    pub fn contains(&self, WorkerName { task, restart, rank }: WorkerName) -> bool {
        let has = |(first, last), number| (first..=last).contains(&number);
        self.0.iter().any(|it| it.restart == restart && has(it.tasks, task) && has(it.ranks, rank))
    }

    pub fn insert(&mut self, WorkerName { task, restart, rank }: WorkerName) {
        let mut block = Block { restart, tasks: (task, task), ranks: (rank, rank) };
        while let Some((index, joined)) =
            self.0.iter().enumerate().find_map(|(index, other)| Some((index, block.join(other)?)))
        {
            self.0.swap_remove(index);
            block = joined;
        }
        self.0.push(block);
    }
}

impl Block {
    /// Returns the block that the two make up, if they lie side by side.
    fn join(self, other: &Self) -> Option<Self> {
        let join = |a: (u32, u32), b: (u32, u32)| {
            let (low, high) = (a.min(b), a.max(b));
            (low.1.checked_add(1) == Some(high.0)).then_some((low.0, high.1))
        };
        if self.restart != other.restart {
            None
        } else if self.tasks == other.tasks {
            Some(Self { ranks: join(self.ranks, other.ranks)?, ..self })
        } else if self.ranks == other.ranks {
            Some(Self { tasks: join(self.tasks, other.tasks)?, ..self })
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_of_jobs_that_end_in_any_order_make_one_block() {
        for ranks in [1, 4] {
            let (mut tasks, mut finished) = (Vec::from_iter(1..=2000), Finished::default());
            fastrand::Rng::with_seed(1).shuffle(&mut tasks);
            for task in tasks {
                for name in (0..ranks).map(|rank| WorkerName { task, restart: 0, rank }) {
                    assert!(!finished.contains(name));
                    finished.insert(name);
                    assert!(finished.contains(name));
                }
            }
            assert_eq!(finished.0.len(), 1);
        }
    }
}
