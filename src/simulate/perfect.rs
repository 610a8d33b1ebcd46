//! Packs a table into jobs as a scheduler would that knew every runtime, to show how much of a
//! cutoff's waste could be avoided at all.
//!
//! It takes the fewest jobs that it can fit the cases into, and gives each free slot the longest case
//! that is left. That is not the best packing there is, so the true least waste may be lower still.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use super::{Cost, JobShape, SimulatedCase, hours};
use crate::request::Room;

/// Slot-hours that differ by less than this are the same.
const ROUNDING: f64 = 1e-6;

/// As in [`Room::amounts`].
type Amounts = [u64; 3];
/// The runtimes of the cases of each size, in ascending order.
type BySize = BTreeMap<Amounts, Vec<Duration>>;

/// Returns what the table takes, without its cases that are longer than a job. Where one of the
/// `played` farms did better than the packing, its jobs are taken, less the attempts that were killed.
pub fn with_perfect_knowledge(cases: &[SimulatedCase], shape: JobShape, played: &[Cost]) -> Cost {
    let unkilled = played.iter().map(|it| Cost { killed: 0.0, idle: it.idle + it.killed, ..*it });
    let better = |best: Cost, other: Cost| {
        if other.idle < best.idle - ROUNDING { other } else { best }
    };
    unkilled.fold(in_fewest_jobs(cases, shape), better)
}

fn in_fewest_jobs(cases: &[SimulatedCase], shape: JobShape) -> Cost {
    let (mut by_size, mut useful) = (BySize::new(), 0.0);
    for case in cases.iter().filter(|case| case.runtime <= shape.window) {
        let room = Room::from(case.request);
        by_size.entry(room.amounts()).or_default().push(case.runtime);
        useful += hours(case.runtime) * f64::from(room.cpus);
    }
    by_size.values_mut().for_each(|runtimes| runtimes.sort_unstable());

    // A job for each case is always enough.
    let (mut too_few, mut enough) = (0, by_size.values().map(Vec::len).sum());
    while too_few + 1 < enough {
        let jobs = usize::midpoint(too_few, enough).min(2 * too_few + 1);
        match pack(by_size.clone(), jobs, shape) {
            Some(_) => enough = jobs,
            None => too_few = jobs,
        }
    }
    let lengths = pack(by_size, enough, shape).unwrap_or_default();
    let held = f64::from(shape.slots) * lengths.into_iter().map(hours).sum::<f64>();
    let (jobs, rounds) = (enough as f64, enough.div_ceil(shape.count) as f64);
    Cost { rounds, jobs, useful, idle: (held - useful).max(0.0), ..Cost::default() }
}

/// Runs the cases in so many jobs side by side. Returns how long each job lasts, or `None` if one
/// would outlast its time.
fn pack(mut left: BySize, jobs: usize, shape: JobShape) -> Option<Vec<Duration>> {
    let (mut free, mut lengths) = (vec![[0; 3]; jobs], vec![Duration::ZERO; jobs]);
    let whole = shape.host().room().amounts();
    // The moments at which a job gets some room.
    let mut agenda =
        BinaryHeap::from_iter((0..jobs).map(|it| Reverse((Duration::ZERO, it, whole))));
    while let Some(Reverse((now, job, freed))) = agenda.pop() {
        let free = &mut free[job];
        free.iter_mut().zip(freed).for_each(|(free, amount)| *free += amount);
        while let Some((size, runtime)) = take_longest(&mut left, *free) {
            free.iter_mut().zip(size).for_each(|(free, amount)| *free -= amount);
            agenda.push(Reverse((now + runtime, job, size)));
        }
        if now > shape.window {
            return None;
        }
        lengths[job] = now;
    }
    Some(lengths)
}

/// Removes the longest case that has room in `free`.
fn take_longest(left: &mut BySize, free: Amounts) -> Option<(Amounts, Duration)> {
    let has_room = |size: &Amounts| size.iter().zip(free).all(|(needs, has)| *needs <= has);
    let fitting = left.iter_mut().filter(|(size, _)| has_room(size));
    let (size, runtimes) = fitting.max_by_key(|(_, runtimes)| runtimes.last().copied())?;
    Some((*size, runtimes.pop()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The jobs and the idle hours, for cases of so many hours and CPUs in three-hour jobs.
    fn packed(cases: &[(u64, u32)], slots: u32) -> (f64, f64) {
        let case = |(hours, cpus): &(u64, u32)| {
            SimulatedCase::new(
                format!("solve #FARM cpus={cpus}"),
                Duration::from_secs(hours * 3600),
            )
        };
        let shape = JobShape::new(1, slots, Duration::from_secs(3 * 3600));
        let cost = in_fewest_jobs(&Vec::from_iter(cases.iter().map(case)), shape);
        (cost.jobs, cost.idle)
    }

    #[test]
    fn short_cases_fill_what_long_ones_leave() {
        assert_eq!(packed(&[(1, 1), (2, 1)].repeat(6), 2), (3.0, 0.0));
    }

    #[test]
    fn a_job_ends_with_its_last_case() {
        assert_eq!(packed(&[(2, 1); 5], 2), (3.0, 2.0));
    }

    #[test]
    fn a_case_holds_all_of_its_cpus() {
        assert_eq!(packed(&[(2, 3), (2, 3), (2, 1)], 4), (2.0, 2.0));
    }

    #[test]
    fn a_rule_that_beats_the_packing_stands_in_for_it() {
        let case =
            |hours: u64| SimulatedCase::new("solve".into(), Duration::from_secs(hours * 3600));
        let (table, shape) =
            ([3, 3, 2, 2, 2].map(case), JobShape::new(1, 2, Duration::from_secs(7 * 3600)));
        let played = Cost { killed: 0.25, idle: 0.5, ..Cost::default() };
        let idle = |played| with_perfect_knowledge(&table, shape, played).idle;
        assert_eq!([idle(&[]), idle(&[played])], [2.0, 0.75]);
    }

    #[test]
    fn a_case_that_fits_no_job_is_never_started() {
        assert_eq!(packed(&[(4, 1)], 2), (0.0, 0.0));
        assert_eq!(packed(&[(4, 1), (3, 1)], 2), (1.0, 3.0));
    }
}
