//! Runs a program with a time-out, and checks its reply.

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::wait_until;

/// A running program, killed if the test ends first.
pub struct Process {
    command: String,
    child: Child,
    // Files, unlike pipes, never fill up and never wait for a stray grandchild.
    stdout: File,
    stderr: File,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        let child = command
            .stdin(Stdio::piped())
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let command =
            format!("{:?} {:?}", command.get_program(), Vec::from_iter(command.get_args()));
        Self { command, child, stdout, stderr }
    }

    pub fn types(self, input: &str) -> Self {
        self.child.stdin.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
        self
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().try_into().unwrap()), signal).unwrap();
    }

    #[track_caller]
    pub fn finish(mut self) -> Reply {
        drop(self.child.stdin.take());
        wait_until(&format!("{} exits", self.command), || self.child.try_wait().unwrap().is_some());
        let stdout_bytes = contents(&self.stdout);
        Reply {
            command: self.command.clone(),
            status: self.child.wait().unwrap(),
            stdout: String::from_utf8_lossy(&stdout_bytes).into(),
            stderr: String::from_utf8_lossy(&contents(&self.stderr)).into(),
            stdout_bytes,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn contents(mut file: &File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

/// A zombie counts as dead: it has no arguments left, and a container may never reap it.
pub fn is_alive(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|arguments| !arguments.is_empty())
}

pub fn is_stopped(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|it| it.contains("State:\tT"))
}

pub struct Reply {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub stdout_bytes: Vec<u8>,
}

impl Reply {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Exits 1 with an error and its fix.
    #[track_caller]
    pub fn refused(self) -> Self {
        self.exits(1).complains("error: ").complains("help: ")
    }

    /// Prints `words`, on either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in {self}"
        );
        self
    }

    #[track_caller]
    pub fn complains(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} on the stderr of {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}\n{}{}", self.command, self.status, self.stdout, self.stderr)
    }
}
