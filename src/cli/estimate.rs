//! `farm estimate`

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::config::{Config, JobScript, parse_duration};
use crate::inspect::estimate::{CasesLeft, Estimate};
use crate::inspect::holdings::Holdings;
use crate::inspect::suggestions;
use crate::problem::Problem;
use crate::request::Capacity;
use crate::shell::quote_on_one_line;
use crate::slurm::{Options, TimeLimit};
use crate::state::{Farm, Ledger, Round, Size};
use crate::submit::{fit, sizing};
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
    let mut config = load_config(&dir, None)?;
    let given = farm.as_ref().map_or(Ok(Options::default()), options_of_last_submit)?;
    if config.workload.is_workflow() && args.cases.is_none() {
        bail!(Problem::new(
            "a workflow or a model runs in one job, whose size depends on its shape",
            "give N as the CPUs that its tasks can use at once"
        ));
    }
    let (mut left, holdings) = match (args.cases, args.runtime) {
        (Some(cases), Some(mean)) => {
            // A guess needs no farm, and no table that can be read yet.
            let farm = farm.ok().filter(|_| !config.workload.is_workflow());
            let read = farm.and_then(|farm| read_cases(&farm, &mut config).ok());
            (CasesLeft::even(cases, mean), read.and_then(|(_, holdings)| holdings))
        }
        _ => from_history(&farm?, &mut config, args)?,
    };
    let time = if let Some(TimeLimit::Limited(time)) = args.time { Some(time) } else { None };
    let options = JobScript::read(&dir.join("job_script.sh"))
        .map_or(Options::default(), |script| script.options);
    let options = options.overridden_by(given.clone());
    let number = |name| options.number(name).unwrap_or(1);
    let cpus_of_job = number("cpus-per-task").saturating_mul(number("ntasks"));
    let (mut slots, mut cpus_per_case) = match config.cpus_per_case {
        _ if config.whole_node => {
            let slots = sizing::expected_slots(Size::OnePerCase, &config, &options)?;
            (slots, f64::from(config.request().cpus))
        }
        Some(each) => ((cpus_of_job / each).max(1).into(), f64::from(each)),
        None => (1, f64::from(cpus_of_job)),
    };
    let (cases, mut to_fit) = (left.cases, Vec::new());
    if let Some(holdings) = holdings.as_ref().filter(|_| config.has_room_requests()) {
        let node =
            Capacity { room: sizing::expected_room(&config, &options)?, time: Duration::MAX };
        if !config.whole_node {
            to_fit = fit::arguments(holdings.largest, node, &config, &options);
        }
        let at_once =
            holdings.at_once(node.join(holdings.largest).room) * f64::from(config.nodes_per_job);
        (slots, cpus_per_case) = (at_once as u64, holdings.cpus());
        // Slots are whole, so the part of a case that they leave out comes off the work.
        left.cases = (cases as f64 * slots as f64 / at_once).ceil() as u64;
    }
    // No job may be shorter than a case's promise.
    let promise = holdings.map(|it| it.largest.time + config.reserve()).unwrap_or_default();
    config.min_time =
        config.min_time.max(Some(Duration::from_secs(promise.as_secs().next_multiple_of(60))));
    let Estimate { jobs, successors, time, rounds, duration } =
        Estimate::of(&left, slots, time, &config)?;

    let core_hours = cases as f64 * left.mean.as_secs_f64() * cpus_per_case / 3600.0;
    let qualifier = left.qualifier();
    say!(
        "Work    {} of {qualifier}{} on average: {qualifier}{core_hours:.*} core-hours",
        count(cases, "case"),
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
    let must_fit = config.checkpoints.is_none();
    if must_fit && left.longest >= time {
        let longest = Rounded(left.longest);
        tracing::warn!("the longest cases may take {qualifier}{longest}, and so not fit");
    } else if must_fit && left.is_lower_bound {
        tracing::warn!("some cases look far longer than any that has finished, and may not fit");
    }
    let size = jobs * u64::from(config.nodes_per_job);
    let more = more_arguments(given.overridden_by(Options::from_args(&to_fit)?), &options, time);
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

/// Returns the cases that are left, with what they hold if any has a request.
fn from_history(
    farm: &Farm,
    config: &mut Config,
    args: &Args,
) -> Result<(CasesLeft, Option<Holdings>)> {
    let (ledger, holdings) = read_cases(farm, config)?;
    if !config.workload.is_workflow() {
        for sentence in suggestions::requests(&ledger, config)? {
            say!("Used    {sentence}");
        }
    }
    let promised = holdings.as_ref().and_then(|it| Some((it.promised?, it.largest.time)));
    Ok((cases_left(&ledger, promised, args)?, holdings))
}

fn read_cases(farm: &Farm, config: &mut Config) -> Result<(Ledger, Option<Holdings>)> {
    let cases = workload::present_cases(farm, config, Round::latest(farm)?.as_ref())?.0;
    config.largest_asked = cases.listing.largest_asked();
    let ledger = Ledger::read(farm, cases.frozen, |_, _| false)?;
    let holdings = ledger.may_have_requests(config).then(|| Holdings::of(&ledger, config));
    Ok((ledger, holdings.transpose()?))
}

/// `promised` is the mean and the longest of the cases' own times, if each has one.
fn cases_left(
    ledger: &Ledger,
    promised: Option<(Duration, Duration)>,
    args: &Args,
) -> Result<CasesLeft> {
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
    let Some((left, seen)) = CasesLeft::in_ledger(ledger, args.cases)? else {
        if let Some((mean, longest)) = promised {
            say!("From    the times that the cases ask for; the longest is {}", Rounded(longest));
            return Ok(CasesLeft { longest, ..CasesLeft::even(cases, mean) });
        }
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
