//! The results of a model's earlier rounds, found by the names of their work items.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;

use super::execution::{Execution, WorkItem};
use crate::case::{CaseId, Outcome};
use crate::state::{Attempt, Frozen, Ledger, Measured, Round, State};
use crate::store::growth::{self, Growth};

pub struct PastResults<'a> {
    pub ledger: &'a Ledger,
    pub table: &'a Frozen,
    by_name: HashMap<&'a str, usize>,
    pub answers: BTreeMap<CaseId, bool>,
}

impl<'a> PastResults<'a> {
    /// `round` is the latest round, if there is one.
    pub fn read(round: Option<&Round>, ledger: &'a Ledger) -> Result<Self> {
        let (table, mut answers) = (ledger.table()?, BTreeMap::new());
        if let Some(round) = round {
            growth::read(&round.origin().table(), |growth| {
                if let Growth::Answer(case, answer) = growth {
                    answers.insert(case, answer);
                }
            })?;
        }
        let by_name = (0..table.len()).filter_map(|index| Some((table.name(index)?, index)));
        Ok(Self { ledger, table, by_name: by_name.collect(), answers })
    }

    /// Returns the item's index in the table.
    pub fn find(&self, execution: &Execution, item: WorkItem) -> Option<usize> {
        self.by_name.get(execution.name(item).as_str()).copied()
    }

    /// Returns an id above all those in use. Journals count too, since a crash may have lost a
    /// case's name while a journal kept its result.
    pub fn unused_id(&self) -> CaseId {
        let highest = self.ledger.workers().filter_map(|worker| worker.highest_case);
        highest.map(|case| CaseId(case.0.saturating_add(1))).fold(self.table.next_id(), CaseId::max)
    }

    pub fn has_succeeded(&self, index: usize) -> bool {
        self.ledger.state(index) == State::Succeeded
    }

    /// Returns the recorded answer of the predicate at `index` in the table.
    pub fn answer(&self, index: usize) -> Option<bool> {
        self.answers.get(&self.table.get(index).id).copied()
    }

    /// Gives `execution` every recorded success that `counts` accepts. Returns the items that are
    /// then ready. An item comes with its index in the table, if it is there.
    pub fn catch_up(
        &self,
        execution: &mut Execution,
        mut counts: impl FnMut(&Execution, WorkItem, usize) -> bool,
    ) -> Vec<(WorkItem, Option<usize>)> {
        let (mut left, mut ready) = (Vec::new(), execution.take_ready());
        while let Some(item) = ready.pop() {
            let index = self.find(execution, item);
            let answer = |index| if item.is_predicate() { self.answer(index) } else { Some(true) };
            let success = index.filter(|index| self.has_succeeded(*index));
            match success.and_then(|it| answer(it).filter(|_| counts(execution, item, it))) {
                Some(answer) => execution.succeeded(item, answer),
                None => left.push((item, index)),
            }
            ready.extend(execution.take_ready());
        }
        left.reverse();
        left
    }
}

/// Returns an item's line in the table: its name, and then its command.
pub fn line_of(execution: &Execution, item: WorkItem) -> String {
    let command = match item {
        WorkItem::FinalCheck => "# checks that the task is solved".into(),
        _ => execution.invocation(item).command,
    };
    format!("{} {}", execution.name(item), command.replace('\n', " "))
}

/// Returns the mean runtime of each operation's successful instances.
pub fn measured(ledger: &Ledger) -> Result<Measured> {
    let (table, mut sums) = (ledger.table()?, BTreeMap::<&str, (Duration, u32)>::new());
    Attempt::visit(ledger, ledger.workers(), |attempt| {
        if let Some(ended) = attempt.ended.filter(|ended| ended.outcome == Outcome::Succeeded)
            && let Some(operation) = table.name(attempt.index).and_then(Execution::operation_in)
        {
            let (sum, count) = sums.entry(operation).or_default();
            (*sum, *count) = (*sum + ended.runtime(), *count + 1);
        }
    })?;
    Ok(sums.into_iter().map(|(operation, (sum, count))| (operation.into(), sum / count)).collect())
}
