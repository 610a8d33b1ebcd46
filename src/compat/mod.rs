//! The names and formats of other tools, translated at the border so that the core never asks
//! whom it is imitating.

pub mod meta;
#[cfg(feature = "mpi")]
pub mod pmc;
