//! Runs the script that sets up a node, and at the end stops what it left running.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::guardian::Guardian;
use super::{Environment, Signals};

/// From a signal to the KILL that follows it.
const GRACE: Duration = Duration::from_secs(3);

/// Each completes a sentence that starts with the script's name.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("failed to start: {0:#}")]
    NoStart(anyhow::Error),
    #[error("failed with {0}")]
    Failed(ExitStatus),
    #[error("timed out after {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("was interrupted")]
    Interrupted,
}

pub struct HostScript {
    group: Pid,
    guardian: Guardian,
}

impl HostScript {
    /// Returns when the script has ended. After `limit` it gets SIGALRM.
    pub fn run(
        mut command: Command,
        environment: &Environment,
        limit: Duration,
    ) -> Result<Self, Fault> {
        let mut environment = environment.clone();
        let guardian = Guardian::start(1, &mut environment).map_err(Fault::NoStart)?;
        command.env_clear().envs(environment.iter()).stdin(Stdio::null()).process_group(0);
        Signals::restore_for(&mut command);
        let start = || {
            let child = command.spawn()?;
            let this = Self { group: Pid::from_raw(child.id() as i32), guardian };
            this.guardian.guard(0, this.group).map(|()| (this, child))
        };
        let (this, mut child) = start().map_err(Fault::NoStart)?;

        let mut status = || child.try_wait().ok().flatten();
        if !holds_within(limit, || status().is_some() || Signals::ask_to_stop()) {
            _ = killpg(this.group, Signal::SIGALRM);
            holds_within(GRACE, || status().is_some());
            return Err(Fault::TimedOut(limit));
        }
        match status() {
            Some(status) if status.success() => Ok(this),
            Some(status) => Err(Fault::Failed(status)),
            None => {
                _ = killpg(this.group, Signal::SIGTERM);
                holds_within(GRACE, || status().is_some());
                Err(Fault::Interrupted)
            }
        }
    }
}

impl Drop for HostScript {
    fn drop(&mut self) {
        _ = killpg(self.group, Signal::SIGTERM);
        // The guardian, which is dropped next, kills what is not released.
        if holds_within(GRACE, || killpg(self.group, None).is_err()) {
            _ = self.guardian.release(0);
        }
    }
}

fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let since = Instant::now();
    while !condition() {
        if since.elapsed() >= limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}
