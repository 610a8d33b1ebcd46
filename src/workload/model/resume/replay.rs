//! Decides which recorded results still count, and so which table a round starts with.

use std::collections::{BTreeMap, HashSet};

use super::changes::{Change, Changes};
use crate::case::{CaseId, RoundNumber};
use crate::state::{Frozen, Goal, Ids, State};
use crate::workload::model::Operation;
use crate::workload::model::execution::{DataFiles, Execution, WorkItem};
use crate::workload::model::planner::Planner;
use crate::workload::model::results::{PastResults, line_of};

/// The work items that an execution reaches, when it is given the successes that still count.
pub struct Replay<'a> {
    past: &'a PastResults<'a>,
    items: Vec<Entry>,
    /// The table indices of the successes that are to run again.
    pub stale: HashSet<usize>,
    /// The files that the rest of the execution will read.
    pub needed: HashSet<DataFiles>,
}

/// A work item that the replay has reached.
struct Entry {
    line: String,
    /// The item's index in the last round's table.
    index: Option<usize>,
    is_done: bool,
    change: Option<Change>,
}

impl Entry {
    fn name(&self) -> &str {
        self.line.split(' ').next().unwrap_or_default()
    }
}

impl<'a> Replay<'a> {
    pub fn new(
        mut execution: Execution,
        past: &'a PastResults<'a>,
        mut stale: HashSet<usize>,
        changes: &Changes,
    ) -> Self {
        let foreseen = execution.foreseen();
        // If the task could not be solved, its false conditions are asked again, since the user may
        // have mended the cause.
        let has_failed = |index| past.ledger.state(index) == State::Failed;
        let asks_again = past.find(&execution, WorkItem::FinalCheck).is_some_and(has_failed);
        let mut items = Vec::new();
        let mut left = past.catch_up(&mut execution, |execution, item, index| {
            if asks_again && item.is_gate() && past.answer(index) == Some(false) {
                stale.insert(index);
            }
            let counts = !stale.contains(&index);
            if counts {
                let line = line_of(execution, item);
                let is_edited = past.table.get(index).command != line;
                let change = if is_edited {
                    Some(Change::Definition)
                } else {
                    changes.affecting(execution, item)
                };
                items.push(Entry { line, index: Some(index), is_done: true, change });
            }
            counts
        });
        let mut needed = HashSet::new();
        if !items.is_empty() {
            needed = execution.later_reads();
            needed.extend(left.iter().flat_map(|(item, _)| execution.reads(*item)));
        }
        left.splice(..0, foreseen.into_iter().map(|item| (item, past.find(&execution, item))));
        let mut names = HashSet::<String>::from_iter(items.iter().map(|it| it.name().into()));
        left.retain(|(item, _)| names.insert(execution.name(*item)));
        for (item, index) in left {
            let line = line_of(&execution, item);
            items.push(Entry { line, index, is_done: false, change: None });
        }
        Self { past, items, stale, needed }
    }

    pub fn has_successes(&self) -> bool {
        self.items.iter().any(|it| it.is_done)
    }

    pub fn is_done(&self, index: usize) -> bool {
        self.items.iter().any(|it| it.is_done && it.index == Some(index))
    }

    /// Returns the table indices of the successes that `change` affects.
    pub fn affected_by(&self, change: Change) -> Vec<usize> {
        self.items.iter().filter(|it| it.change == Some(change)).flat_map(|it| it.index).collect()
    }

    /// Returns the names of the operations outside the plan whose files this round cannot write,
    /// and that `changes` do not affect. Their successes are kept, in case the user goes back to
    /// another task or plan.
    pub fn untouched<'m>(
        &self,
        planner: &Planner<'m>,
        goal: &Goal,
        changes: &Changes,
    ) -> HashSet<&'m str> {
        let [done, left] = [true, false].map(|is_done| {
            let items = self.items.iter().filter(|it| it.is_done == is_done);
            HashSet::<&str>::from_iter(items.map(|it| Execution::step_in(it.name())))
        });
        let (model, plan) = (planner.model, HashSet::<usize>::from_iter(goal.plan.clone()));
        let steps = goal.plan.iter().map(|step| &model.operations[*step]);
        // The parameters that have changed, or that this round may write. A predicate may lead to
        // another plan, so then every operation that leads to a wanted parameter counts.
        let mut written = changes.parameters.clone();
        if !left.is_empty() && !steps.clone().all(Operation::is_plain) {
            let fallbacks = planner.graph.leading_to(&model.tasks[goal.task].wanted);
            written.extend(model.outputs_of(&Vec::from_iter(fallbacks.difference(&plan).copied())));
        }
        for step in steps.filter(|_| !left.is_empty()) {
            let name = step.name.as_str();
            let is_over = done.contains(name) && !left.contains(name) && !step.repeats;
            if !is_over || step.input_parameters().any(|input| written.contains(&input)) {
                written.extend(step.output_parameters());
            }
        }
        let others = model.operations.iter().enumerate().filter(|(at, _)| !plan.contains(at));
        let is_written = |parameter| written.contains(&parameter);
        others
            .filter(|(_, it)| !it.input_parameters().chain(it.output_parameters()).any(is_written))
            .map(|(_, it)| it.name.as_str())
            .filter(|name| !changes.operations.contains(name))
            .collect()
    }

    /// Returns the table for `round`. `keeps` says, by name, which of the successes that the replay
    /// has not reached stay in it.
    pub fn table(&self, round: RoundNumber, keeps: impl Fn(&str) -> bool) -> Frozen {
        let (old, unused_id) = (self.past.table, self.past.unused_id());
        let is_kept = |at: &usize| {
            self.past.has_succeeded(*at)
                && !self.stale.contains(at)
                && old.name(*at).is_some_and(&keeps)
        };
        let kept = (0..old.len()).filter(is_kept).map(|index| old.get(index));
        let mut cases = BTreeMap::from_iter(kept.map(|case| (case.id, (case.since, case.command))));
        let mut new_ids = (unused_id.0..).map(CaseId);
        for Entry { line, index, is_done, .. } in &self.items {
            let Some(index) = *index else {
                cases.insert(new_ids.next().expect("ids do not run out"), (round, line));
                continue;
            };
            // Moving `since` to this round makes the ledger forget the case's earlier attempts.
            let case = old.get(index);
            let keeps_attempts =
                *is_done || (!self.past.has_succeeded(index) && case.command == line);
            cases.insert(case.id, (if keeps_attempts { case.since } else { round }, line));
        }
        let mut table = Frozen::empty(Ids::Named, unused_id);
        cases.into_iter().for_each(|(id, (since, line))| table.push(id, since, line));
        table
    }
}
