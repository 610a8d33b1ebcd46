//! Builds a worker's setup from its round's settings, in a job or in a local run.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use crate::compat::meta;
use crate::config::{CaseDirs, Checkpoints, Config, Resources};
use crate::problem::Problem;
use crate::schedule::{Host, margin};
use crate::state::{Round, WorkerName};
use crate::store::journal::{Offer, Opened, Record};
use crate::worker::{
    Allowance, Environment, HostScript, JournalRecorder, Packing, Places, Saving, Setup, THREADS,
    affinity,
};
use crate::workload::with_share_of_memory;

const GRACE: Duration = Duration::from_secs(3);
/// Slurm's KILL usually comes 30 s after the time limit, and the journal must be complete by then.
const PACKING_AFTER_THE_LIMIT: Duration = Duration::from_secs(20);

/// What a node with these resources offers to cases that are packed.
pub fn host(config: &Config, resources: Resources) -> Result<Host, Problem> {
    let Resources { cpus, memory, gpus } = resources;
    // A case of `cpus_per_case` runs even on a node with fewer.
    let cpus = cpus.max(config.request().cpus);
    let host = Host { memory, gpus, slots: config.slots_in(resources)?, ..Host::with_slots(cpus) };
    Ok(Host { usual: with_share_of_memory(config.request(), config, &host), ..host })
}

/// Adds the variables that all of the round's cases see.
pub fn environment(Round { farm, plan, .. }: &Round, mut environment: Environment) -> Environment {
    environment.set("FARM_DIR", &farm.dir);
    // Keeps threaded libraries from each starting a thread for every core of the node.
    match plan.config.cpus_per_case {
        _ if plan.config.workload.is_workflow() => {}
        Some(cpus) => environment.set(THREADS, cpus.to_string()),
        None if plan.config.packs_cases() && environment.get(THREADS).is_none() => {
            environment.set(THREADS, "1")
        }
        None => {}
    }
    if plan.config.packs_cases() || plan.submission.is_none() {
        environment.unbind_ranks();
    }
    let conventions = &plan.config.conventions;
    meta::worker::set_variables(&mut environment, conventions, plan.before.total);
    // A job has these already, from the saved environment.
    for (name, value) in conventions.variables.iter().filter(|_| plan.submission.is_none()) {
        environment.set(name, value);
    }
    environment
}

/// Runs the user's `node_setup`, if any. What the script leaves running lasts until the result is
/// dropped.
pub fn run_node_setup(
    round: &Round,
    environment: &Environment,
    mut time_left: Option<&mut dyn FnMut() -> Duration>,
) -> Result<Option<HostScript>, Problem> {
    let (Some(name), [program, arguments @ ..]) =
        (&round.plan.config.node_setup, &round.plan.node_setup[..])
    else {
        return Ok(None);
    };
    let mut command = Command::new(round.farm.dir.join(program));
    command.args(arguments).current_dir(&round.farm.dir);
    let time_left = || time_left.as_mut().map_or(Duration::MAX, |time_left| time_left());
    HostScript::run(command, environment, time_left).map(Some).map_err(|fault| {
        Problem::new(format!("{} (node_setup) {fault}", name.display()), "see what it printed")
    })
}

/// What is known of a worker before it opens its journal.
pub struct WorkerBuilder<'a> {
    pub round: &'a Round,
    pub name: WorkerName,
    pub opened: Opened,
    pub host: Host,
    pub environment: Environment,
    /// The job's name, `<array>_<task>`, or that of the local run.
    pub job: String,
    /// Whether the job has other workers.
    pub has_peers: bool,
}

impl WorkerBuilder<'_> {
    pub fn setup(self) -> Result<Setup> {
        let (Round { farm, files, plan, .. }, name) = (self.round, self.name);
        let tables = files.one_row_tables(name).strip_prefix(&farm.dir)?.to_owned();
        let rank = self.opened.job.map(|_| name.rank);
        let slot = |number: u32| vec![("FARM_SLOT".into(), number.to_string())];
        let saving = plan.config.checkpoints.map(|Checkpoints { signal, grace, .. }| Saving {
            signal,
            grace,
            mark: format!("{:016x}", fastrand::u64(..)),
        });
        let capacity = plan.capacity_of(self.host.room());
        let allowance = Allowance {
            memory: plan.config.max_memory_per_case,
            time: plan.config.max_time_per_case,
            ceiling: capacity
                .join(plan.submission.as_ref().and_then(|it| it.ceiling).unwrap_or_default()),
        };
        let mut setup = Setup {
            host: self.host,
            slots: (0..self.host.most_cases).map(slot).collect(),
            cpus_to_pin: self.cpus_to_pin()?,
            allowance,
            saving,
            limits_memory: false,
            deadline: self.opened.deadline,
            dir: farm.dir.clone(),
            case_dirs: plan.config.case_dirs.are_made(),
            packing: self.packing()?,
            environment: self.environment,
            grace: GRACE,
            bell: None,
            recorder: Box::new(JournalRecorder::create(
                &files.journal(name),
                &files.output(name),
                self.opened,
            )?),
        };
        // A round of format 1 may be read by a program that knows no such record.
        if plan.inbox.is_some() && self.host.slots > 0 {
            let is_enlarged = plan.submission.as_ref().is_some_and(|it| !it.more.is_empty());
            setup.recorder.note(&Record::Offers(Offer { capacity, is_enlarged }))?;
        }
        let identity = meta::worker::Identity { job: self.job, rank, has_peers: self.has_peers };
        meta::worker::adapt(
            setup,
            &plan.config.conventions,
            identity,
            (plan.case_script.clone(), tables),
        )
    }

    fn packing(&self) -> Result<Option<Packing>> {
        let Round { farm, files, plan, number } = self.round;
        if plan.config.case_dirs != CaseDirs::Packed {
            return Ok(None);
        }
        // The name has the time, since `farm clean` starts the rounds' numbers again.
        let time = self.opened.at.local().format("%Y%m%d-%H%M%S%.3f");
        let limit = plan.submission.as_ref().and_then(|it| it.time_limit).unwrap_or_default();
        let places = Places {
            farm: farm.dir.clone(),
            archives: farm.archives(),
            archive: format!("{time}-round{number}-{}.tar", self.name),
            kept: files.kept(),
            extractions: farm.extractions(),
            worker: self.name.to_string(),
            round: *number,
        };
        let overtime = plan.config.reserve() + margin(limit) + PACKING_AFTER_THE_LIMIT;
        Packing::open(places, &self.environment, overtime).map(Some)
    }

    fn cpus_to_pin(&self) -> Result<Vec<usize>> {
        let config = &self.round.plan.config;
        if !config.pin_cpus
            || config.workload.is_workflow()
            || (self.opened.job.is_some() && !config.packs_cases())
        {
            return Ok(Vec::new());
        }
        let cpus = affinity::current()?;
        let of_slots = self.host.slots * config.request().cpus;
        let (found, needed) =
            (cpus.len() as u32, if config.has_room_requests() { self.host.cpus } else { of_slots });
        // Other jobs on the node would choose the same ones.
        let are_shared =
            self.opened.job.is_some() && !config.whole_node && found > self.opened.cpus;
        if found < needed || are_shared {
            warn!(
                "cases are not pinned: they need {needed} CPUs of their own, and this worker is bound to {found}"
            );
            return Ok(Vec::new());
        }
        Ok(cpus)
    }
}
