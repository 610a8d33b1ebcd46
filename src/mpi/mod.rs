//! The only code that calls MPI.
//!
//! `link` sends and receives messages. On top of it, `crew` carries the event loop's orders from
//! rank 0 to the other ranks' workers, and their reports back. `job::rank` uses both for a farm's
//! job, and `compat::pmc` for a DAG that is run as by pegasus-mpi-cluster.

mod crew;
mod link;

pub use self::crew::{LEADER, Ranks, follow, leave};
pub use self::link::Link;
