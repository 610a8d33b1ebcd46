//! Groups failed cases by cause: how they ended, and the last line of their stderr.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;

use crate::case::{CaseId, Failure, Outcome};
use crate::state::{Attempt, Ledger};

/// Lines that differ in one word are one cause once that word has taken this many values.
const VALUES_TO_MERGE: usize = 3;
const MOST_WORDS: usize = 40;

pub struct Group {
    pub failure: Failure,
    /// In ascending order.
    pub cases: Vec<CaseId>,
    /// The end of the first case's stderr.
    pub stderr: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Cause {
    failure: Failure,
    /// The words of the last line, of which those that vary between cases are blank.
    words: Vec<String>,
}

impl Cause {
    fn new(failure: Failure, stderr: &str) -> Self {
        let varies = |word: &str| word.contains(|c: char| c.is_ascii_digit() || c == '/');
        let words = stderr.lines().last().unwrap_or_default().split_whitespace().take(MOST_WORDS);
        Self { failure, words: words.map(|w| if varies(w) { "" } else { w }.into()).collect() }
    }

    /// Copies of this cause, each with one more word blank. A line of two words or fewer has none.
    fn generalisations(&self) -> impl Iterator<Item = Self> {
        (0..self.words.len()).filter(|_| self.words.len() > 2).map(|blank| {
            let mut general = self.clone();
            general.words[blank].clear();
            general
        })
    }
}

#[derive(Default)]
struct Groups(HashMap<Cause, Group>);

impl Groups {
    fn add(&mut self, cause: Cause, mut new: Group) {
        let Some(group) = self.0.get_mut(&cause) else {
            self.0.insert(cause, new);
            return;
        };
        if new.cases[0] < group.cases[0] {
            std::mem::swap(&mut group.cases[0], &mut new.cases[0]);
            group.stderr = new.stderr;
        }
        group.cases.extend(new.cases);
    }

    fn add_case(&mut self, case: CaseId, failure: Failure, stderr: String) {
        self.add(Cause::new(failure, &stderr), Group { failure, cases: vec![case], stderr });
    }

    /// Merges the causes that differ in only one word, and puts the largest group first.
    fn finish(self) -> Vec<Group> {
        let mut values = HashMap::<Cause, usize>::new();
        for general in self.0.keys().flat_map(Cause::generalisations) {
            *values.entry(general).or_default() += 1;
        }
        let mut joined = Self::default();
        for (cause, group) in self.0 {
            let general = cause.generalisations().max_by_key(|general| values[general]);
            joined.add(general.filter(|g| values[g] >= VALUES_TO_MERGE).unwrap_or(cause), group);
        }
        let mut groups: Vec<_> = joined.0.into_values().collect();
        groups.iter_mut().for_each(|group| group.cases.sort_unstable());
        groups.sort_by_key(|group| (Reverse(group.cases.len()), group.cases[0]));
        groups
    }
}

pub fn group(ledger: &Ledger) -> Result<Vec<Group>> {
    let mut groups = Groups::default();
    Attempt::visit_failures(ledger, |_, ended| {
        if let Outcome::Failed(failure) = ended.outcome {
            groups.add_case(ended.start.case, failure, ended.stderr_tail);
        }
    })?;
    Ok(groups.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(failures: &[(i32, &str)]) -> Vec<Vec<u64>> {
        let mut groups = Groups::default();
        for ((code, stderr), id) in failures.iter().zip(1..) {
            groups.add_case(CaseId(id), Failure::Exit(*code), stderr.to_string());
        }
        groups.finish().iter().map(|group| group.cases.iter().map(|c| c.0).collect()).collect()
    }

    #[test]
    fn numbers_paths_and_names_do_not_split_a_cause() {
        let numbers = [(1, "step 1\nno root at x=0.5"), (1, "step 9\nno root at x=17")];
        assert_eq!(grouped(&numbers), [[1, 2]]);
        assert_eq!(grouped(&[(1, "cannot open in/a"), (1, "cannot open in/b")]), [[1, 2]]);
        let names = [(1, "no such gene: tp"), (1, "no such gene: brca"), (1, "no such gene: myc")];
        assert_eq!(grouped(&names), [[1, 2, 3]]);
    }

    #[test]
    fn other_words_or_another_exit_code_do() {
        let failures =
            [(1, "disk is full"), (1, "input is bad"), (2, "input is bad"), (1, "input is bad")];
        assert_eq!(grouped(&failures), [vec![2, 4], vec![1], vec![3]]);
    }
}
