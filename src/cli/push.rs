//! `farm push` and `farm close`

use std::env;
use std::io::{BufWriter, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;
use tracing::{info, warn};

use crate::problem::{self, Problem};
use crate::rounds::push::{Identity, Pushed, Pusher};
use crate::rounds::wake::{self, Runner};
use crate::rounds::{Snapshot, close};
use crate::state::{Farm, Mark, Round};
use crate::text;
use crate::workload::table::commands_to_push;
use crate::workload::table::source::CASE_VARIABLE;

const MAX_KEY_BYTES: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// A case, as a line of table.dat, in quotes; - reads lines from stdin [default: the table's new lines]
    #[arg(value_name = "LINE")]
    lines: Vec<String>,
    /// A name for this push: another with the same name adds nothing, and prints the same ids
    #[arg(long, requires = "lines")]
    key: Option<String>,
    /// Add nothing, and exit 1 if a line has a mistake or fits none of the farm's jobs
    #[arg(long, requires = "lines", conflicts_with = "json")]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The farm that a driver means. A case that has gone to a folder outside any farm means its own.
pub fn find_farm(dir: &Path) -> Result<Farm> {
    Farm::find(dir).or_else(|error| match farm_of_this_case() {
        Some(own) if dir == Path::new(".") => Farm::find(&own),
        _ => Err(error),
    })
}

fn farm_of_this_case() -> Option<PathBuf> {
    env::var_os(CASE_VARIABLE).and(env::var_os("FARM_DIR")).map(Into::into)
}

pub fn push(farm: &Farm, args: &Args) -> Result<()> {
    if args.key.as_ref().is_some_and(|key| key.is_empty() || key.len() > MAX_KEY_BYTES) {
        let message = format!("a --key has from 1 to {MAX_KEY_BYTES} bytes");
        bail!(Problem::new(message, "give a short name, such as generation-7"));
    }
    let pusher = Pusher::of(farm)?;
    let pushed = match &args.lines[..] {
        [] => pusher.push_new_lines()?,
        lines => {
            let (text, name) = text_of(lines)?;
            let commands = commands_to_push(&text, name, &pusher.config)?;
            if args.dry_run {
                return pusher.check(&commands);
            }
            pusher.push(&commands, &identity(farm, args))?
        }
    };

    // The cases are safe from here on, so nothing below may make the push look failed.
    // Without Slurm or a job script, it takes a round to find what does not fit.
    _ = pusher.warn_of_misfits(&pushed);
    let Pushed { ids, is_new, .. } = pushed;
    let runner = match farm_of_this_case() {
        _ if ids.len() == 0 => None,
        // The case's own job has yet to leave.
        Some(own) if own == farm.dir => Some(Runner::Running),
        _ => wake::after_push(farm).inspect_err(warn_that_nothing_may_run).ok(),
    };
    let latest = Round::latest(farm).ok().flatten();
    let next = (runner == Some(Runner::Nothing)).then(|| command_to_start(latest.as_ref()));
    let mut out = BufWriter::new(stdout().lock());
    if args.json {
        let ids = Vec::from_iter(ids.iter());
        writeln!(out, "{}", json!({ "ids": ids, "new": is_new, "runner": runner, "next": next }))?;
    } else {
        ids.iter().try_for_each(|id| writeln!(out, "{id}"))?;
    }
    out.flush()?;
    if !is_new && ids.len() > 0 {
        info!("This push has been made before, so it has added nothing.");
    }
    match (runner, latest) {
        _ if ids.len() == 0 => info!("There is no new case."),
        (Some(Runner::NewRound), Some(round)) => {
            info!("No job was live, so round {} has been submitted to run this.", round.number)
        }
        // These cases may have run long ago.
        _ if !is_new => {}
        (Some(Runner::Queued), _) => info!("No job is running. One in the queue will run this."),
        (Some(Runner::NextRound), _) => info!("No job is running. The next round will run this."),
        (Some(Runner::Nothing), latest) => {
            let verdict = latest.and_then(|round| round.files.marked(Mark::Verdict));
            let why = verdict.map(|verdict| format!(" ({verdict})")).unwrap_or_default();
            info!("No job is live{why}. To run this, type `{}`.", next.unwrap_or_default());
        }
        _ => {}
    }
    Ok(())
}

pub fn close(farm: &Farm) -> Result<()> {
    let was_open = close::close(farm)?;
    let snapshot = Snapshot::of(farm)?;
    let final_exit = snapshot.round().and_then(|round| round.files.marked(Mark::FinalExit));
    match final_exit.filter(|code| code != "0") {
        _ if !was_open => say!("This farm is not open."),
        Some(code) => say!("The farm is closed. final.sh failed with exit code {code}."),
        None if snapshot.activity.is_over() => say!("The farm is closed."),
        None => say!("The farm is closed. Its cases run to their end, and then any final.sh."),
    }
    if let Some(command) = snapshot.next_command() {
        say!("Next: {command}");
    }
    Ok(())
}

/// Returns the lines as one text, and a name for it in messages.
fn text_of(lines: &[String]) -> Result<(String, &'static str)> {
    let mut text = String::new();
    for line in lines {
        text += &match line.as_str() {
            "-" => text::read_stdin(text::LARGE_FILE)?,
            line => line.replace("\r\n", "\n"),
        };
        text.extend((!text.ends_with('\n')).then_some('\n'));
    }
    Ok((text, if lines == ["-"] { "stdin" } else { "the arguments" }))
}

fn identity(farm: &Farm, args: &Args) -> Identity {
    let of_case = || {
        let (own, attempt) = (farm_of_this_case()?, env::var(CASE_VARIABLE).ok()?);
        let id = attempt.split(':').next()?;
        let case = if own == farm.dir { id.into() } else { format!("{id} of {}", own.display()) };
        Some(Identity::Case { case, attempt })
    };
    args.key.clone().map(Identity::Named).or_else(of_case).unwrap_or(Identity::None)
}

fn command_to_start(latest: Option<&Round>) -> String {
    latest.map_or("farm submit 4 -auto".into(), Round::command_to_go_on)
}

fn warn_that_nothing_may_run(error: &anyhow::Error) {
    warn!("the cases are on record, but no job may come for them: {}", problem::explain(error));
}
