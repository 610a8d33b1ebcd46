//! Decides which results on record still count, and so the table that a round starts with.

use std::collections::{BTreeMap, HashSet};

use super::changes::{Changes, Doubt};
use crate::case::{CaseId, RoundNumber};
use crate::state::frozen::Frozen;
use crate::state::goal::Goal;
use crate::state::ledger::State;
use crate::workload::model::planner::Planner;
use crate::workload::model::results::{Record, line_of};
use crate::workload::model::run::{Files, Node, Run};
use crate::workload::model::{Argument, Operation};

/// The nodes that a run comes to with the results that count.
pub struct Survey<'a> {
    record: &'a Record<'a>,
    nodes: Vec<Found>,
    /// The places of the successes that are to run again.
    pub stale: HashSet<usize>,
    /// The files that the rest of the run will read.
    pub needed: HashSet<Files>,
}

struct Found {
    line: String,
    /// In the last table.
    place: Option<usize>,
    is_done: bool,
    doubt: Option<Doubt>,
}

impl Found {
    fn name(&self) -> &str {
        self.line.split(' ').next().unwrap_or_default()
    }
}

impl<'a> Survey<'a> {
    pub fn new(
        mut run: Run,
        record: &'a Record<'a>,
        mut stale: HashSet<usize>,
        changes: &Changes,
    ) -> Self {
        let foreseen = run.foreseen();
        // The user may have mended what kept the task from being solved.
        let has_failed = |index| record.ledger.state(index) == State::Failed;
        let asks_again = record.find(&run, Node::Goal).is_some_and(has_failed);
        let said_no = |index| record.answers.get(&record.table.get(index).id) == Some(&false);
        let mut nodes = Vec::new();
        let mut left = record.catch_up(&mut run, |(run, node, index)| {
            if asks_again && node.is_gate() && said_no(index) {
                stale.insert(index);
            }
            let counts = !stale.contains(&index);
            if counts {
                let line = line_of(run, node);
                let is_edited = record.table.get(index).command != line;
                let doubt =
                    if is_edited { Some(Doubt::Edit) } else { changes.doubt_about(run, node) };
                nodes.push(Found { line, place: Some(index), is_done: true, doubt });
            }
            counts
        });
        let mut needed = HashSet::new();
        if !nodes.is_empty() {
            needed = run.later_reads();
            needed.extend(left.iter().flat_map(|(node, _)| run.reads(*node)));
        }
        left.splice(..0, foreseen.into_iter().map(|node| (node, record.find(&run, node))));
        let mut names = HashSet::<String>::from_iter(nodes.iter().map(|it| it.name().into()));
        for (node, place) in left.into_iter().filter(|(node, _)| names.insert(run.name(*node))) {
            nodes.push(Found { line: line_of(&run, node), place, is_done: false, doubt: None });
        }
        Self { record, nodes, stale, needed }
    }

    pub fn has_successes(&self) -> bool {
        self.nodes.iter().any(|node| node.is_done)
    }

    pub fn is_done(&self, place: usize) -> bool {
        self.nodes.iter().any(|node| node.is_done && node.place == Some(place))
    }

    /// The places of the successes that are in this doubt.
    pub fn in_doubt(&self, doubt: Doubt) -> Vec<usize> {
        self.nodes.iter().filter(|node| node.doubt == Some(doubt)).flat_map(|it| it.place).collect()
    }

    /// The names of the operations outside the plan whose files this run cannot write, and that
    /// `changes` do not reach. Their successes can stay, in case the user goes back to another task or plan.
    pub fn untouched<'m>(
        &self,
        planner: &Planner<'m>,
        goal: &Goal,
        changes: &Changes,
    ) -> HashSet<&'m str> {
        let [done, left] = [true, false].map(|is_done| {
            let nodes = self.nodes.iter().filter(|node| node.is_done == is_done);
            HashSet::<&str>::from_iter(nodes.map(|node| Run::step_in(node.name())))
        });
        let (model, plan) = (planner.model, HashSet::<usize>::from_iter(goal.plan.clone()));
        let steps = goal.plan.iter().map(|step| &model.operations[*step]);
        let touches = |written: &HashSet<usize>, arguments: &[Argument]| {
            arguments.iter().any(|argument| written.contains(&argument.parameter))
        };
        let outputs = |it: &'m Operation| it.outputs.iter().map(|output| output.parameter);
        let mut written = changes.parameters.clone();
        if !left.is_empty() && !steps.clone().all(Operation::is_plain) {
            let fallbacks = planner.graph.leading_to(&model.tasks[goal.task].wanted);
            written
                .extend(fallbacks.difference(&plan).flat_map(|at| outputs(&model.operations[*at])));
        }
        for step in steps.filter(|_| !left.is_empty()) {
            let name = step.name.as_str();
            let is_over = done.contains(name) && !left.contains(name) && !step.repeats;
            if !is_over || touches(&written, &step.inputs) {
                written.extend(outputs(step));
            }
        }
        let others = model.operations.iter().enumerate().filter(|(at, _)| !plan.contains(at));
        others
            .filter(|(_, it)| !touches(&written, &it.inputs) && !touches(&written, &it.outputs))
            .map(|(_, it)| it.name.as_str())
            .filter(|name| !changes.operations.contains(name))
            .collect()
    }

    /// `keeps` is asked, by name, about the successes that the run has not come to.
    pub fn table(&self, round: RoundNumber, keeps: impl Fn(&str) -> bool) -> Frozen {
        let (old, unused_id) = (self.record.table, self.record.unused_id());
        let has_succeeded = |index: usize| self.record.ledger.state(index) == State::Succeeded;
        let kept = (0..old.len()).filter(|at| {
            has_succeeded(*at) && !self.stale.contains(at) && old.name(*at).is_some_and(&keeps)
        });
        let mut cases = BTreeMap::from_iter(
            kept.map(|index| old.get(index)).map(|case| (case.id, (case.since, case.command))),
        );
        let mut new_ids = (unused_id.0..).map(CaseId);
        for Found { line, place, is_done, .. } in &self.nodes {
            let (id, since) = match place.map(|index| (old.get(index), has_succeeded(index))) {
                Some((case, has_succeeded))
                    if *is_done || (!has_succeeded && case.command == line) =>
                {
                    (case.id, case.since)
                }
                Some((case, _)) => (case.id, round),
                None => (new_ids.next().expect("ids do not run out"), round),
            };
            cases.insert(id, (since, line));
        }
        let mut table = Frozen::of_tasks(unused_id);
        cases.into_iter().for_each(|(id, (since, line))| table.push(id, since, line));
        table
    }
}
