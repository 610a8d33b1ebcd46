//! What each kind of workload gives to the preparation of a round.

use std::path::PathBuf;

use anyhow::Result;

use super::edits::Edits;
use super::{Selected, Selection};
use crate::case::RoundNumber;
use crate::config::Config;
use crate::problem::Problem;
use crate::request::{Capacity, Gpus, Request};
use crate::schedule::Host;
use crate::state::{Farm, Frozen, Goal, Ledger, Round, RoundFiles};

/// All that the reading of a workload depends on.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub farm: &'a Farm,
    pub config: &'a Config,
    pub latest: Option<&'a Round>,
    pub selection: &'a Selection,
    /// Set if no round will start, so that what the user has left open may be guessed.
    pub only_looks: bool,
}

impl Reading<'_> {
    /// The user's file.
    pub fn path(&self) -> PathBuf {
        self.farm.dir.join(self.config.workload.file())
    }

    /// The cases as the latest round had them.
    pub fn previous(&self) -> Result<Option<Frozen>> {
        self.latest.map(Round::cases).transpose()
    }

    pub fn next_round(&self) -> RoundNumber {
        Round::number_after(self.latest)
    }
}

/// A workload that has been read.
pub struct Cases {
    pub listing: Box<dyn Listing>,
    /// With the ids that they would have in the next round.
    pub frozen: Frozen,
    pub edits: Edits,
}

/// The user's file, as its own kind understands it. Here a case is known by its place among the
/// frozen cases. The provided methods suit cases that are independent and alike.
pub trait Listing {
    /// Applies `--only`, `--redo` and `--sample`, unless the reading already has.
    fn select(&self, selection: &Selection, ledger: &Ledger) -> Result<Option<Selected>>;

    /// The cases that use the results of these, directly or not.
    fn dependents(&self, _cases: Vec<usize>) -> Vec<usize> {
        Vec::new()
    }

    /// Refuses a round whose cases lack something that they are to be given.
    fn require_inputs(&self, _farm: &Farm) -> Result<()> {
        Ok(())
    }

    /// See [`Config::largest_asked`].
    fn largest_asked(&self) -> Capacity;

    /// The most CPUs and the most memory that any case still to run asks for by itself. Refuses a
    /// case that does not fit on `host`.
    fn largest_request(&self, _ledger: &Ledger, _host: Host) -> Result<Request> {
        Ok(Request::ONE_CPU)
    }

    /// What the round's plan must keep, for the next round to resume this one.
    fn goal(&self) -> Option<Goal> {
        None
    }

    /// The text for the round's copy of the file, if it has one.
    fn text(&self) -> &str {
        ""
    }

    /// Stores what else the round's jobs need, besides the frozen cases.
    fn store(&self, _files: &RoundFiles) -> Result<()> {
        Ok(())
    }
}

/// The refusal of a workflow's task or module, which `what` names, that finds too few GPUs.
pub fn too_few_gpus(what: &str, gpus: Gpus) -> Problem {
    Problem::new(
        format!("{what} asks for gpus={gpus}, and no node has that many"),
        format!(
            "add --gpus-per-node={} to job_script.sh; for `farm run`, list them in CUDA_VISIBLE_DEVICES",
            gpus.devices()
        ),
    )
}
