//! PMC's command line and variables.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;

/// Runs a DAG of tasks over MPI, in place of pegasus-mpi-cluster
#[derive(clap::Parser)]
#[command(
    name = "farm-mpi",
    version,
    arg_required_else_help = true,
    args_override_self = true,
    after_help = "Example:\n  mpiexec -n 4 farm-mpi --tries 2 workflow.dag"
)]
pub struct PmcArgs {
    /// The workflow
    #[arg(value_name = "DAGFILE")]
    pub dag: PathBuf,
    /// Log more; repeatable
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Log less; repeatable
    #[arg(short, long, action = ArgAction::Count)]
    pub quiet: u8,
    /// Where the tasks' stdout goes [default: rank 0's]
    #[arg(short = 'o', long, value_name = "PATH")]
    pub stdout: Option<PathBuf>,
    /// Where the tasks' stderr goes [default: rank 0's]
    #[arg(short = 'e', long, value_name = "PATH")]
    pub stderr: Option<PathBuf>,
    /// Ignore the rescue file, and write a new one
    #[arg(short, long)]
    pub skip_rescue: bool,
    /// The record of finished tasks [default: DAGFILE.rescue]
    #[arg(short, long, value_name = "PATH")]
    pub rescue: Option<PathBuf>,
    /// Start nothing new after M tasks have failed for good; 0 is no limit
    #[arg(short, long, value_name = "M", default_value_t = 0)]
    pub max_failures: u32,
    /// Attempts for each task that does not give its own
    #[arg(short, long, value_name = "T", default_value = "1")]
    pub tries: NonZeroU32,
    /// Do not lock the DAG file against a second run
    #[arg(short, long)]
    pub nolock: bool,
    /// A program to run once on each host, before any task
    #[arg(long, value_name = "PATH", env = "PMC_HOST_SCRIPT")]
    pub host_script: Option<String>,
    /// The megabytes on each host [default: detected]
    #[arg(long, value_name = "MB", env = "PMC_HOST_MEMORY", value_parser = amount)]
    pub host_memory: Option<u32>,
    /// The CPUs on each host [default: detected]
    #[arg(long, value_name = "N", env = "PMC_HOST_CPUS", value_parser = amount)]
    pub host_cpus: Option<u32>,
    /// Make allocation beyond a task's -m fail
    #[arg(long)]
    pub strict_limits: bool,
    /// Stop after this many minutes; 0 is no limit
    #[arg(long, value_name = "MINUTES", env = "PMC_MAX_WALL_TIME", value_parser = minutes)]
    pub max_wall_time: Option<Duration>,
    /// Write TASK.out.000 and TASK.err.000 beside the DAG, for each try
    #[arg(long)]
    pub per_task_stdio: bool,
    /// Append to jobstate.log beside the DAG
    #[arg(long)]
    pub jobstate_log: bool,
    /// Write DAGFILE.dagman.out; implies --per-task-stdio
    #[arg(long)]
    pub monitord_hack: bool,
    /// Write no DAGFILE.resource
    #[arg(long)]
    pub no_resource_log: bool,
    /// Wait for messages without sleeping, which keeps every core busy
    #[arg(long)]
    pub no_sleep_on_recv: bool,
    /// The most forwarding targets to hold open [default: from the limit on open files]
    #[arg(long, value_name = "N")]
    pub maxfds: Option<usize>,
    /// Keep the launcher's CPU and memory binding
    #[arg(long)]
    pub keep_affinity: bool,
    /// Bind each task with -c above 1 to CPUs of its own
    #[arg(long)]
    pub set_affinity: bool,
}

/// Reads empty text as zero, which means "not given". Job scripts export variables left empty.
fn or_zero(text: &str) -> &str {
    Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or("0")
}

fn amount(text: &str) -> Result<u32, &'static str> {
    or_zero(text).parse().map_err(|_| "give a whole number, without a unit")
}

fn minutes(text: &str) -> Result<Duration, &'static str> {
    let seconds = or_zero(text).parse::<f64>().ok().map(|minutes| minutes * 60.0);
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("give a number of minutes, such as 90 or 0.5")
}
