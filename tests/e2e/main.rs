//! End-to-end tests: the built binaries, on real Slurm clusters that the tests start themselves.

mod at_time_limit;
mod bad_input;
mod cancel;
mod cases;
mod clean;
mod crashes;
mod example;
mod follow_up;
mod init;
mod local_run;
mod meta_commands;
mod meta_farms;
mod meta_jobs;
#[cfg(feature = "mpi")]
mod mpi;
mod resources;
mod slurm_faults;
mod status;
mod submit;
mod support;
mod table_edits;
mod test_cluster;
mod trillium;
mod whole_node;
mod workflow;
