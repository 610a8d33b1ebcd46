//! Pairs changed lines with their old versions, where lines were also added or removed nearby.

use std::iter;

/// Lines that are less alike than this are unrelated.
const MIN_LIKENESS: f64 = 0.5;
/// How far a line may have shifted, beyond what the difference in length explains.
const SLACK: usize = 8;
/// The bytes that may be compared for one table: about a second of work.
const BUDGET: usize = 400_000_000;
/// What comparing two lines costs besides their bytes. This also bounds the memory.
const COST_PER_PAIR: usize = 100;

pub struct Aligner {
    budget: usize,
}

/// A sequence of pairs in order: their total likeness, and the index of the last pair.
#[derive(Clone, Copy, Default)]
struct Chain {
    likeness: f64,
    last: Option<u32>,
}

/// An old line and a new one, with the index of the pair before them in their chain.
struct ChainedPair {
    old: u32,
    new: u32,
    previous: Option<u32>,
}

impl Aligner {
    pub fn new() -> Self {
        Self { budget: BUDGET }
    }

    /// Returns the pairs of an old and a new index that keep their order and are most alike in
    /// total. Returns none if finding them would overrun the budget.
    pub fn align(&mut self, old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
        let behind = old.len().saturating_sub(new.len()) + SLACK;
        let ahead = new.len().saturating_sub(old.len()) + SLACK;
        let cost_of = |lines: &[&str], others: &[&str]| {
            let once: usize = lines.iter().map(|line| line.len() + COST_PER_PAIR / 2).sum();
            once * others.len().min(behind + ahead + 1)
        };
        let cost = cost_of(old, new) + cost_of(new, old);
        if cost == 0 || cost > self.budget {
            return Vec::new();
        }
        self.budget -= cost;

        let new: Vec<_> = new.iter().map(|line| bigrams(line)).collect();
        let mut pairs = Vec::new();
        // `best[j]` is the best chain among the old lines so far and the first `j` new ones.
        let mut best = vec![Chain::default(); new.len() + 1];
        for (i, old) in old.iter().map(|line| bigrams(line)).enumerate() {
            let band = i.saturating_sub(behind)..new.len().min(i + ahead + 1);
            let mut without_both = best[band.start];
            for j in band {
                let (without_old, without_new) = (best[j + 1], best[j]);
                if without_new.likeness > without_old.likeness {
                    best[j + 1] = without_new;
                }
                let likeness = likeness(&old, &new[j]);
                let total = without_both.likeness + likeness;
                if likeness >= MIN_LIKENESS && total > best[j + 1].likeness {
                    best[j + 1] = Chain { likeness: total, last: Some(pairs.len() as u32) };
                    pairs.push(ChainedPair {
                        old: i as u32,
                        new: j as u32,
                        previous: without_both.last,
                    });
                }
                without_both = without_old;
            }
        }
        let pair = |at: Option<u32>| at.map(|at| &pairs[at as usize]);
        iter::successors(pair(best[new.len()].last), |later| pair(later.previous))
            .map(|pair| (pair.old as usize, pair.new as usize))
            .collect()
    }
}

/// Returns each pair of neighbouring bytes, sorted. The line's two ends count as zero bytes.
fn bigrams(line: &str) -> Vec<u16> {
    let (firsts, seconds) = (iter::once(0).chain(line.bytes()), line.bytes().chain([0]));
    let mut bigrams: Vec<_> =
        firsts.zip(seconds).map(|(first, second)| u16::from_be_bytes([first, second])).collect();
    bigrams.sort_unstable();
    bigrams
}

/// Returns Dice's coefficient of two lines, from 0 to 1. `strsim` has one too, but could not reuse
/// each line's bigrams.
fn likeness(a: &[u16], b: &[u16]) -> f64 {
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
        shared += usize::from(x == y);
        i += usize::from(x <= y);
        j += usize::from(x >= y);
    }
    2.0 * shared as f64 / (a.len() + b.len()) as f64
}
