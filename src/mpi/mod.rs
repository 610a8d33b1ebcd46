//! The only code that calls MPI.
//!
//! `link` sends and receives messages. On top of it, `ranks` carries the event loop's instructions
//! from rank 0 to the other ranks' workers, and their reports back. `job::rank` uses both for a
//! farm's job, and `compat::pmc` for a DAG that is run as by pegasus-mpi-cluster.

mod bell;
mod link;
mod ranks;

pub use self::link::Link;
pub use self::ranks::{LEADER, Ranks, follow};
