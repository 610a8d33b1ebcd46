//! The command that starts the MPI executor on the nodes of a job.

use std::path::Path;
use std::process::Command;

/// Starts one unpinned rank on each node.
pub fn launcher(words: &[String], ranks: usize) -> Command {
    let mut command = Command::new(&words[0]);
    if Path::new(&words[0]).ends_with("srun") {
        command.args(["--overlap", "--cpu-bind=none", "--kill-on-bad-exit=1", "--export=ALL"]);
        command.args(["--ntasks-per-node=1", &format!("--nodes={ranks}")]);
    } else {
        // The options for this differ between MPI libraries, but all count their slots from here.
        command.env("SLURM_TASKS_PER_NODE", format!("1(x{ranks})"));
        command.env("OMPI_MCA_hwloc_base_binding_policy", "none");
    }
    command.args(&words[1..]).args(["-n", &ranks.to_string()]);
    command
}
