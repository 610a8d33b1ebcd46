//! `farm status`

mod json;
mod rows;
pub mod summary;
mod watch;

use anyhow::Result;

use super::messages::printable;
use crate::farm::failures::{self, Group};
use crate::farm::{Farm, repair};
use crate::lifecycle::standing::Standing;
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
    /// Print only a row for each case, as CSV
    #[arg(long, conflicts_with_all = ["failed", "json", "times"])]
    csv: bool,
    /// Keep showing progress, until no job is left
    #[arg(short, long, conflicts_with_all = ["all", "json", "times", "csv"])]
    watch: bool,
}

pub fn run(farm: &Farm, args: &Args) -> Result<()> {
    if args.watch {
        return watch::run(farm);
    }
    let standing = Standing::of(farm)?;
    warn_of_damage(&standing);
    repair::warn_of_lost_journals(standing.round())?;
    if args.json {
        return json::print(&standing, args);
    }
    if args.csv {
        return rows::print_csv(&standing);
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
    say!("{}", summary::lines(standing)?.join("\n"));
    Ok(())
}

fn print_group(standing: &Standing, Group { failure, cases, stderr }: &Group) -> Result<()> {
    let table = standing.ledger.table()?;
    say!("\n{} failed with {failure}: {}", count(cases.len(), table.noun()), table.list(cases));
    let command = table.index_of(cases[0]).map_or("", |index| table.command(index));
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
