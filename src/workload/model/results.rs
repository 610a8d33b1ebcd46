//! What a model's earlier rounds have done, by the names of its nodes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;

use super::run::{Node, Run};
use crate::case::{CaseId, Outcome};
use crate::state::attempt::Attempt;
use crate::state::frozen::Frozen;
use crate::state::goal::Measured;
use crate::state::ledger::{Ledger, State};
use crate::state::round::Round;
use crate::store::growth::{self, Growth};

pub struct Record<'a> {
    pub ledger: &'a Ledger,
    pub table: &'a Frozen,
    by_name: HashMap<&'a str, usize>,
    pub(super) answers: HashMap<CaseId, bool>,
}

impl<'a> Record<'a> {
    pub fn read(round: &Round, ledger: &'a Ledger) -> Result<Self> {
        let mut record = Self::without_answers(ledger)?;
        growth::read(&round.origin().table(), |growth| {
            if let Growth::Answer(case, answer) = growth {
                record.answers.insert(case, answer);
            }
        })?;
        Ok(record)
    }

    pub(super) fn without_answers(ledger: &'a Ledger) -> Result<Self> {
        let table = ledger.table()?;
        let by_name =
            (0..table.len()).filter_map(|index| Some((table.name(index)?, index))).collect();
        Ok(Self { ledger, table, by_name, answers: HashMap::new() })
    }

    /// A node's place in the table.
    pub fn find(&self, run: &Run, node: Node) -> Option<usize> {
        self.by_name.get(run.name(node).as_str()).copied()
    }

    /// Above every id in use, even one whose name a crash has lost while a journal kept its result.
    pub fn unused_id(&self) -> CaseId {
        let in_journals = self.ledger.workers().filter_map(|worker| worker.highest_case);
        in_journals
            .map(|case| CaseId(case.0.saturating_add(1)))
            .fold(self.table.next_id(), CaseId::max)
    }

    /// Gives the run every result that is on record and that `counts`. Returns what is then ready,
    /// each with its place in the table if it has one.
    pub fn catch_up(
        &self,
        run: &mut Run,
        mut counts: impl FnMut((&Run, Node, usize)) -> bool,
    ) -> Vec<(Node, Option<usize>)> {
        let (mut left, mut ready) = (Vec::new(), run.take_ready());
        while let Some(node) = ready.pop() {
            let index = self.find(run, node);
            let success = index.filter(|index| self.ledger.state(*index) == State::Succeeded);
            let answer = |index: usize| {
                if node.is_predicate() {
                    self.answers.get(&self.table.get(index).id).copied()
                } else {
                    Some(true)
                }
            };
            match success.and_then(|index| answer(index).filter(|_| counts((run, node, index)))) {
                Some(answer) => run.succeeded(node, answer),
                None => left.push((node, index)),
            }
            ready.extend(run.take_ready());
        }
        left.reverse();
        left
    }
}

/// A node's line in the table: its name, and its command on one line.
pub fn line_of(run: &Run, node: Node) -> String {
    let command = if node == Node::Goal {
        "# checks that the task is solved".into()
    } else {
        run.work(node).command
    };
    format!("{} {}", run.name(node), command.replace('\n', " "))
}

pub fn measured(ledger: &Ledger) -> Result<Measured> {
    let (table, mut sums) = (ledger.table()?, BTreeMap::<&str, (Duration, u32)>::new());
    Attempt::visit(ledger, ledger.workers(), |attempt| {
        if let Some(ended) = attempt.ended.filter(|ended| ended.outcome == Outcome::Succeeded)
            && let Some(operation) = table.name(attempt.index).and_then(Run::operation_in)
        {
            let (sum, count) = sums.entry(operation).or_default();
            (*sum, *count) = (*sum + ended.runtime(), *count + 1);
        }
    })?;
    Ok(sums.into_iter().map(|(operation, (sum, count))| (operation.into(), sum / count)).collect())
}
