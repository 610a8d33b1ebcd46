//! The files through which jobs share work and record results. Each has one writer.

pub mod claims;
pub mod files;
pub mod forward;
pub mod frames;
pub mod fresh;
pub mod growth;
pub mod journal;
pub mod list;
pub mod output;
pub mod spare;
pub mod stats;

/// The version of everything under `.farm/`.
pub const FORMAT: u32 = 1;
