//! `farm estimate`

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::config::{Config, JobScript, parse_duration};
use crate::inspect::estimate::{CasesLeft, Estimate};
use crate::problem::Problem;
use crate::shell::quote_on_one_line;
use crate::slurm::{Options, TimeLimit};
use crate::state::{Farm, Ledger, Round, Size};
use crate::submit::sizing;
use crate::time::{Rounded, Timestamp};
use crate::wording::count;
use crate::workload::table::MAX_CASES;
use crate::workload::{self, load_config};

#[derive(clap::Args)]
pub struct Args {
    /// How many cases [default: those that are left]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_CASES as u64))]
    cases: Option<u64>,
    /// What one takes on average, such as 95s or 2h [default: from those that have run]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    runtime: Option<Duration>,
    /// The jobs' time limit, as Slurm takes it [default: one that suits]
    #[arg(long, short)]
    time: Option<TimeLimit>,
}

pub fn run(here: &Path, args: &Args) -> Result<()> {
    let farm = Farm::find(here);
    let dir = farm.as_ref().map_or(here.into(), |farm| farm.dir.clone());
    let config = load_config(&dir, None)?;
    let given = farm.as_ref().map_or(Ok(Options::default()), options_of_last_submit)?;
    if config.workload.is_workflow() && args.cases.is_none() {
        bail!(Problem::new(
            "a workflow or a model runs in one job, whose size depends on its shape",
            "give N as the CPUs that its tasks can use at once"
        ));
    }
    let left = match (args.cases, args.runtime) {
        (Some(cases), Some(mean)) => CasesLeft::even(cases, mean),
        _ => from_history(&farm?, &config, args)?,
    };
    let time = if let Some(TimeLimit::Limited(time)) = args.time { Some(time) } else { None };
    let options = JobScript::read(&dir.join("job_script.sh"))
        .map_or(Options::default(), |script| script.options);
    let options = options.overridden_by(given.clone());
    let number = |name| options.number(name).unwrap_or(1);
    let cpus_of_job = number("cpus-per-task").saturating_mul(number("ntasks"));
    let (slots, cpus_per_case) = match config.cpus_per_case {
        _ if config.whole_node => {
            (sizing::expected_slots(Size::OnePerCase, &config, &options)?, config.request().cpus)
        }
        Some(each) => ((cpus_of_job / each).max(1).into(), each),
        None => (1, cpus_of_job),
    };
    let Estimate { jobs, successors, time, rounds, duration } =
        Estimate::of(&left, slots, time, &config)?;

    let core_hours =
        left.cases as f64 * left.mean.as_secs_f64() * f64::from(cpus_per_case) / 3600.0;
    let qualifier = left.qualifier();
    say!(
        "Work    {} of {qualifier}{} on average: {qualifier}{core_hours:.*} core-hours",
        count(left.cases, "case"),
        Rounded(left.mean),
        usize::from(core_hours < 100.0)
    );
    say!(
        "Jobs    {jobs} of {}, in {}, with {} to take over",
        count(slots, "slot"),
        count(rounds, "round"),
        count(successors, "successor")
    );
    say!(
        "Finish  {qualifier}{} after they start: {}{}, with no wait in the queue",
        Rounded(duration),
        Timestamp::now() + duration,
        if left.is_lower_bound { " or later" } else { "" }
    );
    if left.longest >= time {
        let longest = Rounded(left.longest);
        tracing::warn!("the longest cases may take {qualifier}{longest}, and so not fit");
    } else if left.is_lower_bound {
        tracing::warn!("some cases look far longer than any that has finished, and may not fit");
    }
    let size = jobs * u64::from(config.nodes_per_job);
    let more = more_arguments(given, &options, time);
    say!("\nfarm submit {size} -auto --time={}{more}", TimeLimit::Limited(time));
    Ok(())
}

/// The `given` arguments, each after a space. A `--time-min` in `options` is lowered to fit `time`.
fn more_arguments(given: Options, options: &Options, time: Duration) -> String {
    let least = options.value("time-min").and_then(|text| text.parse::<TimeLimit>().ok());
    let mut args = given.to_args();
    let mut lowered = String::new();
    if least.is_some_and(|least| least.as_duration() > time) {
        args = given.without(&["time-min"]).to_args();
        lowered = format!(" --time-min={}", TimeLimit::Limited(time));
    }
    String::from_iter(args.iter().map(|arg| format!(" {}", quote_on_one_line(arg)))) + &lowered
}

/// The last submit's sbatch arguments, which the next needs too, to run the cases as the pilot did.
fn options_of_last_submit(farm: &Farm) -> Result<Options> {
    let submission = Round::latest(farm)?.and_then(|round| round.plan.submission);
    let args = submission.map(|submission| submission.args.sbatch_args).unwrap_or_default();
    Ok(Options::from_args(&args)?.without(&["time", "hold", "begin", "dependency"]))
}

fn from_history(farm: &Farm, config: &Config, args: &Args) -> Result<CasesLeft> {
    let table = workload::present_cases(farm, config, Round::latest(farm)?.as_ref())?.0.frozen;
    let ledger = Ledger::read(farm, table, |_, _| false)?;
    let counts = ledger.counts();
    let Some(cases) = args.cases.or(Some(counts.total - counts.succeeded).filter(|left| *left > 0))
    else {
        bail!(Problem::new(
            "nothing is left to do: every case has succeeded",
            "to plan another farm like it, give --cases"
        ));
    };
    if let Some(mean) = args.runtime {
        return Ok(CasesLeft::even(cases, mean));
    }
    let Some((left, seen)) = CasesLeft::in_ledger(&ledger, args.cases)? else {
        bail!(Problem::new(
            "no case has succeeded yet, so their runtime is unknown",
            "run a pilot with `farm submit 1 --sample 20`, or give a guess such as --runtime 95s",
        ));
    };
    let takes = if left.is_lower_bound { "takes at least" } else { "may take" };
    say!("From    {}; the longest left {takes} {}", count(seen, "runtime"), Rounded(left.longest));
    if counts.failed > 0 {
        let failed = count(counts.failed, "failed case");
        tracing::warn!(
            "that leaves out {failed}; if time ran out for them, the estimate is too low"
        );
    }
    Ok(left)
}
