//! `farm log`

use std::io::{Write, stdout};

use anyhow::{Result, bail};

use super::messages::printable;
use crate::case::{CaseId, Outcome};
use crate::farm::Farm;
use crate::farm::attempt::Attempt;
use crate::farm::ledger::State;
use crate::lifecycle::standing::Standing;
use crate::problem::Problem;
use crate::store::output::Stream;
use crate::time::Rounded;

#[derive(clap::Args)]
pub struct Args {
    /// The case's id, or the task's name
    id: String,
    /// Print only its stdout, byte for byte
    #[arg(long, conflicts_with = "stderr")]
    stdout: bool,
    /// Print only its stderr, byte for byte
    #[arg(long)]
    stderr: bool,
}

pub fn run(farm: &Farm, args: &Args) -> Result<()> {
    let ledger = Standing::of(farm)?.ledger;
    let table = ledger.table()?;
    let by_name = (0..table.len()).find(|index| table.name(*index) == Some(&args.id));
    let Some(index) = by_name.or_else(|| table.index_of(CaseId(args.id.parse().ok()?))) else {
        let message = format!("there is no {} {}", table.noun(), args.id);
        bail!(Problem::new(message, "`farm status --all` lists them"));
    };
    let case = table.describe(&[table.get(index).id]);
    let Some(attempt) =
        Attempt::all_of(&ledger, index)?.into_iter().find(|attempt| attempt.decides)
    else {
        bail!(Problem::new(format!("{case} has not run yet"), "see `farm status`"));
    };
    if attempt.worker.is_imported() {
        bail!(Problem::new(
            format!("{case} was run by META-Farm"),
            "look for its output in OUTPUT/"
        ));
    }
    if args.stdout || args.stderr {
        attempt.copy_output(
            farm,
            if args.stdout { Stream::Stdout } else { Stream::Stderr },
            &mut stdout(),
        )?;
        return Ok(stdout().flush()?);
    }
    let result = match attempt.ended.as_ref().map(|ended| (ended.outcome, Rounded(ended.runtime())))
    {
        Some((Outcome::Succeeded, took)) => format!("succeeded after {took}"),
        Some((Outcome::Failed(failure), took)) => format!("failed with {failure} after {took}"),
        Some((Outcome::Interrupted, took)) => format!("interrupted after {took}"),
        None if ledger.state(index) == State::Running => "running".into(),
        None => "interrupted when its worker died".into(),
    };
    let host = attempt.worker.opened.as_ref().map_or("an unknown host", |opened| &opened.host);
    say!("{case}: {}", printable(table.get(index).command));
    say!("started {} on {host} in round {}; {result}", attempt.start.at, attempt.worker.round);
    for stream in Stream::BOTH {
        say!("\n== {}", stream.name());
        attempt.copy_output(farm, stream, &mut stdout())?;
    }
    Ok(stdout().flush()?)
}
