//! The only code that calls MPI.

mod crew;
mod link;

pub use self::crew::{LEADER, Ranks, follow, leave};
pub use self::link::Link;
