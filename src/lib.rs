//! farm runs many independent cases on a Slurm cluster.

mod case;
mod farm;
mod problem;
mod slurm;
mod text;
