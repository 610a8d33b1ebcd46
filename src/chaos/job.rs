//! Starts the jobs of the simulated queue, and does what their generated scripts would.

use anyhow::Result;

use super::controller::{self, Job, State};
use super::faults::Fault;
use super::interruptions::Signal;
use super::process::{self, world};
use super::worker;
use crate::case::Stop;
use crate::job::supervisor;
use crate::job::this_job::ThisJob;
use crate::rounds::follow_up;
use crate::slurm::Allocation;
use crate::state::job_records::Note;
use crate::state::round::Round;
use crate::state::round_files::{Mark, Role};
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
            world.witness.job_starts(place, &world.controller.jobs[place]);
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
            let restart = (job.restarts > 0).then(|| format!(".{}", job.restarts));
            let name = format!("{}{}", job.task.unwrap(), restart.unwrap_or_default());
            files::touch(&files.started_jobs().join(name))?;
            world(|world| world.witness.job_has_begun(controller::own_place(world).unwrap()));
            let job = ThisJob::of(Round::open(&farm, job.round)?, Allocation::current()?.unwrap())?;
            if job.is_pruned()? {
                return Ok(());
            }
            let result = worker::work(&job);
            take_signal(&job);
            result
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

/// Does what the supervisor does at a signal, if one has come, and returns why the worker must stop.
pub fn take_signal(job: &ThisJob) -> Option<Stop> {
    let signal = world(|world| world.processes[world.current].signal.take())?;
    let recorded = match signal {
        Signal::Term => supervisor::record_ending(job),
        Signal::SuspendThenKill => files::touch(&job.note(Note::Suspended)).map(|()| None),
    };
    if recorded.is_ok() {
        world(|world| world.witness.job_has_recorded(controller::own_place(world).unwrap()));
    }
    match signal {
        Signal::Term => Some(recorded.ok().flatten().unwrap_or(Stop::Signal)),
        Signal::SuspendThenKill => process::crash(),
    }
}
