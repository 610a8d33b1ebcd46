//! `farm events`

use std::io::{BufWriter, Write, stdout};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::inspect::events::Events;
use crate::inspect::polling::Polling;
use crate::problem::Problem;
use crate::slurm;
use crate::state::Farm;

/// The longest time between two looks at the journals.
const INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing until no job is left
    #[arg(short, long)]
    follow: bool,
    /// Leave out the event that had this cursor, and all before it
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
}

pub fn run(farm: &Farm, args: &Args) -> Result<()> {
    let mut events = Events::after(farm, args.after.as_deref())?;
    let (mut polling, mut was_unknown) = (Polling::of(farm), false);
    let mut activity = events.ask_what_is_alive()?;
    if args.follow && activity.is_untouched() {
        bail!(Problem::nothing_submitted());
    }
    loop {
        print_new(&mut events)?;
        if !args.follow || activity.is_over() {
            return Ok(());
        }
        if !was_unknown && let Some(cause) = &activity.unknown {
            slurm::require_sbatch()?;
            tracing::warn!("the state of the jobs is unknown, so the wait goes on: {cause}");
        }
        was_unknown = activity.unknown.is_some();
        polling.pause_with(&activity, INTERVAL, || print_new(&mut events))?;
        activity = events.ask_what_is_alive()?;
    }
}

fn print_new(events: &mut Events) -> Result<()> {
    let (mut out, mut line) = (BufWriter::with_capacity(1 << 16, stdout().lock()), Vec::new());
    events.read(&mut |event| {
        line.clear();
        serde_json::to_writer(&mut line, &event)?;
        line.push(b'\n');
        Ok(out.write_all(&line)?)
    })?;
    Ok(out.flush()?)
}
