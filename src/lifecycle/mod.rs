//! What happens to a round, from the command that starts it to the job that follows it up.

pub mod activity;
pub mod ahead;
pub mod cancel;
pub mod checks;
mod closure;
pub mod final_script;
pub mod follow_up;
pub mod job;
mod jobs;
mod lead;
pub mod local;
mod login_node;
mod order;
pub mod prepare;
#[cfg(feature = "mpi")]
pub mod rank;
mod recipe;
mod setup;
mod sizing;
pub mod standing;
mod station;
pub mod submit;
pub mod supply;
mod tasks;
mod verdict;
