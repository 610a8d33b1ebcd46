//! All that the processes of one simulated farm share, besides its directory.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;

use super::cache::{Cache, Sabotage};
use super::controller::Controller;
use super::faults::{Fault, Faults};
use super::process::Process;
use super::witness::Witness;
use crate::case::CaseId;
use crate::state::Farm;
use crate::time::Timestamp;

/// The age of the stalest listing. Slurm takes longer than this to see a job off, so whoever finds
/// a job ended can list its journal. farm relies on that.
pub const STALENESS: Duration = Duration::from_secs(3);

pub struct World {
    pub farm: Farm,
    pub rng: Rng,
    pub now: Timestamp,
    pub steps: u64,
    pub processes: Vec<Process>,
    /// The one process that runs.
    pub current: usize,
    pub faults: Faults,
    pub controller: Controller,
    pub witness: Witness,
    /// The recent listings of each folder.
    pub listings: HashMap<PathBuf, Vec<(Timestamp, Vec<String>)>>,
    /// By node.
    pub caches: HashMap<u32, Cache>,
    pub sabotage: Option<Sabotage>,
    pub runtimes: Vec<Duration>,
    /// A case that misbehaves in every attempt, until the user mends it.
    pub bad_case: Option<(CaseId, Vice)>,
    pub trace: Option<Vec<String>>,
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Vice {
    Fails,
    NeverEnds,
    KillsWorker,
}

impl World {
    pub fn new(seed: u64, farm: Farm, is_traced: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (cases, longest) = (rng.u64(1..=24), rng.choice([50, 3000, 30_000]).unwrap());
        // The quick ones make for large batches, which a slow one then holds up.
        let runtime = |_| {
            let most = if rng.bool() { longest } else { 50 };
            Duration::from_millis(rng.u64(1..most))
        };
        let runtimes = (0..cases).map(runtime).collect();
        let vice = [Vice::Fails, Vice::NeverEnds, Vice::KillsWorker].get(rng.usize(..12)).copied();
        Self {
            farm,
            now: Timestamp::default() + Duration::from_secs(1_800_000_000),
            steps: 0,
            processes: Vec::new(),
            current: 0,
            faults: Faults::new(&mut rng),
            controller: Controller::new(&mut rng),
            witness: Witness::new(cases),
            listings: HashMap::new(),
            caches: HashMap::new(),
            sabotage: None,
            runtimes,
            bad_case: vice.map(|vice| (CaseId(rng.u64(1..=cases)), vice)),
            trace: is_traced.then(Vec::new),
            failure: None,
            rng,
        }
    }

    pub fn strikes(&mut self, fault: Fault) -> bool {
        let strikes = self.faults.strikes(fault, &mut self.rng);
        if strikes {
            self.note(format_args!("FAULT: {fault:?}"));
        }
        strikes
    }

    pub fn note(&mut self, what: impl Display) {
        if let Some(trace) = &mut self.trace {
            let (time, who) =
                (self.now.local().format("%T%.3f"), &self.processes[self.current].name);
            let what = what.to_string().replace(self.farm.dir.to_str().unwrap(), ".");
            trace.push(format!("{time} {who}: {what}"));
        }
    }
}
