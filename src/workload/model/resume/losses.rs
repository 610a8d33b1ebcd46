//! Finds the successes that must run again because a file that is still needed is gone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::survey::Survey;
use crate::state::goal::Goal;
use crate::state::ledger::State;
use crate::store::fresh;
use crate::workload::model::Model;
use crate::workload::model::results::Record;
use crate::workload::model::run::{Files, Node, Run};

pub struct Losses<'a> {
    farm_dir: &'a Path,
    record: &'a Record<'a>,
    wanted: Vec<Files>,
    /// The parameters that a run writes more than once, and whose files its end replaces.
    rewritten: HashSet<Files>,
    /// The first file that has been found to need making again.
    pub example: Option<PathBuf>,
}

impl<'a> Losses<'a> {
    pub fn new(farm_dir: &'a Path, record: &'a Record<'a>, model: &Model, goal: &Goal) -> Self {
        let files = |parameter: usize| Files::of(&model.parameters[parameter]);
        let outputs = goal.plan.iter().flat_map(|step| &model.operations[*step].outputs);
        let mut written = HashSet::new();
        let rewritten = outputs.map(|it| it.parameter).filter(|it| !written.insert(*it));
        Self {
            farm_dir,
            record,
            wanted: model.tasks[goal.task].wanted.iter().copied().map(files).collect(),
            rewritten: rewritten.map(files).collect(),
            example: None,
        }
    }

    /// The places of the successes that made what `survey` needs and lacks, and of those that made
    /// what these lack in turn. `run` is the survey's, from its start.
    pub fn makers(&mut self, mut run: Run, survey: &Survey) -> Vec<usize> {
        if !survey.has_successes() {
            return Vec::new();
        }
        // The end of a run puts the last value of a rewritten parameter in place of the first.
        // If that end is to come again, the file holds no value that a step could use.
        let ending = self.record.find(&run, Node::EndOfScope(0));
        let has_ended = ending.is_some_and(|at| survey.is_done(at));
        let has_succeeded = |at| self.record.ledger.state(at) == State::Succeeded;
        let is_reopened = !has_ended && ending.is_some_and(has_succeeded);
        let replaced = self.rewritten.iter().filter(|_| is_reopened).flat_map(Files::paths);
        let (replaced, mut seen) = (HashSet::<PathBuf>::from_iter(replaced), HashSet::new());
        let mut lost_among = |files: Vec<Files>| {
            let new = files.into_iter().filter(|files| seen.insert(files.clone()));
            let (mut lost, others): (Vec<_>, Vec<_>) =
                new.flat_map(|files| files.paths()).partition(|path| replaced.contains(path));
            lost.extend(fresh::missing(self.farm_dir, others.into_iter()));
            lost
        };
        let wanted = self.wanted.iter().filter(|it| has_ended || !self.rewritten.contains(it));
        let needed = survey.needed.iter().chain(wanted).cloned().collect();
        let mut lost = HashSet::<PathBuf>::from_iter(lost_among(needed));
        if lost.is_empty() {
            return Vec::new();
        }

        let mut successes = Vec::new();
        self.record.catch_up(&mut run, |(run, node, place)| {
            let counts = !survey.stale.contains(&place);
            successes.extend(counts.then(|| (place, run.reads(node), run.work(node).outputs)));
            counts
        });
        let mut makers = Vec::new();
        for (place, reads, outputs) in successes.into_iter().rev() {
            let made = Vec::from_iter(outputs.iter().filter_map(|(_, path)| lost.take(path)));
            if let Some(path) = made.into_iter().next() {
                self.example.get_or_insert(path);
                makers.push(place);
                lost.extend(lost_among(reads));
            }
        }
        makers
    }
}
