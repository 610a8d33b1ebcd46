//! Ends jobs from outside, as a user or the scheduler does: cancels, requeues and preemptions.

use super::controller::{Job, State};
use super::faults::Fault;
use super::process;
use super::world::World;
use crate::state::Role;
use crate::time::Timestamp;

/// Without a limit, a job could be requeued for ever before its case has had the time to end.
const MOST_RESTARTS: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    Cancel,
    Requeue,
    Preemption { at: Timestamp, requeues: bool },
}

/// What reaches a process, which it notices between two steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobSignal {
    Term,
    /// The job is suspended, and then killed in that state.
    SuspendThenKill,
}

/// Lets the seed interrupt one of the jobs that run cases.
pub fn strike(world: &mut World) {
    let jobs = world.controller.jobs.iter().zip(0..);
    // Most jobs are successors that never start, and they would draw nearly all the faults.
    let skips_waiting = world.rng.u32(..4) > 0;
    let is_waiting =
        |job: &Job| job.is_successor() && job.state == State::Pending && job.restarts == 0;
    let jobs = jobs.filter(|(job, _)| job.role == Role::Cases && job.is_live());
    let jobs = jobs.filter(|(job, _)| !(skips_waiting && is_waiting(job)));
    let Some((job, index)) = world.rng.choice(Vec::from_iter(jobs)) else { return };
    let (array, is_pending, restarts) = (job.id, job.state == State::Pending, job.restarts);
    let may_go_back = !is_pending && restarts < MOST_RESTARTS;
    // A cancel while a job waits to come back is the hardest to see, so it gets more chances.
    let chances = if is_pending && restarts > 0 { 8 } else { 1 };
    if (0..chances).any(|_| world.strikes(Fault::Cancel)) {
        let is_whole_array = world.rng.bool();
        for other in 0..world.controller.jobs.len() {
            let is_meant =
                other == index || (is_whole_array && world.controller.jobs[other].id == array);
            let before = is_meant.then(|| world.controller.jobs[other].clone());
            if let Some(job) = before.filter(|_| interrupt(world, other, Interruption::Cancel)) {
                world.witness.user_cancelled(other, job);
            }
        }
    } else if may_go_back && world.strikes(Fault::RequeueWhileRunning) {
        interrupt(world, index, Interruption::Requeue);
    } else if may_go_back && world.strikes(Fault::Preemption) {
        let (at, requeues) = (world.now, world.rng.bool());
        interrupt(world, index, Interruption::Preemption { at, requeues });
    }
}

/// Returns false if it comes too late, since the job is already ending.
pub fn interrupt(world: &mut World, index: usize, how: Interruption) -> bool {
    let job = &mut world.controller.jobs[index];
    match job.state {
        State::Pending => {
            job.task = job.task.filter(|_| job.restarts > 0);
            job.state = State::Ended { at: world.now, word: "CANCELLED" };
        }
        State::Running { process }
            if job.interruption.is_none() && world.processes[process].is_alive() =>
        {
            job.interruption = Some(how);
            if job.role != Role::Cases {
                process::kill(world, process);
            } else {
                let is_preemption = matches!(how, Interruption::Preemption { .. });
                let is_suspended = !is_preemption && world.strikes(Fault::Suspension);
                let signal =
                    if is_suspended { JobSignal::SuspendThenKill } else { JobSignal::Term };
                process::signal(world, process, signal);
            }
        }
        _ => return false,
    }
    world.note(format_args!("{how:?} of the job at index {index}"));
    true
}
