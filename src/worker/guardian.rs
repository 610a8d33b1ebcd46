//! Ends the running cases if the worker is killed, so that none runs on beside its own rerun.
//!
//! The guardian is a shell that sleeps on a pipe until the worker's end of it closes. It then
//! kills the process groups listed in a file in memory, which has a cell for each slot. Keeping
//! the list there means that the guardian is not woken for each case.
//!
//! The worker may die between starting a case and listing it. So if it has not said goodbye, the
//! guardian also looks through their session for processes with the worker's mark in their environment.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nix::unistd::{Pid, getsid};
use rustix::fs::{MemfdFlags, memfd_create};

use super::Environment;

const SCRIPT: &str = include_str!("../../templates/guardian.sh");
/// Holds the worker's process id, a dot and a random number.
pub const MARK: &str = "FARM_WORKER";
const CELL: usize = 12;

pub struct Guardian {
    groups: File,
    shell: Child,
}

impl Guardian {
    /// Starts the shell, and adds the worker's mark to the `environment` of the cases. If the
    /// worker is killed, the shell also deletes its `node_folder`.
    pub fn start(
        slots: u32,
        node_folder: Option<&Path>,
        environment: &mut Environment,
    ) -> Result<Self> {
        let mark = format!("{}.{}", std::process::id(), fastrand::u64(..));
        environment.set(MARK, &mark);
        let (mark, session) = (format!("{MARK}={mark}"), getsid(None)?.to_string());
        let groups = File::from(memfd_create("farm-groups", MemfdFlags::CLOEXEC)?);
        groups.write_all_at(" ".repeat(CELL * slots as usize).as_bytes(), 0)?;
        let shell =
            (Command::new("/bin/sh").args(["-c", SCRIPT, "guardian", &mark, &session]).env_clear())
                .args(node_folder)
                .stdin(Stdio::piped())
                .stdout(groups.try_clone()?)
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .context("cannot start /bin/sh")?;
        Ok(Self { groups, shell })
    }

    /// The worker's end of the pipe. The shell sleeps on while any process has a copy of that.
    pub fn pipe(&self) -> RawFd {
        self.shell.stdin.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }

    pub fn guard(&self, slot: u32, group: Pid) -> Result<()> {
        self.write(slot, &format!("-{group}"))
    }

    pub fn release(&self, slot: u32) -> Result<()> {
        self.write(slot, "")
    }

    fn write(&self, slot: u32, text: &str) -> Result<()> {
        let cell = format!("{text:CELL$}");
        Ok(self.groups.write_all_at(cell.as_bytes(), CELL as u64 * u64::from(slot))?)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        _ = self.shell.stdin.as_mut().map(|pipe| pipe.write_all(b"goodbye\n"));
        // Waiting closes the pipe first.
        _ = self.shell.wait();
    }
}
