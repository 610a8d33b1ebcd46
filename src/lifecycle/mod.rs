//! What happens to a round, from the command that starts it to the job that follows it up.

pub mod activity;
pub mod ahead;
pub mod cancel;
mod case_environment;
pub mod checks;
mod closure;
pub mod deadline;
pub mod doctor;
pub mod estimate;
pub mod final_script;
pub mod follow_up;
pub mod job;
mod jobs;
pub mod launch;
mod launcher;
mod lead;
pub mod local;
mod login_node;
mod nodes;
mod order;
pub mod prepare;
pub mod pruning;
#[cfg(feature = "mpi")]
pub mod rank;
pub mod recipe;
mod setup;
pub mod sizing;
pub mod standing;
mod station;
pub mod steer;
pub mod submit;
pub mod supervisor;
pub mod supply;
mod tasks;
mod verdict;
pub mod watch;
