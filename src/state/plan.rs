//! What a round set out to do. Written once, before any of its jobs exists.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;

use super::{Chosen, Counts, Frozen, Goal};
use crate::case::{CaseId, RoundNumber};
use crate::config::Config;
use crate::format::{plan as stored, stored_as};
use crate::request::{Capacity, Room};
use crate::schedule::ListLayout;
use crate::store::files;
use crate::store::inbox::Position;
use crate::time::Timestamp;

#[derive(Clone)]
pub struct Plan {
    pub created: Timestamp,
    /// The round that the user started, which holds the frozen table, job script and environment.
    pub origin: RoundNumber,
    pub config: Config,
    /// The words that run each of these scripts, if the farm has it.
    pub case_script: Vec<String>,
    pub node_setup: Vec<String>,
    pub chosen: Option<Chosen>,
    /// Set if the farm has a model.
    pub goal: Option<Goal>,
    pub sections: Sections,
    pub before: Counts,
    /// How many automatic rounds in a row, just before this one, finished no case.
    pub barren_rounds: u32,
    /// How the round went to Slurm, or `None` for a local run.
    pub submission: Option<Submission>,
    /// How much of the inbox the list has dealt with. `None` if the round is of format 1, whose
    /// workers may know of no inbox.
    pub inbox: Option<Position>,
    /// Whether the farm expected more cases when the round began.
    pub is_open: bool,
    /// The most that the user's jobs might give a case, if that has been worked out.
    pub capacity: Option<Capacity>,
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        let plan: stored::Plan = files::read_json(path)?.ok_or_else(|| files::lost(path))?;
        Ok(plan.into())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write_json(path, &stored::Plan::from(self.clone()))
    }

    /// The rounds whose jobs were queued together with those of the origin.
    pub fn rounds_ahead(&self) -> impl Iterator<Item = RoundNumber> + use<> {
        let rounds =
            self.submission.as_ref().and_then(|submission| submission.args.rounds).unwrap_or(1);
        (self.origin.0 + 1..self.origin.0 + rounds).map(RoundNumber)
    }

    /// What one of the round's jobs can give a case on a node with this room.
    pub fn capacity_of(&self, room: Room) -> Capacity {
        self.config.capacity(room, self.submission.as_ref().and_then(|it| it.time_limit))
    }

    pub fn includes(&self, case: CaseId) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen.contains(case))
    }

    /// Like [`Self::includes`], for the case at `index`. Cases that have been pushed since count too.
    pub fn includes_at(&self, index: usize, table: &Frozen) -> bool {
        index >= table.len_at_start() || self.includes(table.get(index).id)
    }

    /// The submission, if the round's jobs **roll**: when one ends, a successor takes its place.
    pub fn rolling(&self) -> Option<&Submission> {
        self.submission.as_ref().filter(|submission| submission.successors.is_some())
    }

    /// Whether the job with this index in the array had to wait for another of its round.
    pub fn is_successor(&self, task: u32) -> bool {
        self.rolling().is_some_and(|it| (it.jobs + 1..=it.array_size()).contains(&task))
    }

    /// `None` where each job has cases of its own, or the one job a DAG.
    pub fn layout(&self) -> Option<ListLayout> {
        let submission = self
            .submission
            .as_ref()
            .filter(|s| s.share.is_none() && s.jobs > 0 && !self.config.workload.is_workflow())?;
        let (sections, jobs) = (self.sections.ranges().into(), submission.jobs.into());
        Some(ListLayout { sections, jobs, are_cut_off_first: self.config.runs_cut_off_first() })
    }
}

/// The sizes of the parts of the round's list, in running order.
#[derive(Default, Clone, Copy)]
pub struct Sections {
    /// Cases that the end of a job cut off, and that get the start of the next.
    pub long: u64,
    pub never_tried: u64,
    /// Cases that were interrupted, or last failed before the user's own round.
    pub again: u64,
    /// Cases that may have killed their worker, and so get one to themselves.
    pub apart: u64,
    /// How many of those, from the first, get a whole job to themselves.
    pub alone: u64,
    /// Cases that have failed since. They are retried in passing, and get no round of their own.
    pub failed: u64,
}

impl Sections {
    pub fn total(&self) -> u64 {
        self.long + self.never_tried + self.again + self.failed + self.apart
    }

    /// The cases that are still owed their turn.
    pub fn owed(&self) -> u64 {
        self.total() - self.failed
    }

    pub fn ranges(&self) -> [Range<u64>; 5] {
        let mut end = 0;
        [self.long, self.never_tried, self.again, self.apart, self.failed].map(|size| {
            end += size;
            end - size..end
        })
    }
}

#[derive(Clone)]
pub struct Submission {
    pub args: SubmitArgs,
    /// How many jobs run at once.
    pub jobs: u32,
    /// How many more wait to take their places. `None` if the jobs do not roll.
    pub successors: Option<u32>,
    /// With `-1`, each job has this many cases of its own and claims none.
    pub share: Option<u64>,
    /// The sbatch arguments for the nodes and CPUs of each job, where farm decides them.
    pub shape: Vec<String>,
    pub time_limit: Option<Duration>,
    pub largest_array: Option<u32>,
    pub site_rules: SiteRules,
    pub mpi_executor: Option<PathBuf>,
    pub uid: u32,
    /// Ends the names of the round's scripts, by which Slurm's queue shows its jobs.
    pub tag: String,
    /// The jobs' `--time-min`, down to which Slurm may shorten one to start it sooner.
    pub least_time: Option<Duration>,
    /// The sbatch arguments that make this round's jobs larger than those that the user submitted.
    pub more: Vec<String>,
    /// The memory and the time up to which the follow-up job may raise the jobs, if it may at all.
    pub ceiling: Option<Capacity>,
}

impl Submission {
    /// The number of jobs in the round's own array.
    pub fn array_size(&self) -> u32 {
        self.jobs + self.successors.unwrap_or(0)
    }
}

/// What the cluster was found to require at submit, which the jobs of later rounds must meet too.
#[derive(Default, Clone, Copy)]
pub struct SiteRules {
    /// Every job must ask for a GPU.
    pub needs_gpu: bool,
    /// One case that runs out of memory would end its worker, unless the job opts out.
    pub kills_step_on_oom: bool,
}

/// The arguments of `farm submit`.
#[derive(Clone)]
pub struct SubmitArgs {
    pub size: Size,
    pub auto: bool,
    /// With `--rounds`, the number of rounds that are queued at once. They have no follow-up jobs.
    pub rounds: Option<u32>,
    pub sbatch_args: Vec<String>,
}

impl SubmitArgs {
    /// Whether the cases that a round leaves get another round by themselves.
    pub fn goes_on(&self) -> bool {
        self.auto || self.rounds.is_some()
    }

    pub fn has_follow_up(&self, has_final_script: bool) -> bool {
        self.rounds.is_none() && (self.auto || has_final_script)
    }

    /// The command that asks for the same again.
    pub fn resubmit_command(&self) -> String {
        match (self.rounds, self.auto) {
            (Some(rounds), _) => format!("farm resubmit {} --rounds {rounds}", self.size),
            (_, true) => format!("farm resubmit {} -auto", self.size),
            (_, false) => format!("farm resubmit {}", self.size),
        }
    }
}

/// The `N` of `farm submit N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// `-1`: a job for each case or, on whole nodes, a core.
    OnePerCase,
    /// Jobs, or whole nodes.
    Count(u32),
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.parse()) {
            ("-1", _) => Ok(Self::OnePerCase),
            (_, Ok(count @ 1..)) => Ok(Self::Count(count)),
            _ => Err("N is a positive number of jobs, or -1 for one job a case"),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OnePerCase => f.write_str("-1"),
            Self::Count(count) => count.fmt(f),
        }
    }
}

stored_as!(struct Plan = stored::Plan {
    created, origin, config, case_script as single_case, node_setup, chosen: Option, goal: Option,
    sections, before, barren_rounds, submission: Option, inbox, is_open, capacity: Option,
});
stored_as!(struct Sections = stored::Sections { long, never_tried, again, apart, alone, failed });
stored_as!(struct Submission = stored::Submission {
    args as request, jobs, successors, share, shape, time_limit, least_time, largest_array,
    site_rules, mpi_executor, uid, tag, more, ceiling: Option,
});
stored_as!(struct SiteRules = stored::SiteRules { needs_gpu, kills_step_on_oom });
stored_as!(struct SubmitArgs = stored::Request { size, auto, rounds, sbatch_args });
stored_as!(enum Size = stored::Size { OnePerCase, Count(count) });
