//! Starts the jobs of the simulated queue, and does what their generated scripts would.

use anyhow::Result;

use super::controller::{self, Job, State};
use super::faults::Fault;
use super::process::{self, world};
use super::worker;
use crate::farm::round::{Mark, Role, Round, WorkerName};
use crate::lifecycle::follow_up;
use crate::slurm::Allocation;
use crate::store::{files, fresh};

const COMPUTE_NODES: u32 = 2;

pub fn start_those_due() {
    for place in world(controller::tick) {
        let job = world(|world| world.controller.jobs[place].clone());
        let task = job.task.map(|task| format!("_{task}")).unwrap_or_default();
        let name = format!("{} job {}{task}", job.role.name(), job.id);
        let crash = if job.role == Role::Cases { Fault::WorkerCrash } else { Fault::SmallJobCrash };
        let allocation = Allocation {
            id: job.id,
            array: job.task.map(|task| (job.id, task)),
            restarts: job.restarts,
            cpus_per_node: vec![1],
        };
        let process = process::spawn(name, crash, move || run(&job));
        world(|world| {
            world.processes[process].allocation = Some(allocation);
            world.processes[process].node = world.rng.u32(1..=COMPUTE_NODES);
            world.controller.jobs[place].state = State::Running { process };
        });
    }
}

fn run(job: &Job) -> Result<()> {
    let farm = world(|world| world.farm.clone());
    let files = farm.files_of(job.round);
    fresh::enter(files.started_jobs().parent().unwrap());
    match job.role {
        Role::Cases => {
            let name = WorkerName { task: job.task.unwrap(), restart: job.restarts, rank: 0 };
            files::touch(&files.started_jobs().join(name.task.to_string()))?;
            worker::work(&Round::open(&farm, job.round)?, name)
        }
        Role::FollowUp => follow_up::run(&farm, job.round),
        Role::Final => {
            process::step("runs final.sh");
            std::fs::write(files.mark_file(Mark::FinalExit), "0\n")?;
            world(|world| world.witness.final_has_succeeded = true);
            Ok(())
        }
    }
}
