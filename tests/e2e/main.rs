//! End-to-end tests: the built binaries, on real Slurm clusters that the tests start themselves.

#[cfg(feature = "mpi")]
mod at_host_script_limit;
mod at_moving_end;
mod at_time_limit;
mod bad_input;
mod busy_controller;
mod cancel;
mod cases;
mod clean;
mod copies;
mod crashes;
mod cutoff;
mod direct_execution;
mod docs;
mod events;
mod example;
mod example_workflow;
mod file_systems;
mod follow_up;
mod formats;
mod init;
mod job_ends;
mod launching;
mod local_run;
mod lost_files;
mod meta_commands;
mod meta_farms;
mod meta_jobs;
mod model_plans;
mod models;
#[cfg(feature = "mpi")]
mod mpi;
mod open_farms;
mod other_runners;
mod other_users;
mod planning;
#[cfg(feature = "mpi")]
mod pmc;
mod pushes;
mod resources;
mod rolling;
mod seeing;
mod signals;
mod slurm_faults;
mod status;
mod steering;
mod storm;
mod submit;
mod support;
mod table_edits;
mod test_cluster;
mod time_min;
mod trillium;
mod whole_node;
mod withdrawals;
mod workflow;
