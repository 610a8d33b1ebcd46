//! Puts into words why a round has left cases, and why some run apart.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::case::Stop;
use crate::queue::job_ends;
use crate::rounds::{Snapshot, job_output};
use crate::state::{JobEnd, Mark, Round};
use crate::wording::count;

impl Snapshot {
    /// Why the latest round left cases pending, as far as its workers and marks tell.
    pub fn reasons_for_stopping(&self) -> Vec<String> {
        let Some(round) = self.round() else { return Vec::new() };
        let mut reasons = BTreeMap::<String, usize>::new();
        for worker in self.workers().filter(|worker| !worker.alive) {
            let reason = match &worker.stop {
                Some(Stop::NoCaseLeft) => continue,
                Some(Stop::Cutoff { .. }) => "cutoff: too little time left for another case".into(),
                Some(Stop::Released { .. }) => "cutoff: going on would have wasted more".into(),
                Some(stop) => stop.to_string(),
                None => "killed without warning, or its node went down".into(),
            };
            *reasons.entry(reason).or_default() += 1;
        }
        let mut lines: Vec<_> = (reasons.iter())
            .map(|(reason, workers)| format!("{} stopped: {reason}", count(*workers, "worker")))
            .collect();
        if round.files.marked(Mark::Killed).is_some() {
            lines.insert(0, "cancelled with `farm kill`".into());
        } else if round.files.is_drained() {
            lines = vec![Stop::Drained.to_string()];
        } else {
            lines.extend(self.ends_without_worker(round));
        }
        lines
    }

    /// Describes the ends of the jobs in which no worker recorded one.
    fn ends_without_worker(&self, round: &Round) -> Vec<String> {
        let ends = job_ends::of(round, &self.ledger, &self.activity).unwrap_or_default();
        let with_worker = BTreeSet::from_iter(self.workers().map(|worker| worker.name.task));
        let mut lines = Vec::new();
        for (end, how) in [
            (JobEnd::CancelledInQueue, "cancelled in the queue"),
            (JobEnd::Cancelled, "cancelled before `farm work`"),
            (JobEnd::Preempted, "preempted before `farm work`"),
            (JobEnd::TimedOut, "out of time before `farm work`"),
        ] {
            let is_untold = |task| end == JobEnd::CancelledInQueue || !with_worker.contains(task);
            let jobs = ends.iter().filter(|(task, it)| **it == end && is_untold(task)).count();
            lines.extend((jobs > 0).then(|| format!("{} {how}", count(jobs, "job"))));
        }
        let is_explained = !ends.is_empty() && ends.values().all(|end| end.is_cancel());
        if with_worker.is_empty() && self.activity.is_over() && !is_explained {
            let whereabouts = job_output::whereabouts(round);
            lines.push(format!("no job got as far as `farm work`; {whereabouts}"));
        }
        lines
    }

    /// Says which cases are to run one at a time, and why.
    pub fn cases_apart(&self) -> Result<Option<String>> {
        let suspects = Vec::from_iter(self.setbacks.suspects());
        if suspects.is_empty() {
            return Ok(None);
        }
        let table = self.ledger.table()?;
        let ids = Vec::from_iter(suspects.into_iter().map(|index| table.get(index).id));
        Ok(Some(format!(
            "{}: running when a worker was killed, twice, so each now runs alone, to find the cause",
            table.describe(&ids)
        )))
    }
}
