//! The farm directory: what the user wrote, and the rounds made from it.

pub mod attempt;
pub mod cases;
pub mod clean;
pub mod config;
mod directory;
pub mod edits;
pub mod environment;
pub mod failures;
pub mod frozen;
pub mod init;
pub mod job_end;
pub mod job_records;
pub mod job_script;
pub mod ledger;
pub mod lint;
pub mod modelled;
pub mod owner;
pub mod plan;
pub mod profile;
pub mod repair;
pub mod round;
pub mod script;
pub mod scripts;
pub mod selection;
pub mod setbacks;
pub mod table;
pub mod time_limits;
mod too_long;
pub mod usage;
pub mod workflow;

pub use directory::Farm;
#[cfg(test)]
pub use directory::Lock;
