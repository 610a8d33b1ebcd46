//! What the workers of a round have in common, in a job or in a local run.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use crate::compat::meta::recorder::{self, Manners};
use crate::config::{Config, Resources};
use crate::problem::Problem;
use crate::schedule::Host;
use crate::state::round::Round;
use crate::state::round_files::WorkerName;
use crate::store::journal::Opened;
pub use crate::worker::gpus;
use crate::worker::{Environment, HostScript, Records, Setup, Slot, THREADS, Variables, affinity};

const GRACE: Duration = Duration::from_secs(3);

/// What a node with these resources offers the scheduler.
pub fn host(config: &Config, resources: Resources) -> Result<Host, Problem> {
    let slots = config.slots_in(resources)?;
    Ok(match config.workflow {
        Some(_) => {
            Host { cpus: resources.cpus, memory: resources.memory, ..Host::with_slots(slots) }
        }
        None => Host::of_equal_slots(slots, config.request()),
    })
}

/// Adds what all of the round's cases see.
pub fn environment(Round { farm, plan, .. }: &Round, mut environment: Environment) -> Environment {
    environment.set("FARM_DIR", &farm.dir);
    // Keeps threaded libraries from each starting a thread for every core of the node.
    match plan.config.cpus_per_case {
        _ if plan.config.workflow.is_some() => {}
        Some(cpus) => environment.set(THREADS, cpus.to_string()),
        None if plan.config.packs_cases() && environment.get(THREADS).is_none() => {
            environment.set(THREADS, "1")
        }
        None => {}
    }
    if plan.config.packs_cases() || plan.submission.is_none() {
        environment.unbind_ranks();
    }
    if plan.config.layout.has_single_case {
        environment.set("N_cases", plan.before.total.to_string());
    }
    environment
}

/// What the script leaves running lasts until the result is dropped.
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

/// A worker that is about to open its journal.
pub struct WorkerBuilder<'a> {
    pub round: &'a Round,
    pub name: WorkerName,
    pub opened: Opened,
    pub environment: Environment,
    /// What META would call its job: `<array>_<task>`.
    pub job: String,
    pub slot_variables: &'a dyn Fn(u32) -> Variables,
}

impl WorkerBuilder<'_> {
    pub fn setup(self) -> Result<Setup> {
        let (Round { farm, files, plan, .. }, name) = (self.round, self.name);
        let is_metas = plan.config.layout.is_metas();
        let tables = files.one_row_tables(name).strip_prefix(&farm.dir)?.to_owned();
        let manners = Manners {
            single_case: plan
                .config
                .layout
                .has_single_case
                .then(|| (plan.single_case.clone(), tables)),
            // Nodes must not append to one file.
            status_name: is_metas.then(|| match name.rank {
                0 => self.job.clone(),
                rank => format!("{}_{rank}", self.job),
            }),
            echoes_output: is_metas && self.opened.job.is_some(),
        };
        let setup = Setup {
            slots: self.slots()?,
            limits_memory: false,
            deadline: self.opened.deadline,
            dir: farm.dir.clone(),
            case_dirs: plan.config.case_dirs,
            environment: self.environment,
            grace: GRACE,
            recorder: Box::new(Records::create(
                &files.journal(name),
                &files.output(name),
                self.opened,
            )?),
        };
        if is_metas || manners.single_case.is_some() {
            recorder::wrap(setup, manners)
        } else {
            Ok(setup)
        }
    }

    fn slots(&self) -> Result<Vec<Slot>> {
        let (config, (variable, gpus)) = (&self.round.plan.config, gpus(&self.environment));
        let cpus = self.cpus_to_pin()?;
        let mut cpus = cpus.chunks(config.request().cpus as usize);
        let mut gpus = config.gpus_per_case.map(|each| gpus.chunks(each as usize));
        let slot = |number: u32| {
            let mut variables = (self.slot_variables)(number);
            variables.push(("FARM_SLOT".into(), number.to_string()));
            let own_gpus = gpus.as_mut().and_then(Iterator::next);
            variables.extend(own_gpus.map(|own| (variable.into(), own.join(","))));
            Slot { variables, cpus: cpus.next().unwrap_or_default().into() }
        };
        Ok((0..self.opened.slots).map(slot).collect())
    }

    fn cpus_to_pin(&self) -> Result<Vec<usize>> {
        let config = &self.round.plan.config;
        if !config.pin_cpus
            || config.workflow.is_some()
            || (self.opened.job.is_some() && !config.packs_cases())
        {
            return Ok(Vec::new());
        }
        let cpus = affinity::current()?;
        let (found, needed) = (cpus.len() as u32, self.opened.slots * config.request().cpus);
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
