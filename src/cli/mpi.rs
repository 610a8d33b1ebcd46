//! The command line of `farm-mpi`: a rank of a farm's job, or else pegasus-mpi-cluster's.

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use tracing::level_filters::LevelFilter;

use super::messages::{self, Audience};
use crate::compat::pmc::{self, PmcArgs};
use crate::job::launch::RANK_FLAG;
use crate::job::rank;
use crate::problem;

/// The `farm-mpi` program.
pub fn mpi_main() -> ExitCode {
    if let Some(code) = crate::worker::srun::stand_in() {
        return code;
    }
    match &Vec::from_iter(std::env::args_os())[..] {
        [_, flag, job_info] if flag == RANK_FLAG => {
            messages::start(Audience::JobOutput, LevelFilter::INFO);
            messages::conclude(rank::run(Path::new(job_info)))
        }
        _ => run_as_pmc(&PmcArgs::parse()),
    }
}

fn run_as_pmc(args: &PmcArgs) -> ExitCode {
    use LevelFilter as Level;
    // At PMC's lowest level, only a fatal error is shown.
    let levels = [Level::OFF, Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
    let level = (3 + usize::from(args.verbose)).saturating_sub(args.quiet.into());
    messages::start(Audience::Pegasus, levels[level.min(levels.len() - 1)]);

    let fatal = |error: anyhow::Error| {
        eprintln!("[fatal] {}", problem::explain(&error));
        false
    };
    let succeeded = pmc::run(args, fatal).unwrap_or_else(fatal);
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
