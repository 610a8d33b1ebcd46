//! The farm directory: what the user wrote, and the rounds made from it.

pub mod config;
pub mod edits;
pub mod frozen;
pub mod init;
pub mod lint;
pub mod profile;
pub mod table;
pub mod environment;
pub mod job_script;
pub mod scripts;
