//! `farm events`

use std::io::{self, BufWriter, ErrorKind, Write, stdout};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Result, bail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::inspect::events::Events;
use crate::inspect::polling::Polling;
use crate::problem::Problem;
use crate::queue::Activity;
use crate::rounds::Snapshot;
use crate::slurm;
use crate::state::Farm;

/// The longest time between two looks at the journals.
const INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing until no job is left and the farm is not open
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
        if !args.follow {
            return Ok(());
        }
        if activity.is_over() {
            if !follow_idle_farm(activity, &mut events)? {
                return Ok(());
            }
            (polling, activity) = (Polling::of(farm), events.ask_what_is_alive()?);
            continue;
        }
        if !was_unknown && let Some(cause) = &activity.unknown {
            slurm::require_sbatch()?;
            tracing::warn!("the state of the jobs is unknown, so the wait goes on: {cause}");
        }
        was_unknown = activity.unknown.is_some();
        polling.pause_with(&activity, INTERVAL, || look_again(&mut events))?;
        activity = events.ask_what_is_alive()?;
    }
}

/// Goes on printing while the farm is open and has no job, which takes no call to Slurm. Returns
/// whether it may have jobs again.
fn follow_idle_farm(activity: Activity, events: &mut Events) -> Result<bool> {
    let Some(round) = activity.latest.clone() else { return Ok(false) };
    let has_next_round = || Ok(round.farm.round_numbers()?.pop() != Some(round.number));
    // Since Slurm answered, a driver may have started a round with a push, and closed the farm.
    if !round.is_open()? || !Snapshot::given(&round.farm, activity)?.is_open {
        return has_next_round();
    }
    while round.is_open()? && !has_next_round()? {
        std::thread::sleep(INTERVAL);
        look_again(events)?;
    }
    Ok(true)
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

/// Prints what has come during a pause.
fn look_again(events: &mut Events) -> Result<()> {
    require_reader()?;
    print_new(events)
}

/// Fails as a write would if stdout is a pipe that nobody reads. An open farm may give no further
/// event, and this command would then outlive its driver for ever.
fn require_reader() -> Result<()> {
    let out = stdout();
    let mut pipe = [PollFd::new(out.as_fd(), PollFlags::empty())];
    _ = poll(&mut pipe, PollTimeout::ZERO);
    match pipe[0].revents().is_some_and(|events| events.contains(PollFlags::POLLERR)) {
        true => Err(io::Error::from(ErrorKind::BrokenPipe).into()),
        false => Ok(()),
    }
}
