//! Waits on conditions, never on the clock.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Longer than any test needs on a busy machine. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(240);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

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
