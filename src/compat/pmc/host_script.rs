//! Runs the script that sets up a host, and at the end stops what it left running.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;

use crate::time::Timestamp;
use crate::worker::{Environment, Guardian};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// From a signal to the KILL that follows it.
const GRACE: Duration = Duration::from_secs(3);

pub struct HostScript {
    group: Pid,
    guardian: Guardian,
}

impl HostScript {
    /// `deadline` is that of the whole run.
    pub fn run(
        program: &str,
        environment: &Environment,
        deadline: Option<Timestamp>,
    ) -> Result<Self> {
        let guardian = Guardian::start(1)?;
        let mut command = Command::new(program);
        command.env_clear().envs(environment.iter()).stdin(Stdio::null()).process_group(0);
        // Rank 0's stdout is for the records.
        command.stdout(std::io::stderr());
        // SAFETY: setting the signal mask is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) };
        let mut child =
            command.spawn().with_context(|| format!("Host script failed: cannot run {program}"))?;
        let this = Self { group: Pid::from_raw(child.id() as i32), guardian };
        this.guardian.guard(0, this.group)?;

        let mut has_ended = || !matches!(child.try_wait(), Ok(None));
        let time_left = deadline.map(|at| at - Timestamp::now()).filter(|left| *left < TIME_LIMIT);
        if !holds_within(time_left.unwrap_or(TIME_LIMIT), &mut has_ended) {
            _ = killpg(this.group, Signal::SIGALRM);
            holds_within(GRACE, has_ended);
            match time_left {
                Some(_) => bail!("Host script timed out at the max wall time"),
                None => bail!("Host script timed out after {} seconds", TIME_LIMIT.as_secs()),
            }
        }
        match child.wait()? {
            status if status.success() => Ok(this),
            status if status.signal() == Some(Signal::SIGALRM as i32) => {
                bail!("Host script timed out")
            }
            status => bail!("Host script failed with {status}"),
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
