//! Finds the successes that must run again because a file that is still needed is gone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::replay::Replay;
use crate::state::Goal;
use crate::store::fresh;
use crate::workload::model::Model;
use crate::workload::model::execution::{DataFiles, Execution, WorkItem};
use crate::workload::model::results::PastResults;

pub struct LostFiles<'a> {
    farm_dir: &'a Path,
    past: &'a PastResults<'a>,
    wanted: Vec<DataFiles>,
    /// The parameters that the plan writes more than once, whose files the last item replaces.
    rewritten: HashSet<DataFiles>,
    /// The first lost file that was found, for the message to the user.
    pub example: Option<PathBuf>,
}

impl<'a> LostFiles<'a> {
    pub fn new(farm_dir: &'a Path, past: &'a PastResults<'a>, model: &Model, goal: &Goal) -> Self {
        let files = |parameter| model.files(parameter);
        let mut written = HashSet::new();
        let rewritten = model.outputs_of(&goal.plan).filter(|it| !written.insert(*it));
        Self {
            farm_dir,
            past,
            wanted: model.tasks[goal.task].wanted.iter().copied().map(files).collect(),
            rewritten: rewritten.map(files).collect(),
            example: None,
        }
    }

    /// Returns the table indices of the successes that made a file which `replay` needs and which
    /// is gone, and of those that made their lost inputs in turn. `execution` must be a new one.
    pub fn makers(&mut self, mut execution: Execution, replay: &Replay) -> Vec<usize> {
        if !replay.has_successes() {
            return Vec::new();
        }
        // The last item puts the final value of a rewritten parameter in place of the first. If that
        // item is to run again, the file no longer holds the value that earlier steps would read.
        let ending = self.past.find(&execution, WorkItem::EndOfScope(0));
        let has_ended = ending.is_some_and(|at| replay.is_done(at));
        let is_reopened = !has_ended && ending.is_some_and(|at| self.past.has_succeeded(at));
        let replaced = self.rewritten.iter().filter(|_| is_reopened).flat_map(DataFiles::paths);
        let (replaced, mut seen) = (HashSet::<PathBuf>::from_iter(replaced), HashSet::new());
        let mut lost_among = |files: Vec<DataFiles>| {
            let new = files.into_iter().filter(|files| seen.insert(files.clone()));
            let (mut lost, others): (Vec<_>, Vec<_>) =
                new.flat_map(|files| files.paths()).partition(|path| replaced.contains(path));
            lost.extend(fresh::missing(self.farm_dir, others.into_iter()));
            lost
        };
        let wanted = self.wanted.iter().filter(|it| has_ended || !self.rewritten.contains(it));
        let needed = replay.needed.iter().chain(wanted).cloned().collect();
        let mut lost = HashSet::<PathBuf>::from_iter(lost_among(needed));
        if lost.is_empty() {
            return Vec::new();
        }

        let mut successes = Vec::new();
        self.past.catch_up(&mut execution, |execution, item, index| {
            let counts = !replay.stale.contains(&index);
            if counts {
                successes.push((index, execution.reads(item), execution.invocation(item).outputs));
            }
            counts
        });
        let mut makers = Vec::new();
        for (index, reads, outputs) in successes.into_iter().rev() {
            let made = Vec::from_iter(outputs.iter().filter_map(|(_, path)| lost.take(path)));
            if let Some(path) = made.into_iter().next() {
                self.example.get_or_insert(path);
                makers.push(index);
                lost.extend(lost_among(reads));
            }
        }
        makers
    }
}
