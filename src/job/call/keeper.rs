//! Keeps one slot's interpreter between calls. It is the interpreter's parent, so it alone can tell
//! a later case how that died.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::interpreter::{Interpreter, stderr_of};
use super::{Call, own_peer};
use crate::problem;
use crate::worker::WORKER_MARK;

/// An idle interpreter holds memory that the worker counts as free, so it does not wait for long.
const IDLE_SECONDS: usize = 10;

/// Starts a keeper outside this case's process group, so that it outlives the case. The worker's
/// mark lets the guardian find it.
pub(super) fn start(listener: UnixListener, worker: &str) -> io::Result<()> {
    // Unlike the program's path, this still leads to it after an upgrade.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("farm").arg("keep").env_clear().env(WORKER_MARK, worker).current_dir("/");
    command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).spawn().map(drop)
}

/// Serves the calls that come to the socket on stdin, until none has come for a while.
pub fn serve() -> Result<()> {
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mark = std::env::var(WORKER_MARK)?;
    let worker = Pid::from_raw(mark.split('.').next().context("no worker")?.parse()?);
    let mut interpreter = None;
    while call_comes(&listener, worker)? {
        // A case that has been killed needs no answer.
        _ = answer(listener.accept()?.0, &mut interpreter);
    }
    Ok(())
}

fn call_comes(listener: &UnixListener, worker: Pid) -> Result<bool> {
    for _ in (0..IDLE_SECONDS).take_while(|_| kill(worker, None).is_ok()) {
        if poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], 1000_u16)? > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

fn answer(mut stream: UnixStream, interpreter: &mut Option<Interpreter>) -> Result<()> {
    let (case, mut message) = (own_peer(&stream)?, Vec::new());
    stream.read_to_end(&mut message)?;
    let call: Call = postcard::from_bytes(&message)?;
    stream.write_all(&[0])?;
    let code = match Interpreter::run(interpreter, &call, case) {
        Ok(code) => code,
        Err(error) => {
            writeln!(stderr_of(case)?, "farm: {}", problem::explain(&error))?;
            1
        }
    };
    Ok(stream.write_all(&[code])?)
}
