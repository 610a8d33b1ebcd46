//! The second tier of tests: what only cgroups, NFS, CPU binding, accounting or a newer Slurm can
//! show. `scripts/test-realistic` runs them, on the cluster of `scripts/realistic-cluster`.

mod checkpoints;
mod controller;
mod launching;
mod main_job;
mod nfs;
mod packed;
mod pushes;
mod python;
mod retries;
mod rolling;
mod signals;
mod sites;
mod support;
mod the_cluster;
