//! What runs inside a job, or in a local run? This sets up the workers and starts the executor.

mod context;
pub mod deadline;
pub mod launch;
mod launcher;
mod lead;
pub mod local;
#[cfg(feature = "mpi")]
pub mod rank;
mod setup;
pub mod supervisor;
pub mod this_job;
pub mod work;
