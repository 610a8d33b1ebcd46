//! What happens between jobs? The verdict on a round, the next round, `final.sh`, and the commands
//! that steer or end a live farm.

pub mod ahead;
pub mod cancel;
pub mod final_script;
pub mod follow_up;
pub mod job_output;
mod snapshot;
pub mod steer;
mod verdict;

pub use self::snapshot::Snapshot;
