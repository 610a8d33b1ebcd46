//! `farm status`

mod json;
mod rows;

use anyhow::Result;
use indicatif::HumanCount;

use super::messages::printable;
use crate::farm::Farm;
use crate::farm::failures::{self, Group};
use crate::farm::ledger::Counts;
use crate::farm::round::{Mark, Role};
use crate::farm::usage::Usage;
use crate::lifecycle::standing::Standing;
use crate::time::Rounded;
use crate::words::count;

const MOST_GROUPS: usize = 10;
const STDERR_LINES: usize = 8;
const COMMAND_WIDTH: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Show the failures, grouped by cause
    #[arg(short, long)]
    failed: bool,
    /// Add a row for each case
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print only the seconds that each successful case took, a line each
    #[arg(long, conflicts_with_all = ["failed", "all", "json"])]
    times: bool,
}

pub fn run(farm: &Farm, args: &Args) -> Result<()> {
    let standing = Standing::of(farm)?;
    warn_of_damage(&standing);
    if args.json {
        return json::print(&standing, args);
    }
    if args.times {
        return rows::print_times(&standing);
    }
    if args.all {
        rows::print(&standing)?;
    }
    if args.failed {
        return print_with_failures(&standing);
    }
    print_summary(&standing)?;
    match standing.counts.failed {
        0 => print_next(&standing),
        _ => {
            say!("\nNext: farm status -f");
            Ok(())
        }
    }
}

pub fn print_with_failures(standing: &Standing) -> Result<()> {
    print_summary(standing)?;
    let groups = failures::group(&standing.ledger)?;
    if groups.is_empty() && standing.blocked.is_empty() {
        return print_next(standing);
    }
    let table = standing.ledger.table()?;
    for group in groups.iter().take(MOST_GROUPS) {
        print_group(standing, group)?;
    }
    if let Some(rest @ [_, ..]) = groups.get(MOST_GROUPS..) {
        let cases: Vec<_> = rest.iter().flat_map(|group| group.cases.iter().copied()).collect();
        let (many, causes) = (count(cases.len(), table.noun()), count(rest.len(), "other cause"));
        say!("\n{many} failed of {causes}: {}", table.list(&cases));
    }
    if !standing.blocked.is_empty() {
        let ids: Vec<_> = standing.blocked.iter().map(|task| table.get(*task).id).collect();
        say!("\n{} blocked, and not yet run: {}", count(ids.len(), "task"), table.list(&ids));
    }
    print_next(standing)
}

fn warn_of_damage(standing: &Standing) {
    let damaged: Vec<_> = standing.ledger.workers().filter(|worker| worker.is_damaged()).collect();
    if let Some(first) = damaged.first() {
        tracing::warn!(
            "damaged records were skipped in {}, such as {}; a case whose result was there runs again",
            count(damaged.len(), "journal"),
            standing.farm.files_of(first.round).journal(first.name).display()
        );
    }
}

fn print_summary(standing: &Standing) -> Result<()> {
    let Counts { total, succeeded, failed, running, pending } = standing.counts;
    let blocked = match standing.blocked.len() {
        0 => String::new(),
        tasks => format!(" ({} blocked)", HumanCount(tasks as u64)),
    };
    let percent = 100 * succeeded / total.max(1);
    let [total, succeeded, failed, running, pending] =
        [total, succeeded, failed, running, pending].map(HumanCount);
    let label = if standing.is_workflow()? { "Tasks" } else { "Cases" };
    say!(
        "{label}   {succeeded} of {total} succeeded ({percent}%), {failed} failed, {running} running, {pending} pending{blocked}"
    );
    let Some(round) = standing.round() else {
        match standing.activity.is_over() {
            true => say!("Round   none yet"),
            false => say!("Round   none yet; META-Farm's: {}", describe_activity(standing)),
        }
        return Ok(());
    };
    say!("Round   {}, {}", round.number, describe_activity(standing));
    if let Some(rate) = standing.rate() {
        let left = standing.time_left().map(|left| format!(", about {} left", Rounded(left)));
        say!("Rate    {}{}", describe_rate(rate), left.unwrap_or_default());
    }
    if let Some(usage) = describe_usage(&Usage::of(standing.ledger.workers())) {
        say!("Cores   {usage}");
    }
    let final_is_live = standing.activity.live_jobs().any(|job| job.role == Role::Final);
    match round.files.marked(Mark::FinalExit).as_deref() {
        Some("0") => say!("Final   final.sh succeeded"),
        Some(code) => say!("Final   final.sh failed with exit code {code}"),
        None if standing.farm.final_script().is_none() || final_is_live => {}
        None if !standing.counts.all_succeeded() => {
            say!("Final   final.sh waits for every case to succeed")
        }
        None if standing.activity.is_over() => say!("Final   final.sh has not run to its end"),
        None => {}
    }
    if standing.activity.is_over() && standing.waiting() > 0 {
        for reason in standing.reasons_for_stopping() {
            say!("Why     {reason}");
        }
    }
    for setback in &standing.stuck_cases {
        say!("Stuck   {setback}");
    }
    if let Some(verdict) = round.files.marked(Mark::Verdict) {
        let not_yet_said = |text: String, stuck| text.replace(&format!("; {stuck}"), "");
        let verdict = standing.stuck_cases.iter().fold(verdict, not_yet_said);
        say!("Auto    {}", verdict.replace('\n', "\n        "));
    }
    if standing.table_was_edited() {
        say!(
            "Edited  {} was saved after this round began; that counts from the next one you start",
            round.plan.config.listing_path().display()
        );
    }
    Ok(())
}

fn describe_activity(standing: &Standing) -> String {
    let activity = &standing.activity;
    if let Some(cause) = &activity.unknown {
        return format!("state of its jobs unknown: {cause}");
    }
    if let Some(owner) = &activity.owner {
        return format!("in the hands of process {} on {}", owner.pid, owner.host);
    }
    let jobs = |role, pending| {
        activity
            .live_jobs()
            .filter(|job| job.role == role && job.job.is_pending() == pending)
            .count()
    };
    let mut parts = Vec::new();
    for (state, pending) in [("running", false), ("queued", true)] {
        let cases = jobs(Role::Cases, pending);
        parts.extend((cases > 0).then(|| format!("{} {state}", count(cases, "job"))));
        parts.extend((jobs(Role::FollowUp, pending) > 0).then(|| format!("follow-up job {state}")));
        parts.extend((jobs(Role::Final, pending) > 0).then(|| format!("final.sh {state}")));
    }
    if parts.is_empty() { "ended".into() } else { parts.join(", ") }
}

fn describe_usage(usage: &Usage) -> Option<String> {
    let held = Some(usage.held()).filter(|held| *held > 0.0)?;
    // Three digits of the whole.
    let digits = (2.0 - held.log10().floor()).clamp(0.0, 6.0) as usize;
    let parts =
        usage.parts().into_iter().filter(|(name, hours)| *name != "running" || *hours > 0.0);
    let parts = Vec::from_iter(parts.map(|(name, hours)| format!("{hours:.digits$} {name}")));
    Some(format!("core-hours: {}", parts.join(", ")))
}

fn describe_rate(per_second: f64) -> String {
    match per_second {
        100.0.. => format!("{} cases/s", HumanCount(per_second as u64)),
        1.0.. => format!("{per_second:.1} cases/s"),
        _ if per_second * 60.0 >= 1.0 => format!("{:.1} cases/min", per_second * 60.0),
        _ => format!("{:.1} cases/h", per_second * 3600.0),
    }
}

fn print_group(standing: &Standing, Group { failure, cases, stderr }: &Group) -> Result<()> {
    let table = standing.ledger.table()?;
    say!("\n{} failed with {failure}: {}", count(cases.len(), table.noun()), table.list(cases));
    let command = table.index_of(cases[0]).map_or("", |index| table.get(index).command);
    let shown: String = command.chars().take(COMMAND_WIDTH).collect();
    say!(
        "  {}: {}{}",
        table.describe(&cases[..1]),
        printable(&shown),
        if shown == command { "" } else { "..." }
    );
    // A progress bar redraws its line after a carriage return.
    let lines: Vec<_> = stderr.lines().filter_map(|line| line.rsplit('\r').next()).collect();
    for line in &lines[lines.len().saturating_sub(STDERR_LINES)..] {
        say!("  | {}", printable(line));
    }
    if lines.is_empty() {
        say!("  (nothing on stderr; `farm log {}` shows its stdout)", table.list(&cases[..1]));
    }
    Ok(())
}

fn print_next(standing: &Standing) -> Result<()> {
    let needs_mending = standing.counts.failed > 0 || !standing.stuck_cases.is_empty();
    match standing.next_command() {
        Some(command) if needs_mending && standing.activity.is_over() => {
            say!("\nNext, once the cause is mended: {command}");
        }
        Some(command) => say!("\nNext: {command}"),
        None => say!("\nAll done."),
    }
    Ok(())
}
