//! Plays a farm in closed rounds and with rolling jobs, in the same queue, and sums up each.

use super::{JobResult, JobShape, Queue, SimulatedCase, Simulation, SlotHours, hours};
use crate::schedule::Rule;
use crate::time::Timestamp;

/// What a whole farm took, as a mean over its plays.
#[derive(Debug, Default, Clone, Copy)]
pub struct Cost {
    /// The hours from the submit to the end of the last job.
    pub elapsed: f64,
    pub rounds: f64,
    /// The jobs that started.
    pub jobs: f64,
    /// These three are summed over the slots.
    pub useful: f64,
    pub killed: f64,
    pub idle: f64,
}

impl Cost {
    pub fn mean_of(plays: impl Iterator<Item = Vec<Vec<JobResult>>>) -> Self {
        let plays = Vec::from_iter(plays);
        let jobs = || plays.iter().flatten().flatten();
        let SlotHours { useful, killed, held, .. } = jobs().map(|job| job.hours).sum();
        let end_of = |play: &Vec<Vec<JobResult>>| play.iter().flatten().map(|job| job.ended).max();
        let ends = plays.iter().filter_map(end_of);
        let elapsed = ends.map(|end| hours(end - Timestamp::default())).sum();
        let rounds = plays.iter().flatten().count() as f64;
        let idle = (held - useful - killed).max(0.0);
        let sums = [elapsed, rounds, jobs().count() as f64, useful, killed, idle];
        let [elapsed, rounds, jobs, useful, killed, idle] = sums.map(|it| it / plays.len() as f64);
        Self { elapsed, rounds, jobs, useful, killed, idle }
    }
}

#[derive(Debug)]
pub struct Comparison {
    pub in_rounds: Cost,
    pub rolling: Cost,
}

impl Comparison {
    pub fn of(
        cases: &[SimulatedCase],
        jobs: JobShape,
        rule: Rule,
        queue: Queue,
        seeds: u64,
    ) -> Self {
        let farms = || (0..seeds).map(|seed| Simulation::new(cases, jobs, rule, seed));
        Self {
            in_rounds: Cost::mean_of(farms().map(|farm| farm.in_rounds(queue).play())),
            rolling: Cost::mean_of(farms().map(|farm| farm.rolling(queue).play())),
        }
    }

    /// The time that rolling jobs take, as a share of the time that rounds take.
    pub fn share_of_time(&self) -> f64 {
        self.rolling.elapsed / self.in_rounds.elapsed
    }
}
