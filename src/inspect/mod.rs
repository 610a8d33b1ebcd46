//! What does the user want to know? The findings behind `status`, `wait`, `doctor`, `estimate` and
//! `report`. `cli` prints them.

pub mod doctor;
pub mod estimate;
pub mod failures;
pub mod polling;
pub mod report;
pub mod usage;
pub mod watch;
