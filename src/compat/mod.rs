//! The names and formats of other tools, translated at the border so that the core never asks
//! whom it is imitating.

#[cfg(feature = "mpi")]
pub mod pmc;
