//! Waits on conditions, never on the clock.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{LONGEST_PAUSE, PATIENCE};

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(2);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}
