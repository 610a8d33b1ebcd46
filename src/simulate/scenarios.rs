//! The built-in tables on which `farm simulate` compares cutoffs. In each, a case takes an hour on
//! average.

use std::time::Duration;

use fastrand::Rng;

use super::queue::normal;
use super::{Comparison, JobShape, Queue, SimulatedCase, Simulation, SlotHours};
use crate::schedule::Rule;

const DAY: Duration = Duration::from_secs(24 * 3600);
pub const SINGLE_CORES: JobShape = JobShape::new(48, 1, DAY);
pub const WHOLE_NODES: JobShape = JobShape::new(2, 192, DAY);
/// A table has about this many rounds' worth of work.
const ROUNDS: f64 = 4.5;
/// The jobs on which rolling is compared with rounds, and the rounds' worth of work that they get.
pub const BUSY_CORES: JobShape = JobShape::new(32, 1, DAY);
const BUSY_ROUNDS: f64 = 10.0;
/// The cases of a pilot, which gives a farm its history.
const PILOT: usize = 20;

/// Gives the line and the relative runtime of the case at some share of the table.
type Maker = fn(f64, &mut Rng) -> (String, f64);

#[derive(Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    make: Maker,
    is_shuffled: bool,
}

const fn sorted(name: &'static str, make: Maker) -> Scenario {
    Scenario { name, make, is_shuffled: false }
}

const fn shuffled(name: &'static str, make: Maker) -> Scenario {
    Scenario { name, make, is_shuffled: true }
}

/// Tables whose lines tell nothing about their runtimes.
pub const BLIND: [Scenario; 5] = [
    sorted("uniform 0.5 to 1.5", |_, rng| blind(0.5 + rng.f64(), rng)),
    sorted("lognormal, sigma 0.5", |_, rng| blind((0.5 * normal(rng)).exp(), rng)),
    sorted("lognormal, sigma 1", |_, rng| blind(normal(rng).exp(), rng)),
    sorted("exponential", |_, rng| blind(-(1.0 - rng.f64()).ln(), rng)),
    sorted("90% 0.5 h, 10% 5.5 h", |_, rng| {
        blind(if rng.f64() < 0.9 { 0.5 } else { 5.5 } * (0.9 + 0.2 * rng.f64()), rng)
    }),
];

/// Tables whose lines decide their runtimes, which span a factor of 30, with 10% of noise.
pub const SWEEPS: [Scenario; 9] = [
    sorted("one argument, rising", one_argument),
    sorted("one argument, falling", |share, rng| one_argument(1.0 - share, rng)),
    shuffled("one argument, shuffled", one_argument),
    sorted("two arguments, sorted", two_arguments),
    shuffled("two arguments, shuffled", two_arguments),
    sorted("with a category, sorted", with_category),
    shuffled("with a category, shuffled", with_category),
    shuffled("a peak, and a sum", |share, rng| {
        let (temperature, size) = (1.0 + 3.0 * share, rng.u32(1..=10));
        let runtime =
            0.5 * f64::from(size) + 0.5 + 24.5 * (-(temperature - 2.27_f64).powi(2) / 0.2).exp();
        (format!("./ising T={temperature:.3} L={size}"), runtime * noise(rng))
    }),
    sorted("only neighbours tell", |share, rng| {
        let runtime = 30_f64.powf((1.0 + (20.0 * share).sin()) / 2.0);
        (format!("./align {:08x}.fq", rng.u32(..)), runtime * noise(rng))
    }),
];

fn blind(runtime: f64, rng: &mut Rng) -> (String, f64) {
    (format!("./solve --seed {}", rng.u32(..)), runtime)
}

fn one_argument(share: f64, rng: &mut Rng) -> (String, f64) {
    let size = (100.0 + 447.0 * share).round();
    (format!("./solve --size {size} --seed {}", rng.u16(..)), size * size * noise(rng))
}

fn two_arguments(share: f64, rng: &mut Rng) -> (String, f64) {
    let (grid, steps) =
        (20.0 + (20.0 * share).floor(), 100.0 + 20.0 * (20.0 * (20.0 * share).fract()).floor());
    (format!("./flow {grid} {steps} out/{}.h5", rng.u16(..)), grid.powf(2.75) * steps * noise(rng))
}

fn with_category(share: f64, rng: &mut Rng) -> (String, f64) {
    let (method, factor) =
        [("cg", 2.0), ("jacobi", 5.0), ("multigrid", 1.0)][(3.0 * share) as usize];
    let size = (100.0 + 500.0 * (3.0 * share).fract()).round();
    (format!("./solve --method={method} -n {size}"), factor * size * noise(rng))
}

fn noise(rng: &mut Rng) -> f64 {
    (0.1 * normal(rng)).exp()
}

impl Scenario {
    fn table(&self, cases: usize, seed: u64) -> Vec<SimulatedCase> {
        let rng = &mut Rng::with_seed(seed);
        let mut rows =
            Vec::from_iter((0..cases).map(|at| (self.make)(at as f64 / cases as f64, rng)));
        if self.is_shuffled {
            rng.shuffle(&mut rows);
        }
        let unit = 3600.0 * cases as f64 / rows.iter().map(|(_, runtime)| runtime).sum::<f64>();
        let case = |(line, runtime): (String, f64)| {
            SimulatedCase::new(line, Duration::from_secs_f64(unit * runtime))
        };
        rows.into_iter().map(case).collect()
    }

    /// Runs the whole table from a cold start, and sums the jobs that ran out of time.
    pub fn play(&self, jobs: JobShape, rule: Rule, seed: u64) -> SlotHours {
        let table = self.table(cases_for(ROUNDS, jobs), seed);
        let played = Simulation::new(&table, jobs, rule, seed).play().into_iter().flatten();
        played.filter(|job| !job.ran_out_of_work).map(|job| job.hours).sum()
    }

    /// Runs the whole table from a cold start, in closed rounds and with rolling jobs.
    pub fn compare(&self, jobs: JobShape, rule: Rule, queue: Queue, seeds: u64) -> Comparison {
        Comparison::of(&self.table(cases_for(BUSY_ROUNDS, jobs), 0), jobs, rule, queue, seeds)
    }
}

/// How many cases of an hour fill so many rounds of day-long jobs.
fn cases_for(rounds: f64, jobs: JobShape) -> usize {
    (rounds * 24.0 * jobs.count as f64 * f64::from(jobs.slots)) as usize
}

/// Returns the time that one node takes for a rising sweep after a pilot, divided by
/// a bound on the least possible.
pub fn finish_of_small_sweep(rule: Rule, seed: u64) -> f64 {
    let (table, jobs) = (SWEEPS[0].table(1000, seed), JobShape { count: 1, ..WHOLE_NODES });
    let farm = Simulation::new(&table, jobs, rule, seed).after_pilot(PILOT);
    let hours = || farm.runtimes_left().map(super::hours);
    let least = hours().fold(hours().sum::<f64>() / f64::from(jobs.slots), f64::max);
    let hours: SlotHours = farm.play().into_iter().flatten().map(|job| job.hours).sum();
    hours.held / f64::from(jobs.slots) / least
}
