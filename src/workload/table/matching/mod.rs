//! Finds which line of the last round's table each line of an edited table came from.
//!
//! This lets a case keep its id, and so its results, in a table that has no column of ids. `equal`
//! pairs the unchanged lines, and `similar` then pairs changed lines with their old versions.

mod equal;
mod similar;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::equal::{Pair, Tokens};
use self::similar::Aligner;
use super::Table;
use crate::request::command_of;
use crate::state::Frozen;

/// Returns, for each line of `new`, its index in `old`, or `None` if it was added. No index appears
/// twice.
pub fn origins(old: &Frozen, new: &Table) -> Vec<Option<u32>> {
    let (old_len, new_len) = (old.len(), new.len());
    let old_command = |at| command_of(old.get(at).command);
    let same = |at_old, at_new| old_command(at_old) == new.line(at_new).command;
    let shorter = old_len.min(new_len);
    let head = (0..shorter).take_while(|&at| same(at, at)).count();
    let tail = (1..=shorter - head).take_while(|back| same(old_len - back, new_len - back)).count();

    let before: Vec<_> = (head..old_len - tail).map(old_command).collect();
    let after: Vec<_> = (head..new_len - tail).map(|at| new.line(at).command).collect();
    let middle = edited_origins(&before, &after);
    let middle = middle.into_iter().map(|origin| origin.map(|at| at + head as u32));
    in_place(0..head).chain(middle).chain(in_place(old_len - tail..old_len)).collect()
}

fn in_place(lines: Range<usize>) -> impl Iterator<Item = Option<u32>> {
    lines.map(|at| Some(at as u32))
}

/// Does the work of `origins` for the lines between the tables' common head and common tail.
fn edited_origins(old: &[&str], new: &[&str]) -> Vec<Option<u32>> {
    let tokens = Tokens::new(old, new);
    if tokens.differ_only_in_place() {
        return in_place(0..new.len()).collect();
    }
    let mut matches = Matches { origins: vec![None; new.len()], is_taken: vec![false; old.len()] };
    let unmoved = tokens.unmoved();
    matches.add(unmoved.iter().copied());
    let moved = tokens.equal_among(matches.free_old(0..old.len()), matches.free_new(0..new.len()));
    matches.add(moved);

    // What is left in each gap between unmoved lines was changed, added or removed there.
    let mut aligner = Aligner::new();
    let (mut old_start, mut new_start) = (0, 0);
    for end in unmoved.into_iter().chain([Pair { old: old.len() as u32, new: new.len() as u32 }]) {
        let (old_gap, new_gap) = (old_start..end.old as usize, new_start..end.new as usize);
        (old_start, new_start) = (old_gap.end + 1, new_gap.end + 1);
        let olds: Vec<_> = matches.free_old(old_gap.clone()).collect();
        let news: Vec<_> = matches.free_new(new_gap.clone()).collect();
        // Where lines have moved in or out, standing in the same place is a coincidence.
        let none_moved = (olds.len(), news.len()) == (old_gap.len(), new_gap.len());
        if none_moved && olds.len() == news.len() {
            matches.add(olds.into_iter().zip(news).map(|(old, new)| Pair { old, new }));
        } else {
            let before: Vec<_> = olds.iter().map(|&at| old[at as usize]).collect();
            let after: Vec<_> = news.iter().map(|&at| new[at as usize]).collect();
            let alike = aligner.align(&before, &after);
            matches.add(alike.into_iter().map(|(i, j)| Pair { old: olds[i], new: news[j] }));
        }
    }
    matches.origins
}

struct Matches {
    /// For each new line, the old line that it is paired with.
    origins: Vec<Option<u32>>,
    /// For each old line, whether it is paired.
    is_taken: Vec<bool>,
}

impl Matches {
    fn add(&mut self, pairs: impl IntoIterator<Item = Pair>) {
        for Pair { old, new } in pairs {
            self.origins[new as usize] = Some(old);
            self.is_taken[old as usize] = true;
        }
    }

    fn free_old(&self, lines: Range<usize>) -> impl Iterator<Item = u32> {
        lines.filter(|&at| !self.is_taken[at]).map(|at| at as u32)
    }

    fn free_new(&self, lines: Range<usize>) -> impl Iterator<Item = u32> {
        lines.filter(|&at| self.origins[at].is_none()).map(|at| at as u32)
    }
}
