//! Tests on invented sweeps of solvers over problem instances, shaped like the published ones in
//! `docs/cutoff.md`. Their runtimes span five orders of magnitude, and many end at a timeout.

use std::time::Duration;

use fastrand::Rng;

use super::queue::normal;
use super::{Cost, JobShape, META, SimulatedCase, Simulation, with_perfect_knowledge};
use crate::schedule::Rule;

const WINDOW: Duration = Duration::from_secs(3 * 3600);
const SOLVERS: [&str; 6] = ["ash", "birch", "cedar", "elm", "fir", "oak"];
const INSTANCES_PER_FAMILY: usize = 10;

/// Both are in seconds.
#[derive(Debug, Clone, Copy)]
struct Sweep {
    /// What half of the cases would need, if there were no timeout.
    median: f64,
    timeout: f64,
}

/// Two timeouts fit a job, and half of the cases reach it.
const HARD: Sweep = Sweep { median: 4800.0, timeout: 4800.0 };
/// Five timeouts fit a job, and many cases end within a second.
const QUICK: Sweep = Sweep { median: 100.0, timeout: 1900.0 };
/// Only one timeout fits a job.
const LONG: Sweep = Sweep { median: 400.0, timeout: 7000.0 };

impl Sweep {
    /// A table with about so many hours of work. Each runtime depends on the instance and its family,
    /// on the solver, and on how the two get on.
    fn table(self, hours: u64) -> Vec<SimulatedCase> {
        let rng = &mut Rng::with_seed(0);
        let skills = SOLVERS.map(|_| normal(rng));
        let (mut table, mut work) = (Vec::new(), Duration::ZERO);
        while work < Duration::from_secs(hours * 3600) {
            let family = String::from_iter((0..5).map(|_| rng.lowercase()));
            let family_offsets = skills.map(|skill| skill + 1.5 * normal(rng));
            let family_hardness = 2.0 * normal(rng);
            for instance in 0..INSTANCES_PER_FAMILY {
                let hardness = family_hardness + 3.0 * normal(rng);
                for (solver, offset) in SOLVERS.iter().zip(family_offsets) {
                    let seconds = self.median * (hardness + offset + normal(rng)).exp();
                    let runtime = Duration::from_secs_f64(seconds.clamp(0.1, self.timeout));
                    let line = format!("./solve {solver} {family}/{instance}.cnf");
                    table.push(SimulatedCase::new(line, runtime));
                    work += runtime;
                }
            }
        }
        table
    }
}

pub(super) fn cost(table: &[SimulatedCase], jobs: JobShape, rule: Rule) -> Cost {
    Cost::mean_of([Simulation::new(table, jobs, rule, 0).play()].into_iter())
}

fn single_cores_do_as_well_as_under_the_quantile(sweep: Sweep) {
    let (table, jobs) = (sweep.table(100), JobShape::new(4, 1, WINDOW));
    let [meta, ours] = [META, Rule::Auto].map(|rule| cost(&table, jobs, rule));
    assert!(ours.killed <= meta.killed.max(0.005 * ours.useful), "{ours:?} {meta:?}");
    assert!(ours.jobs <= 1.1 * meta.jobs, "{ours:?} {meta:?}");
}

#[test]
fn single_cores_start_a_second_timeout_where_two_fit() {
    single_cores_do_as_well_as_under_the_quantile(HARD);
}

#[test]
fn single_cores_fill_their_time_where_many_timeouts_fit() {
    single_cores_do_as_well_as_under_the_quantile(QUICK);
}

#[test]
fn single_cores_do_not_gamble_on_cases_that_look_short() {
    single_cores_do_as_well_as_under_the_quantile(LONG);
}

#[test]
fn a_node_wastes_less_than_under_either_simple_rule_and_more_than_with_perfect_knowledge() {
    let (jobs, waste) = (JobShape::new(1, 32, WINDOW), |cost: Cost| cost.killed + cost.idle);
    let wastes = [HARD, QUICK, LONG].map(|sweep| {
        let table = sweep.table(800);
        let [off, meta, ours] = [Rule::Off, META, Rule::Auto].map(|it| cost(&table, jobs, it));
        let (ours, simple) = (waste(ours), waste(off).min(waste(meta)));
        let perfect = waste(with_perfect_knowledge(&table, jobs, &[]));
        assert!(perfect < ours && ours <= simple, "{sweep:?}: {perfect} {ours} {simple}");
        [ours, simple]
    });
    let [ours, simple] = [0, 1].map(|at| wastes.iter().map(|it| it[at]).sum::<f64>());
    assert!(ours <= 0.7 * simple, "{wastes:?}");
}

#[test]
fn a_node_that_can_finish_the_table_does_not_end_early() {
    let (table, jobs) = (QUICK.table(60), JobShape::new(1, 32, WINDOW));
    let ours = cost(&table, jobs, Rule::Auto);
    assert_eq!((ours.jobs, ours.killed), (1.0, 0.0));
}
