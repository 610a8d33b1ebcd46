//! `farm simulate`

use std::num::{NonZeroU16, NonZeroU64};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::config::parse_duration;
use crate::problem::Problem;
use crate::request::{self, Capacity, OwnRequest};
use crate::schedule::{Rule, margin};
use crate::simulate::mixes::MIXES;
use crate::simulate::scenarios::{self, BLIND, BUSY_CORES, SINGLE_CORES, SWEEPS, WHOLE_NODES};
use crate::simulate::{
    Comparison, Cost, Fullness, JobShape, META, Queue, SimulatedCase, Simulation, SlotHours,
    with_perfect_knowledge,
};
use crate::slurm::TimeLimit;
use crate::text;
use crate::time::Rounded;

const RULES: [(&str, Rule); 3] = [("off", Rule::Off), ("0.875", META), ("auto", Rule::Auto)];
const MAX_FILE_BYTES: u64 = 200_000_000;
const LONGEST_SECONDS: f64 = 1e8;
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

#[derive(clap::Args)]
pub struct Args {
    /// Your own cases: on each line, the seconds that one takes and then its command
    file: Option<PathBuf>,
    /// The jobs that may run at once
    #[arg(long, value_name = "N", default_value = "1", requires = "file")]
    jobs: NonZeroU16,
    /// A job's CPUs, of which a case takes one unless it has a request
    #[arg(long, value_name = "N", default_value = "1", requires = "file")]
    slots: NonZeroU16,
    /// A job's memory, such as 750G [default: enough]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory, requires = "file")]
    mem: Option<u32>,
    /// A job's GPUs
    #[arg(long, value_name = "N", default_value = "0", requires = "file")]
    gpus: u16,
    /// A job's time limit, as Slurm takes it
    #[arg(long, default_value = "24:00:00", requires = "file")]
    time: TimeLimit,
    /// A job's mean wait in the queue, such as 2h, to compare rolling jobs with rounds
    #[arg(long, value_name = "TIME", value_parser = parse_wait)]
    wait: Option<Duration>,
    /// How many times to play each farm
    #[arg(long, value_name = "N", default_value = "8")]
    seeds: NonZeroU64,
}

pub fn run(here: &Path, args: &Args) -> Result<()> {
    if let Some(file) = &args.file {
        return compare_on(&read_cases(&here.join(file))?, args);
    }
    match args.wait {
        Some(wait) => compare_rolling_on_scenario(wait, args.seeds.get()),
        None => compare_on_scenarios(args.seeds.get()),
    }
}

fn parse_memory(text: &str) -> Result<u32, &'static str> {
    request::megabytes(text).filter(|it| *it > 0).ok_or("it is no amount of memory; write 750G")
}

fn parse_wait(text: &str) -> Result<Duration, String> {
    let wait = parse_duration(text)?;
    if wait > LONGEST_WAIT { Err("it is more than a year".into()) } else { Ok(wait) }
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
    say!("\n{:27}Used of nodes of 192 while cases wait", "Mixed requests");
    for mix in MIXES {
        let plays = Vec::from_iter((0..seeds).map(|seed| mix.fullness(seed)));
        let [cpus, memory] =
            [0, 1].map(|at| plays.iter().map(|it| it[at]).sum::<f64>() / seeds as f64);
        say!("{:27}CPUs {cpus:.3}  memory {memory:.3}", mix.name);
    }
    Ok(())
}

fn compare_on(cases: &[SimulatedCase], args: &Args) -> Result<()> {
    let TimeLimit::Limited(limit) = args.time else {
        bail!(Problem::new("a cutoff needs a time limit", "give one, such as --time 3:00:00"));
    };
    let window = limit - margin(limit);
    let jobs = JobShape::new(args.jobs.get().into(), args.slots.get().into(), window);
    let jobs = JobShape { memory: args.mem.unwrap_or(u32::MAX), gpus: args.gpus.into(), ..jobs };
    let capacity = Capacity { room: jobs.host().room(), time: limit };
    if let Some(case) = cases.iter().find(|case| !capacity.holds(case.request.need())) {
        let [needed, there] = capacity.lack(case.request.need());
        let message = format!("`{}` needs {needed}, and a job has {there}", case.line.trim());
        bail!(Problem::new(message, "raise --slots, --mem, --gpus or --time"));
    }
    let seeds = args.seeds.get();
    say!("{:>18}{:^40}", "", "core-hours");
    say!("cutoff{:>10}{:>14}{:>14}{:>14}{:>10}", "rounds", "useful", "killed", "idle", "jobs");
    let (mut shares, mut costs) = ([0.0; 3], Vec::new());
    for (name, rule) in RULES {
        let plays = (0..seeds).map(|seed| Simulation::new(cases, jobs, rule, seed).play());
        let plays = Vec::from_iter(plays);
        shares = Fullness::shares(plays.iter().flatten().flatten().map(|job| job.fullness));
        let cost = Cost::mean_of(plays.into_iter());
        say_cost(name, cost)?;
        costs.push(cost);
    }
    say_cost("perfect", with_perfect_knowledge(cases, jobs, &costs))?;
    if cases.iter().any(|case| OwnRequest::of(&case.line).asks_for_room()) {
        let kinds = [("CPUs", true), ("memory", args.mem.is_some()), ("GPUs", args.gpus > 0)];
        let used = kinds.into_iter().zip(shares).filter(|((_, is_there), _)| *is_there);
        let used = used.map(|((kind, _), share)| format!("{:.1}% of the {kind}", 100.0 * share));
        say!("\nWhile cases waited, jobs used {} (auto).", Vec::from_iter(used).join(", "));
    }
    let Some(wait) = args.wait else { return Ok(()) };
    say!("\nWith a mean wait of {} in the queue:", Rounded(wait));
    say!("{:>40}{:^42}", "", "core-hours");
    let names = ["hours", "useful", "killed", "idle"].map(|it| format!("{it:>14}")).concat();
    say!("cutoff  jobs{:>14}{names}{:>10}", "rounds", "started");
    for (name, rule) in RULES {
        let both = Comparison::of(cases, jobs, rule, Queue::with_mean(wait), seeds);
        for (kind, cost) in [("in rounds", both.in_rounds), ("rolling", both.rolling)] {
            let hours = [cost.elapsed, cost.useful, cost.killed, cost.idle];
            let hours = hours.map(|it| format!("{it:>14.4}")).concat();
            say!("{name:<8}{kind:<10}{:>8.1}{hours}{:>10.1}", cost.rounds, cost.jobs);
        }
    }
    Ok(())
}

fn say_cost(name: &str, Cost { rounds, useful, killed, idle, jobs, .. }: Cost) -> Result<()> {
    say!("{name:<7}{rounds:>9.1}{useful:>14.4}{killed:>14.4}{idle:>14.4}{jobs:>10.1}");
    Ok(())
}

fn compare_rolling_on_scenario(wait: Duration, seeds: u64) -> Result<()> {
    let scenario = BLIND[2];
    say!("{}, with a mean wait of {} in the queue.", scenario.name, Rounded(wait));
    say!("Each pair is in rounds / rolling.");
    say!("cutoff{:>16}  share{:>20}", "days", "core-hours killed");
    for (name, rule) in RULES {
        let both = scenario.compare(BUSY_CORES, rule, Queue::with_mean(wait), seeds);
        let pair =
            |of: fn(Cost) -> f64| format!("{:.1} / {:.1}", of(both.in_rounds), of(both.rolling));
        let (days, killed) = (pair(|cost| cost.elapsed / 24.0), pair(|cost| cost.killed));
        say!("{name:6}{days:>16}{:7.2}{killed:>20}", both.share_of_time());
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
        if let Some(Err(problem)) = request::split(line).1.map(OwnRequest::parse) {
            bail!(problem.at(format!("{}:{number}", path.display())));
        }
        cases.push(SimulatedCase::new(line.into(), Duration::from_secs_f64(seconds)));
    }
    Ok(cases)
}
