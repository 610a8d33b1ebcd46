//! Reaches a login node by ssh, for clusters whose compute nodes cannot call sbatch.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};

use super::scripts::Scripts;
use crate::problem::Problem;
use crate::state::Round;
use crate::timeout;

/// The exit code with which ssh reports its own failures.
const NO_CONNECTION: i32 = 255;
/// The seconds to wait before each try. Following up twice does no harm.
const PAUSES: [u64; 3] = [0, 2, 5];
/// How long the check may take. ssh's own limits do not cover a login shell that hangs, as on a
/// stuck home directory.
const CHECK_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the follow-up may take. This leaves its job, which usually has ten minutes, the time to
/// say what went wrong.
const FOLLOW_UP_TIMEOUT: Duration = Duration::from_secs(540);

/// Checks that the follow-up could work on the login node. Whether compute nodes can reach that
/// cannot be checked from here.
pub fn check(host: &[String], scripts: &Scripts) -> Result<()> {
    let script = scripts.login_node_check()?;
    if let Err((_, cause)) = ssh(host, &script, CHECK_TIMEOUT) {
        let host = host.join(" ");
        bail!(Problem::new(
            format!("submit_host: the follow-up job could not work through `ssh {host}`: {cause}"),
            format!(
                "make `ssh {host} true` work without a prompt, set another submit_host in \
                 farm.toml, or submit every round now with --rounds K in place of -auto"
            ),
        ));
    }
    Ok(())
}

pub fn follow_up(host: &[String], round: &Round) -> Result<()> {
    let script = Scripts::of(round)?.follow_up_on_login_node()?;
    let mut result = Ok(());
    for pause in PAUSES {
        std::thread::sleep(Duration::from_secs(pause));
        result = ssh(host, &script, FOLLOW_UP_TIMEOUT);
        if !matches!(result, Err((Some(NO_CONNECTION), _))) {
            break;
        }
    }
    let command = round.submission()?.args.resubmit_command();
    result.map_err(|(_, cause)| {
        let message = format!("`ssh {}` failed: {cause}", host.join(" "));
        Problem::new(message, format!("on a login node, type `{command}`")).into()
    })
}

/// Runs a script on the login node. An error has the exit code and the last line of stderr.
fn ssh(host: &[String], script: &str, limit: Duration) -> Result<(), (Option<i32>, String)> {
    let run = || -> io::Result<_> {
        let mut ssh = Command::new("ssh");
        ssh.args([
            "-o",
            "BatchMode=yes",
            "-o",
            "ConnectTimeout=15",
            "-o",
            "ServerAliveInterval=15",
        ]);
        // The script goes by stdin, so that no login shell, of whatever kind, reads a path.
        let mut stdin = File::from(memfd_create("script", MemfdFlags::CLOEXEC)?);
        stdin.write_all(script.as_bytes())?;
        stdin.rewind()?;
        timeout::output(ssh.args(host).args(["/bin/bash", "-s"]).stdin(stdin), limit)
    };
    let output = run().map_err(|error| (None, format!("cannot run ssh: {error}")))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        return Ok(());
    }
    let last = stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| line.trim().into());
    Err((output.status.code(), last.unwrap_or_else(|| output.status.to_string())))
}
