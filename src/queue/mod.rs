//! Which of the farm's jobs are alive? This joins the farm's records with Slurm's queue.

pub mod activity;
pub mod job_ends;
pub mod pruning;
pub mod queued;
