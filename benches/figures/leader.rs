//! What a case costs rank 0 of a whole-node job, and how short cases may be on 100 nodes.
//!
//! One job runs under three loads in turn: a light one, one with more cases on the other ranks,
//! and one with more on rank 0's own node. Rank 0's CPU time under each gives three equations for
//! three costs: waking to poll, a case of another rank, and a case of its own. The wakes are
//! counted, since rank 0 polls less often while it has to wait for a CPU.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;

use crate::leader_job::{Job, Usage};
use crate::report::Report;

/// The test cluster has at most 15 nodes.
const RANKS: [u32; 2] = [3, 15];
/// Cases a second on the other ranks and on rank 0. Even the lightest keeps rank 0 from polling
/// less often, as it does after a silence.
const LOADS: [[f64; 2]; 3] = [[200.0, 100.0], [1000.0, 100.0], [200.0, 700.0]];
const TURNS: u32 = 4;
/// Long enough for the cases of the last load to end.
const SETTLING: Duration = Duration::from_millis(1800);
const WINDOW: Duration = Duration::from_secs(4);

const LARGE_NODES: f64 = 100.0;
const LARGE_SLOTS: f64 = 192.0;

pub fn measure(report: &mut Report) -> Result<()> {
    let (few, many) = (measure_job(report, RANKS[0])?, measure_job(report, RANKS[1])?);
    if !(few.are_plausible() && many.are_plausible()) {
        report.miss("a cost is lost in the noise; measure again on a quiet machine");
        return Ok(());
    }
    let what = format!("s a case fills rank 0 of {LARGE_NODES} nodes of {LARGE_SLOTS} slots");
    report.note(many.filling_length(), &format!("{what}, at the costs of {} ranks", RANKS[1]));

    let steps = (LARGE_NODES - f64::from(RANKS[1])) / f64::from(RANKS[1] - RANKS[0]);
    let grown = |few: f64, many: f64| many + (many - few).max(0.0) * steps;
    let large = Costs {
        polling: grown(few.polling, many.polling),
        other_case: grown(few.other_case, many.other_case),
        ..many
    };
    let what = format!("{what}, if polling and other ranks' cases grow on in a straight line");
    report.note(large.filling_length(), &what);
    Ok(())
}

fn measure_job(report: &Report, ranks: u32) -> Result<Costs> {
    let job = Job::start(ranks)?;
    println!("{ranks} ranks of {} slots, with {}", job.slots, job.transport()?);
    let mut usage = [Usage::default(); LOADS.len()];
    for _ in 0..TURNS {
        for (load, usage) in LOADS.iter().zip(&mut usage) {
            job.set_load(*load)?;
            sleep(SETTLING);
            let before = job.usage()?;
            sleep(WINDOW);
            usage.add_between(before, job.usage()?);
        }
    }
    job.end()?;

    for Usage { cpu_seconds, wakes, other_cases, own_cases, .. } in usage.map(Usage::per_second) {
        let what = format!(
            "% of a core, for {other_cases:.0} cases/s on other ranks, {own_cases:.0} of its own \
             and {wakes:.0} wakes/s"
        );
        report.note(cpu_seconds * 100.0, &what);
    }
    let costs = Costs::solve(usage);
    report.note(costs.other_case * 1e6, "microseconds of rank 0's CPU for a case of another rank");
    report.note(costs.own_case * 1e6, "microseconds for a case of its own node");
    report.note(costs.polling * 100.0, "% of a core for polling, under the light load");
    let most = usage[1].cpu_seconds / usage[1].other_cases;
    report.note(most * 1e6, "microseconds for a case of another rank, if it is charged with all");
    Ok(costs)
}

/// Rank 0's CPU seconds: for a second of polling, and for one case.
#[derive(Clone, Copy)]
struct Costs {
    polling: f64,
    other_case: f64,
    own_case: f64,
}

impl Costs {
    /// Solves `cpu = wakes * wake + others * other_case + own * own_case` by Cramer's rule.
    fn solve(usage: [Usage; 3]) -> Self {
        let counts = usage.map(|load| [load.wakes, load.other_cases, load.own_cases]);
        let [wake, other_case, own_case] = [0, 1, 2].map(|column| {
            let mut replaced = counts;
            for (row, load) in replaced.iter_mut().zip(usage) {
                row[column] = load.cpu_seconds;
            }
            determinant(replaced) / determinant(counts)
        });
        Self { polling: wake * usage[0].per_second().wakes, other_case, own_case }
    }

    fn are_plausible(self) -> bool {
        [self.polling, self.other_case, self.own_case].iter().all(|cost| *cost > 0.0)
    }

    /// Returns the length of a case, in seconds, at which the large job's rank 0 uses a whole core.
    fn filling_length(self) -> f64 {
        let one_case_a_slot = LARGE_SLOTS * ((LARGE_NODES - 1.0) * self.other_case + self.own_case);
        one_case_a_slot / (1.0 - self.polling).max(0.0)
    }
}

fn determinant([[a, b, c], [d, e, f], [g, h, i]]: [[f64; 3]; 3]) -> f64 {
    a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
}
