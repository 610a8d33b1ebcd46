//! The command line of `farm-mpi`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use super::messages::{self, Audience};
use crate::lifecycle::rank;

/// farm's MPI executor; `farm submit` starts it inside whole-node jobs
#[derive(Parser)]
#[command(name = "farm-mpi", version, arg_required_else_help = true)]
struct Cli {
    /// The file in which `farm work` describes the job
    #[arg(long, value_name = "FILE")]
    farm_rank: PathBuf,
}

/// The `farm-mpi` program.
pub fn mpi_main() -> ExitCode {
    let cli = Cli::parse();
    messages::start(Audience::JobOutput);
    messages::conclude(rank::run(&cli.farm_rank))
}
