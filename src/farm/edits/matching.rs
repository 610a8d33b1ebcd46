//! Finds which line of the last round's table each line of an edited table came from.

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

use super::similar::Aligner;
use crate::farm::frozen::Frozen;
use crate::farm::table::Table;

/// For each line of `new`, its index in `old`, unless it was added. No index appears twice.
pub fn origins(old: &Frozen, new: &Table) -> Vec<Option<u32>> {
    let old_commands = || old.iter().map(|case| case.command);
    let new_commands = || new.lines().map(|line| line.command);
    let by_position = || (0..new.len() as u32).map(Some).collect();
    if old_commands().eq(new_commands()) {
        return by_position();
    }
    let tokens = Tokens::new(old_commands(), new_commands());
    if tokens.differ_only_in_place() {
        return by_position();
    }

    let hunks = tokens.hunks();
    let mut pairs = Pairs { origins: vec![None; new.len()], is_taken: vec![false; old.len()] };
    pairs.join_untouched(&hunks);
    pairs.join_moved(&tokens);
    let mut aligner = Aligner::new();
    for hunk in hunks {
        let olds: Vec<_> = hunk.before.clone().filter(|&at| !pairs.is_taken[at as usize]).collect();
        let news: Vec<_> =
            hunk.after.clone().filter(|&at| pairs.origins[at as usize].is_none()).collect();
        // Where lines have moved in or out, standing in the same place is a coincidence.
        let none_moved = (olds.len(), news.len()) == (hunk.before.len(), hunk.after.len());
        if none_moved && olds.len() == news.len() {
            olds.into_iter().zip(news).for_each(|(old, new)| pairs.join(old, new));
            continue;
        }
        let before: Vec<_> = olds.iter().map(|&at| old.get(at as usize).command).collect();
        let after: Vec<_> = news.iter().map(|&at| new.line(at as usize).command).collect();
        for (old, new) in aligner.align(&before, &after) {
            pairs.join(olds[old], news[new]);
        }
    }
    pairs.origins
}

/// Both tables, with equal commands replaced by equal small numbers.
struct Tokens {
    old: Vec<Token>,
    new: Vec<Token>,
    distinct: u32,
}

impl Tokens {
    fn new<'a>(old: impl Iterator<Item = &'a str>, new: impl Iterator<Item = &'a str>) -> Self {
        let mut input = InternedInput::default();
        input.update_before(old);
        input.update_after(new);
        Self { distinct: input.interner.num_tokens(), old: input.before, new: input.after }
    }

    /// Whether no line can have moved. Among identical lines, a diff might well say otherwise.
    fn differ_only_in_place(&self) -> bool {
        let differing = || self.old.iter().zip(&self.new).filter(|(old, new)| old != new);
        let mut was_replaced = vec![false; self.distinct as usize];
        differing().for_each(|(old, _)| was_replaced[old.0 as usize] = true);
        self.old.len() == self.new.len()
            && differing().all(|(_, new)| !was_replaced[new.0 as usize])
    }

    fn hunks(&self) -> Vec<Hunk> {
        // The histogram algorithm takes quadratic time on a shuffled table.
        let mut diff = Diff::default();
        diff.compute_with(Algorithm::Myers, &self.old, &self.new, self.distinct);
        diff.hunks().collect()
    }
}

struct Pairs {
    /// By new index.
    origins: Vec<Option<u32>>,
    /// By old index.
    is_taken: Vec<bool>,
}

impl Pairs {
    fn join(&mut self, old: u32, new: u32) {
        self.origins[new as usize] = Some(old);
        self.is_taken[old as usize] = true;
    }

    fn join_untouched(&mut self, hunks: &[Hunk]) {
        let (mut old, mut new) = (0, 0);
        for hunk in hunks {
            (old..).zip(new..hunk.after.start).for_each(|(old, new)| self.join(old, new));
            (old, new) = (hunk.before.end, hunk.after.end);
        }
        (old..).zip(new..self.origins.len() as u32).for_each(|(old, new)| self.join(old, new));
    }

    /// Joins the equal lines that are left, identical ones in their order.
    fn join_moved(&mut self, tokens: &Tokens) {
        let olds = by_token(&tokens.old, |at| !self.is_taken[at]);
        let mut olds = olds.into_iter().peekable();
        for (token, new) in by_token(&tokens.new, |at| self.origins[at].is_none()) {
            while olds.next_if(|&(old_token, _)| old_token < token).is_some() {}
            if let Some((_, old)) = olds.next_if(|&(old_token, _)| old_token == token) {
                self.join(old, new);
            }
        }
    }
}

/// The token and the index of each free line, sorted.
fn by_token(tokens: &[Token], is_free: impl Fn(usize) -> bool) -> Vec<(u32, u32)> {
    let free = (0..tokens.len()).filter(|&at| is_free(at));
    let mut lines: Vec<_> = free.map(|at| (tokens[at].0, at as u32)).collect();
    lines.sort_unstable();
    lines
}
