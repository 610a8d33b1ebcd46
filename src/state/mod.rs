//! What has the farm done so far? The records in `.farm/`, and what follows from them.
//!
//! A [`Farm`] has rounds. Each `round` has a `plan`, and its cases `frozen` with their ids. The `ledger`
//! folds the workers' journals into the state of each case, and `job_end` and `setbacks` judge what
//! went wrong. `format` defines the bytes of these files, and `store` writes them safely.

pub mod attempt;
pub mod chosen;
pub mod counts;
mod farm;
pub mod frozen;
pub mod goal;
pub mod imported;
pub mod job_end;
pub mod job_records;
pub mod ledger;
pub mod owner;
pub mod plan;
pub mod round;
pub mod round_files;
pub mod setbacks;
pub mod spares;
pub mod stop_check;
pub mod time_limits;
mod too_long;

pub use self::farm::Farm;
#[cfg(test)]
pub use self::farm::Lock;
