//! A round without Slurm: one worker, in this process.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::SigSet;

use super::activity::Activity;
use super::final_script;
use super::prepare::{Chooser, Prepared};
use super::station::limit_threads;
use super::supply::{Places, Supply};
use crate::case::{Outcome, Stop};
use crate::executor::{Leader, Nobody};
use crate::farm::Farm;
use crate::farm::config::Config;
use crate::farm::owner::{Ownership, host_name};
use crate::farm::round::{Round, WorkerName};
use crate::schedule::{Cutoff, Host, Scheduler};
use crate::slurm::Allocation;
use crate::store::FORMAT;
use crate::store::journal::Opened;
use crate::time::Timestamp;
use crate::worker::{Environment, Setup, Signals, Worker};

const GRACE: Duration = Duration::from_secs(3);

pub struct LocalRun {
    pub round: Round,
    _ownership: Ownership,
}

impl LocalRun {
    /// Returns nothing if there is nothing to do.
    pub fn start(farm: &Farm, choose: Chooser) -> Result<Option<Self>> {
        let _lock = farm.lock();
        let activity = Activity::of(farm)?;
        activity.require_over()?;
        let prepared =
            Prepared::new(farm, Config::load(&farm.dir)?, activity.latest.as_ref(), choose)?;
        if !prepared.is_due {
            return Ok(None);
        }
        let plan = prepared.plan(None);
        let store = |files: &_| prepared.store(&plan, files);
        let (round, _ownership) = Round::create(farm, prepared.number, plan.clone(), store)?;
        Ok(Some(Self { round, _ownership }))
    }

    /// Runs the cases. `on_settle` hears of each one's end.
    pub fn work(
        &self,
        slots: Option<NonZeroU32>,
        signals: Signals,
        on_settle: &mut dyn FnMut(Outcome),
    ) -> Result<Stop> {
        let (round, name) = (&self.round, WorkerName::default());
        let (cases, cpus) = (round.plan.sections.total(), cpus()?);
        let slots = slots.map_or_else(|| round.plan.config.slots_in(cpus), NonZeroU32::get);
        let slots = u64::from(slots).min(cases.max(1)) as u32;
        // A child inherits this process's peak memory as its own, and the table has raised that.
        _ = std::fs::write("/proc/self/clear_refs", "5");

        let mut worker = Worker::open(self.setup(name, slots, cpus), signals)?;
        let mut supply = Supply::new(round, Places::own(round, name, 0..cases)?, on_settle)?;
        let mut scheduler = Scheduler::new(vec![Host { slots, remote: false }], Cutoff::default());
        let (source, crew) = (&mut supply, &mut Nobody);
        let stop = Leader { scheduler: &mut scheduler, source, worker: &mut worker, crew }.run();
        worker.close(&stop)?;
        // With the cases gone, Ctrl-C can have its usual effect again.
        SigSet::empty().thread_set_mask()?;
        Ok(stop)
    }

    pub fn run_final_script(&self) -> Result<()> {
        final_script::run_here(&self.round)
    }

    fn setup(&self, name: WorkerName, slots: u32, cpus: u32) -> Setup {
        let Round { farm, number, files, plan } = &self.round;
        let mut environment = Environment::inherited();
        limit_threads(&mut environment, &plan.config);
        let (at, host) = (Timestamp::now(), host_name());
        Setup {
            opened: Opened { format: FORMAT, at, host, job: None, slots, cpus, deadline: None },
            journal: files.journal(name),
            output: files.output(name),
            farm_dir: farm.dir.clone(),
            case_dirs: plan.config.case_dirs,
            environment,
            metajob_ids: (0..slots).map(|slot| format!("local{number}_{slot}")).collect(),
            grace: GRACE,
            job_ending: Box::new(|| None),
        }
    }
}

/// Inside a job, only what it was given: Slurm does not always confine a job to its CPUs.
fn cpus() -> Result<u32> {
    let usable = std::thread::available_parallelism()?.get() as u32;
    let given = Allocation::current()?.and_then(|job| job.cpus_per_node.first().copied());
    Ok(given.map_or(usable, |given| given.min(usable)))
}
