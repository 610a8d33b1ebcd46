//! What runs inside a job, or in a local run? The generated script starts `supervisor`, whose
//! job script calls `work`. That builds a `context`, and then either runs the cases itself, or has
//! `launch` start a `rank` on each node. `local` stands for all that without Slurm. Every way ends in
//! `case_runner`. A case that calls a Python function is `call`.

pub mod call;
mod case_runner;
mod context;
pub mod deadline;
pub mod launch;
mod launcher;
pub mod local;
#[cfg(feature = "mpi")]
pub mod rank;
pub mod remote_savers;
mod setup;
pub mod supervisor;
pub mod this_job;
pub mod work;
