//! The command line: it parses arguments, calls the layers below, and prints what they return.
//!
//! Each command is a variant of [`Command`], an arm of [`dispatch`], and usually a file here with
//! its `Args` and a `run`. `changed` and `selection` hold flags that several commands share,
//! `messages` prints on stderr, `meta` answers to META-Farm's names, and `mpi` is the entry point
//! of `farm-mpi`. Doc comments on arguments and commands are the text of `--help`.

/// Like `println!`, but a closed pipe is an error to return instead of a panic.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($format)*)?
    }};
}

mod build_mpi;
mod changed;
mod clean;
mod doctor;
mod estimate;
mod events;
mod extract;
mod init;
mod kill;
mod link;
mod list;
mod log;
mod manuals;
mod messages;
mod meta;
#[cfg(feature = "mpi")]
mod mpi;
mod plan;
mod push;
mod queue;
mod repair;
mod report;
mod results;
mod run;
mod selection;
mod simulate;
mod status;
mod steer;
mod submit;
mod sweep;
mod wait;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use self::messages::Audience;
#[cfg(feature = "mpi")]
pub use self::mpi::mpi_main;
use crate::case::RoundNumber;
use crate::job::this_job::ThisJob;
use crate::job::{call, launch, remote_savers, supervisor, work};
use crate::rounds::{ahead, end_job, final_script, follow_up};
use crate::state::spares::restore_from_spares;
use crate::state::{Farm, Round};

/// The exit code of `farm begin` that tells the generated script to leave.
const NOTHING_TO_DO: u8 = 3;

/// Runs many independent cases on a Slurm cluster
#[derive(Parser)]
#[command(
    name = "farm",
    version,
    after_help = "\
Example:
  farm init               # then put your commands in table.dat, one a line
  farm submit 32 -auto    # 32 jobs share them, round after round
  farm status -f          # progress, and why cases failed"
)]
struct Cli {
    /// Work in this directory instead of the current one
    #[arg(
        short = 'C',
        global = true,
        value_name = "DIR",
        default_value = ".",
        hide_default_value = true
    )]
    dir: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write farm.toml, job_script.sh and an example table.dat
    #[command(after_help = "Example:\n  farm init sweep --cluster trillium --account def-lab")]
    Init(init::Args),
    /// Write table.dat from a command and the values of its variables
    #[command(after_help = "\
Examples:
  farm sweep '../solve {size} {mode}' size=1..100 mode=fast,exact
  farm sweep '../align {file} > {file/.}.sam' file='reads/*.fq' --append
  farm sweep '../solve {size} {rate}' --csv plan.csv")]
    Sweep(sweep::Args),
    /// Show how a model's task would be solved, and why
    #[command(
        after_help = "Examples:\n  farm plan main --all\n  farm plan main --dot | dot -Tsvg > plan.svg"
    )]
    Plan(plan::Args),
    /// Check what would otherwise fail after hours in the queue
    #[command(after_help = "Example:\n  farm doctor && farm submit 32 -auto")]
    Doctor(doctor::Args),
    /// Recommend a number of jobs and a time limit
    #[command(after_help = "\
Examples:
  farm submit 1 --sample 20 && farm wait && farm estimate
  farm estimate --cases 1000 --runtime 95s --time 3:00:00")]
    Estimate(estimate::Args),
    /// Run what is left on this machine, without Slurm
    #[command(after_help = "Example:\n  farm run -j 4")]
    Run(run::Args),
    /// Submit jobs for every case that has not succeeded
    #[command(after_help = "\
Examples:
  farm submit 32 -auto          # 32 jobs at a time, until the table is done
  farm submit -1                # a job for each case
  farm submit 8 --time=3:00:00  # other arguments go to sbatch")]
    Submit(submit::Args),
    /// Submit again, with the sbatch arguments of the last round
    #[command(after_help = "Example:\n  farm resubmit 4 -auto --mem=8G")]
    Resubmit(submit::Args),
    /// Show progress, and what to do next
    #[command(after_help = "Examples:\n  farm status -f\n  farm status --all --json")]
    Status(status::Args),
    /// Print a table with each case's variables, and what it found
    #[command(after_help = "\
A case's result is its last line of output: a JSON object, name=value words, or a number.

Examples:
  farm results > results.csv
  farm results --file metrics.json --json")]
    Results(results::Args),
    /// Show a case's command, attempts and output, or the output of many cases
    #[command(after_help = "\
Examples:
  farm log 17
  farm log 17 --stdout > result.txt
  farm log 10-20
  farm log --all --prefix | grep -i warning")]
    Log(log::Args),
    /// Unpack the folders of packed cases as RUN<id>/
    #[command(after_help = "Example:\n  farm extract 3,7,10-20 && ls RUN7")]
    Extract(extract::Args),
    /// Print a line of JSON for each case that ends
    #[command(after_help = "\
Examples:
  farm events --follow | ./driver
  farm events --after \"$cursor\"    # go on after the line that had this cursor")]
    Events(events::Args),
    /// Write one HTML page on what the farm did and what it cost
    #[command(after_help = "Example:\n  farm report -o report.html")]
    Report(report::Args),
    /// List this farm's jobs as Slurm sees them
    #[command(after_help = "Example:\n  farm queue --json")]
    Queue(queue::Args),
    /// List all of your farms, a line each
    #[command(after_help = "Examples:\n  farm list\n  farm list --json")]
    List(list::Args),
    /// Wait until no job is left; exit 0 only if everything succeeded
    #[command(after_help = "Example:\n  farm submit 8 -auto && farm wait && ./plot")]
    Wait,
    /// Give the live round more jobs
    #[command(after_help = "Example:\n  farm add 16")]
    Add(steer::Args),
    /// Add cases to the farm, even while it runs, and print their ids
    #[command(after_help = "\
Examples:
  farm push '../solve 0.35' '../solve 0.36'
  ./propose | farm push - --key generation-7
  farm push                 # the lines that you have added to table.dat")]
    Push(push::Args),
    /// Tell a farm that was started with --open that no more cases will come
    #[command(after_help = "Example:\n  farm close && farm wait")]
    Close,
    /// Let the running cases end, and start no more
    #[command(after_help = "Example:\n  farm drain && farm wait")]
    Drain,
    /// Cancel all of the farm's jobs; finished cases stay finished
    #[command(after_help = "\
Examples:
  farm kill && farm resubmit 64 -auto
  farm kill --only 3,7,10-20    # withdraw these cases, and let the others run")]
    Kill(kill::Args),
    /// Cancel the pending jobs, but not the follow-up job
    #[command(after_help = "Example:\n  farm prune")]
    Prune,
    /// Rebuild a lost file of .farm/ that has no spare copy
    #[command(after_help = "Example:\n  farm repair && farm status")]
    Repair,
    /// Delete the farm's records, so that it starts over
    #[command(after_help = "Example:\n  farm clean --results --yes")]
    Clean(clean::Args),
    /// Run cases; this belongs in job_script.sh
    #[command(after_help = "\
Example, as job_script.sh:
  #!/bin/bash
  #SBATCH --time=3:00:00
  module load python
  farm work")]
    Work,
    /// Link META-Farm's command names, and pegasus-mpi-cluster, into a folder
    #[command(after_help = "Example:\n  farm link ~/bin")]
    Link(link::Args),
    /// Build farm-mpi against the loaded MPI, and put it beside farm
    #[command(after_help = "Example:\n  module load openmpi clang rust && farm build-mpi")]
    BuildMpi,
    /// List the jobs of a farm that has been submitted (list.run)
    #[command(hide = true)]
    MetaList(queue::Args),
    /// Print a script that completes farm's commands in a shell
    #[command(after_help = "Example:\n  source <(farm completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(after_help = "Example:\n  farm man ~/.local/share/man/man1")]
    Man {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Compare the cutoffs on a virtual clock
    #[command(after_help = "\
Examples:
  farm simulate                                     # on the standard workloads
  farm simulate mine.txt --slots 192 --time 3:00:00")]
    Simulate(simulate::Args),
    /// Count the jobs and the cases; exit 1 while any job is live (query.run)
    #[command(hide = true)]
    MetaQuery,
    /// Print `ID STATUS` for each case that has ended (Status.run)
    #[command(hide = true)]
    MetaStatus {
        /// Put the failed ones last
        #[arg(short)]
        failed_last: bool,
    },
    /// Follow up the latest round (autojob.run)
    #[command(hide = true)]
    MetaAutojob,
    /// What the follow-up job runs
    #[command(hide = true)]
    FollowUp {
        round: u32,
        /// This is the submit_host
        #[arg(long)]
        here: bool,
    },
    /// What each job of a round that was queued ahead runs first
    #[command(hide = true)]
    Begin { round: u32 },
    /// What the job of final.sh runs
    #[command(hide = true)]
    Final { round: u32 },
    /// What the job after those rounds runs
    #[command(hide = true)]
    Finish,
    /// What the job of on_end and mail_to runs
    #[command(hide = true)]
    End,
    /// What a job's batch script becomes
    #[command(hide = true)]
    Supervise {
        #[arg(required = true)]
        script: Vec<OsString>,
    },
    /// What an MPI launcher's daemon runs under
    #[command(hide = true)]
    Shield { daemon: OsString, arguments: Vec<OsString> },
    /// What brings the checkpoint signal to a node without a worker
    #[command(hide = true)]
    Save { signal: String, mark: String, node_of_worker: String },
    /// What a case of slurm_farm.Executor runs
    #[command(hide = true)]
    Call {
        python: PathBuf,
        address: String,
        /// The function's name and arguments, for whoever reads the line
        #[arg(allow_hyphen_values = true)]
        label: Vec<OsString>,
    },
    /// What keeps a slot's Python between such cases
    #[command(hide = true)]
    Keep,
    /// What the job scripts of the first release run on TERM
    #[command(hide = true)]
    Signalled,
}

/// The `farm` program.
pub fn main() -> ExitCode {
    if let Some(result) = launch::srun_for_launcher() {
        messages::start(Audience::JobOutput, LevelFilter::INFO);
        return messages::conclude(result);
    }
    if let Some(code) = crate::worker::srun::stand_in() {
        return code;
    }
    let meta::Call { words, is_meta_name, warning } =
        meta::translate(std::env::args_os().collect());
    let cli = Cli::parse_from(submit::set_sbatch_args_apart(words));
    let audience = match cli.command {
        Command::Work
        | Command::FollowUp { .. }
        | Command::Begin { .. }
        | Command::Final { .. }
        | Command::Finish
        | Command::End
        | Command::Supervise { .. }
        | Command::Shield { .. }
        | Command::Save { .. }
        | Command::Signalled => Audience::JobOutput,
        _ => Audience::Person,
    };
    messages::start(audience, LevelFilter::INFO);
    crate::draft::survive_the_limit_on_file_size();
    if let Some(warning) = warning {
        tracing::warn!("{warning}");
    }
    messages::conclude(dispatch(cli, is_meta_name))
}

fn dispatch(Cli { dir, command }: Cli, is_meta_name: bool) -> Result<ExitCode> {
    let farm = || Farm::find(&dir).inspect(restore_from_spares);
    let driven_farm = || push::find_farm(&dir).inspect(restore_from_spares);
    let exit_with = |code: i32| Ok(ExitCode::from(code as u8));
    match command {
        Command::Run(args) => return run::run(&farm()?, &args),
        Command::Wait => return wait::run(&farm()?),
        Command::Work => return work::work(),
        Command::Doctor(args) => return doctor::run(&farm()?, &args),
        Command::MetaQuery => return meta::query(&farm()?),
        Command::Final { round } => {
            return exit_with(final_script::run_in_job(&Round::open(
                &farm()?,
                RoundNumber(round),
            )?)?);
        }
        Command::Finish => return exit_with(ahead::finish(&farm()?)?),
        Command::End => return exit_with((!end_job::run(&farm()?)?).into()),
        Command::Supervise { script } => return exit_with(supervisor::supervise(&script)?),
        Command::Shield { daemon, arguments } => {
            return exit_with(launch::shield(&daemon, &arguments)?);
        }
        Command::Call { python, address, .. } => return Ok(call::run(python, address)?.into()),
        Command::Keep => call::keeper::serve(),
        Command::BuildMpi => build_mpi::run(),
        Command::Begin { round } => match ahead::begin(&farm()?, RoundNumber(round))? {
            true => Ok(()),
            false => return Ok(NOTHING_TO_DO.into()),
        },
        Command::Simulate(args) => simulate::run(&dir, &args),
        Command::Plan(args) => plan::run(&farm()?, &args),
        Command::Sweep(args) => sweep::run(&dir, &args),
        Command::Estimate(args) => estimate::run(&dir, &args),
        Command::Report(args) => report::run(&farm()?, &dir, &args),
        Command::Add(args) => steer::add(&farm()?, &args),
        Command::Drain => steer::drain(&farm()?),
        Command::Completions { shell } => manuals::completions(shell),
        Command::Man { folder } => manuals::man_pages(&dir.join(folder)),
        Command::Link(args) => link::run(&dir, &args),
        Command::Submit(args) if is_meta_name => meta::submit(&farm()?, args),
        Command::Resubmit(args) if is_meta_name => meta::resubmit(&farm()?, args),
        Command::Clean(args) if is_meta_name => meta::clean(&farm()?, &args),
        Command::MetaList(args) => meta::list(&farm()?, &args),
        Command::MetaStatus { failed_last } => meta::status(&farm()?, failed_last),
        Command::MetaAutojob => follow_up::run_unasked(&farm()?),
        Command::Init(args) => init::run(&dir, &args),
        Command::Submit(args) => submit::submit(&farm()?, &args),
        Command::Resubmit(args) => submit::resubmit(&farm()?, &args),
        Command::Status(args) => status::run(&farm()?, &args),
        Command::Results(args) => results::run(&farm()?, &args),
        Command::Log(args) => log::run(&farm()?, &args),
        Command::Extract(args) => extract::run(&farm()?, &args),
        Command::Events(args) => events::run(&driven_farm()?, &args),
        Command::Queue(args) => queue::run(&farm()?, &args),
        Command::List(args) => list::run(&dir, &args),
        Command::Push(args) => push::push(&driven_farm()?, &args),
        Command::Close => push::close(&driven_farm()?),
        Command::Kill(args) if args.only.is_some() => kill::kill(&driven_farm()?, &args),
        Command::Kill(args) => kill::kill(&farm()?, &args),
        Command::Prune => kill::prune(&farm()?),
        Command::Repair => repair::run(&farm()?),
        Command::Clean(args) => clean::run(&farm()?, &args),
        Command::FollowUp { round, here: false } => follow_up::run(&farm()?, RoundNumber(round)),
        Command::FollowUp { round, here: true } => {
            follow_up::run_here(&farm()?, RoundNumber(round))
        }
        Command::Save { signal, mark, node_of_worker } => {
            remote_savers::answer(&signal, &mark, &node_of_worker)
        }
        Command::Signalled => supervisor::record_ending(&ThisJob::find()?).map(drop),
    }?;
    Ok(ExitCode::SUCCESS)
}
