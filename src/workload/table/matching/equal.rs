//! Pairs the lines that two versions of a table have in common.

use std::iter;

use imara_diff::{Algorithm, Diff, Interner, Token};

/// A diff of a shuffled table takes quadratic time, so it gets no more lines than this.
const MAX_DIFF_LINES: usize = 40_000;

/// A line's index in each version.
#[derive(Clone, Copy)]
pub struct Pair {
    pub old: u32,
    pub new: u32,
}

/// Both versions of the table, with each distinct command replaced by a small number.
pub struct Tokens {
    old: Vec<Token>,
    new: Vec<Token>,
    distinct: u32,
}

impl Tokens {
    pub fn new<'a>(old: &[&'a str], new: &[&'a str]) -> Self {
        let mut interner = Interner::new(old.len().max(new.len()));
        let [old, new] =
            [old, new].map(|lines| lines.iter().map(|&line| interner.intern(line)).collect());
        Self { old, new, distinct: interner.num_tokens() }
    }

    /// Whether lines were only changed where they stand, so that none can have moved. Among
    /// identical lines, a diff might see a move all the same.
    pub fn differ_only_in_place(&self) -> bool {
        let differing = || self.old.iter().zip(&self.new).filter(|(old, new)| old != new);
        let mut was_replaced = vec![false; self.distinct as usize];
        differing().for_each(|(old, _)| was_replaced[old.0 as usize] = true);
        self.old.len() == self.new.len()
            && differing().all(|(_, new)| !was_replaced[new.0 as usize])
    }

    /// Returns, in order, the pairs of equal lines that have kept their order.
    pub fn unmoved(&self) -> Vec<Pair> {
        let (olds, news) = (0..self.old.len() as u32, 0..self.new.len() as u32);
        if olds.len() + news.len() > MAX_DIFF_LINES {
            // As good as a diff, except at telling which of several identical lines was removed.
            return longest_in_order(self.equal_among(olds, news));
        }
        let mut diff = Diff::default();
        diff.compute_with(Algorithm::Myers, &self.old, &self.new, self.distinct);
        let olds = olds.filter(|&at| !diff.is_removed(at));
        let news = news.filter(|&at| !diff.is_added(at));
        olds.zip(news).map(|(old, new)| Pair { old, new }).collect()
    }

    /// Pairs equal lines wherever they stand. Several identical lines are paired in their order.
    pub fn equal_among(
        &self,
        olds: impl Iterator<Item = u32>,
        news: impl Iterator<Item = u32>,
    ) -> Vec<Pair> {
        let mut olds = by_token(&self.old, olds).into_iter().peekable();
        let with_partner = |(token, new)| {
            while olds.next_if(|&(other, _)| other < token).is_some() {}
            olds.next_if(|&(other, _)| other == token).map(|(_, old)| Pair { old, new })
        };
        by_token(&self.new, news).into_iter().filter_map(with_partner).collect()
    }
}

fn by_token(tokens: &[Token], lines: impl Iterator<Item = u32>) -> Vec<(u32, u32)> {
    let mut lines: Vec<_> = lines.map(|at| (tokens[at as usize].0, at)).collect();
    lines.sort_unstable();
    lines
}

/// Returns the largest set of pairs that are in the same order in both versions. The method is
/// patience sorting.
fn longest_in_order(mut pairs: Vec<Pair>) -> Vec<Pair> {
    pairs.sort_unstable_by_key(|pair| pair.new);
    // `ends[n]` is the pair with the lowest old index that ends an ordered sequence of n + 1 pairs.
    let mut ends: Vec<u32> = Vec::new();
    let mut previous = Vec::with_capacity(pairs.len());
    for (at, pair) in (0..).zip(&pairs) {
        let length = ends.partition_point(|&end| pairs[end as usize].old < pair.old);
        previous.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = at,
            None => ends.push(at),
        }
    }
    let backwards = iter::successors(ends.last().copied(), |&at| previous[at as usize]);
    let mut longest: Vec<_> = backwards.map(|at| pairs[at as usize]).collect();
    longest.reverse();
    longest
}
