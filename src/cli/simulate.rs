//! `farm simulate`

use std::num::{NonZeroU16, NonZeroU64};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::problem::Problem;
use crate::schedule::Rule;
use crate::simulate::scenarios::{self, BLIND, SINGLE_CORES, SWEEPS, WHOLE_NODES};
use crate::simulate::{JobShape, META, SimulatedCase, Simulation, SlotHours};
use crate::slurm::TimeLimit;
use crate::text;

const RULES: [(&str, Rule); 3] = [("off", Rule::Off), ("0.875", META), ("auto", Rule::Auto)];
const MAX_FILE_BYTES: u64 = 200_000_000;
const LONGEST_SECONDS: f64 = 1e8;

#[derive(clap::Args)]
pub struct Args {
    /// Your own cases: on each line, the seconds that one takes and then its command
    file: Option<PathBuf>,
    /// The jobs in a round
    #[arg(long, value_name = "N", default_value = "1", requires = "file")]
    jobs: NonZeroU16,
    /// The cases that a job runs at once
    #[arg(long, value_name = "N", default_value = "1", requires = "file")]
    slots: NonZeroU16,
    /// A job's time limit, as Slurm takes it
    #[arg(long, default_value = "24:00:00", requires = "file")]
    time: TimeLimit,
    /// How many times to play each farm
    #[arg(long, value_name = "N", default_value = "8")]
    seeds: NonZeroU64,
}

pub fn run(here: &Path, args: &Args) -> Result<()> {
    match &args.file {
        Some(file) => compare_on(&read_cases(&here.join(file))?, args),
        None => compare_on_scenarios(args.seeds.get()),
    }
}

fn compare_on_scenarios(seeds: u64) -> Result<()> {
    say!("{:27}{:^46}  {:^19}", "", "One core: hours killed / useful, a job", "Nodes: useful/held");
    let names = RULES.map(|(name, _)| name);
    let [wide, narrow] = [14, 5].map(|width| names.map(|it| format!("{it:>width$}")).join("  "));
    say!("{:27}{wide}  {narrow}", "cutoff");
    for scenario in BLIND.iter().chain(&SWEEPS) {
        let play = |jobs| {
            RULES.map(|(_, rule)| {
                (0..seeds).map(|seed| scenario.play(jobs, rule, seed)).sum::<SlotHours>()
            })
        };
        let (cores, nodes) = std::thread::scope(|scope| {
            let nodes = scope.spawn(|| play(WHOLE_NODES));
            (play(SINGLE_CORES), nodes.join().expect("a simulation does not panic"))
        });
        let cores = cores.map(|jobs| {
            format!("{:6.3} / {:5.2}", jobs.killed / jobs.slots, jobs.useful / jobs.slots)
        });
        let nodes = nodes.map(|jobs| format!("{:.3}", jobs.useful / jobs.held));
        say!("{:27}{}  {}", scenario.name, cores.join("  "), nodes.join("  "));
    }
    let finish = |rule| {
        (0..seeds).map(|seed| scenarios::finish_of_small_sweep(rule, seed)).sum::<f64>()
            / seeds as f64
    };
    let finishes = RULES.map(|(name, rule)| format!("{name} {:.3}", finish(rule)));
    say!("\nA sweep that fits one node, its time over the least possible: {}", finishes.join(", "));
    Ok(())
}

fn compare_on(cases: &[SimulatedCase], args: &Args) -> Result<()> {
    let TimeLimit::Limited(limit) = args.time else {
        bail!(Problem::new("a cutoff needs a time limit", "give one, such as --time 3:00:00"));
    };
    let window = limit - crate::job::deadline::margin(limit);
    let jobs = JobShape { count: args.jobs.get().into(), slots: args.slots.get().into(), window };
    say!("{:>18}{:^40}", "", "core-hours");
    say!("cutoff{:>10}{:>14}{:>14}{:>14}", "rounds", "useful", "killed", "idle");
    for (name, rule) in RULES {
        let rounds = Vec::from_iter(
            (0..args.seeds.get()).flat_map(|seed| Simulation::new(cases, jobs, rule, seed).play()),
        );
        let SlotHours { useful, killed, held, .. } =
            rounds.iter().flatten().map(|job| job.hours).sum();
        let [rounds, useful, killed, idle] =
            [rounds.len() as f64, useful, killed, (held - useful - killed).max(0.0)]
                .map(|sum| sum / args.seeds.get() as f64);
        say!("{name:<6}{rounds:>10.1}{useful:>14.4}{killed:>14.4}{idle:>14.4}");
    }
    Ok(())
}

fn read_cases(path: &Path) -> Result<Vec<SimulatedCase>> {
    let text = text::read_stream(path, MAX_FILE_BYTES)?;
    let mut cases = Vec::new();
    for (row, number) in text.lines().map(str::trim).zip(1_usize..) {
        if row.is_empty() || row.starts_with('#') {
            continue;
        }
        let (seconds, line) = row.split_once(char::is_whitespace).unwrap_or((row, ""));
        let Ok(seconds @ 0.0..LONGEST_SECONDS) = seconds.parse() else {
            let cause = "this line does not start with a number of seconds";
            let problem = Problem::new(cause, "write lines such as `95.5 ./solve --size 100`");
            bail!(problem.at(format!("{}:{number}", path.display())));
        };
        cases.push(SimulatedCase { line: line.into(), runtime: Duration::from_secs_f64(seconds) });
    }
    Ok(cases)
}
