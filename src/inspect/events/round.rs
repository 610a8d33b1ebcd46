//! Finds a round's unfinished journals, and keeps a reader for each job that has some.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::cursor::Cursor;
use super::job::JobReader;
use super::retries::{End, Tries};
use crate::case::RoundNumber;
use crate::state::{Farm, Round, WorkerName};

pub struct RoundReader {
    round: Round,
    tries: Tries,
    /// By the name of the job's first worker. Where nothing is retried, ranks need not be read
    /// together, and each counts as a job. That keeps the cursor short.
    jobs: BTreeMap<WorkerName, JobReader>,
}

impl RoundReader {
    pub fn open(farm: &Farm, number: RoundNumber) -> Result<Self> {
        let round = Round::open(farm, number)?;
        let config = &round.plan.config;
        let tries = Tries { usual: config.tries, own: config.workload.own_tries(&round)? };
        Ok(Self { round, tries, jobs: BTreeMap::new() })
    }

    /// Gives the new events of the `workers`, which have just been listed, in ascending order.
    pub fn read(
        &mut self,
        workers: &[WorkerName],
        is_gone: impl Fn(WorkerName) -> bool,
        cursor: &mut Cursor,
        give: &mut dyn FnMut(&Round, &End, &Cursor) -> Result<()>,
    ) -> Result<()> {
        let last_restarts: HashMap<_, _> = workers.iter().map(|it| (it.task, it.restart)).collect();
        // All are measured before any is read, so that one refresh of the table finds all their cases.
        for &name in workers.iter().filter(|name| !cursor.finished.contains(**name)) {
            let leader =
                if self.tries.allows_retries() { WorkerName { rank: 0, ..name } } else { name };
            let is_gone = is_gone(name)
                || name.restart < last_restarts[&name.task]
                || cursor.unretried.contains_key(&leader);
            self.jobs.entry(leader).or_default().measure(
                name,
                self.round.files.journal(name),
                is_gone,
            )?;
        }
        let give = &mut |end: &End, cursor: &Cursor| give(&self.round, end, cursor);
        for (leader, mut job) in std::mem::take(&mut self.jobs) {
            job.read(&self.tries, cursor, give)?;
            if job.is_over(leader) {
                job.finish(leader, cursor, give)?;
            } else {
                self.jobs.insert(leader, job);
            }
        }
        Ok(())
    }
}
