//! What the workers of a round have in common, in a job or in a local run.

use std::time::Duration;

use anyhow::Result;

use crate::farm::round::{Round, WorkerName};
use crate::store::journal::Opened;
use crate::worker::{Environment, Records, Setup};

pub const THREADS: &str = "OMP_NUM_THREADS";
const GRACE: Duration = Duration::from_secs(3);

/// Opens the worker's journal. Nothing but a signal will tell it that its job is ending.
pub fn of_round(
    round: &Round,
    name: WorkerName,
    opened: Opened,
    mut environment: Environment,
    metajob_id: impl Fn(u32) -> String,
) -> Result<Setup> {
    let Round { farm, files, plan, .. } = round;
    environment.set("FARM_DIR", &farm.dir);
    // Keeps threaded libraries from each starting a thread for every core of the node.
    match plan.config.cpus_per_case {
        _ if plan.config.dag.is_some() => {}
        Some(cpus) => environment.set(THREADS, cpus.to_string()),
        None if plan.config.whole_node && environment.get(THREADS).is_none() => {
            environment.set(THREADS, "1")
        }
        None => {}
    }
    let of_slot = |slot: u32| {
        vec![("FARM_SLOT".into(), slot.to_string()), ("METAJOB_ID".into(), metajob_id(slot))]
    };
    Ok(Setup {
        slots: opened.slots,
        deadline: opened.deadline,
        dir: farm.dir.clone(),
        case_dirs: plan.config.case_dirs,
        environment,
        slot_variables: (0..opened.slots).map(of_slot).collect(),
        grace: GRACE,
        job_ending: Box::new(|| None),
        recorder: Box::new(Records::create(&files.journal(name), &files.output(name), opened)?),
    })
}
