//! Reports a program that a signal has killed as bash would have, had it run the line.
//!
//! bash executes a lone command in its own place. But if the command has a redirection, bash stays as
//! its parent, names the signal on the case's own stderr, and exits with 128 plus the signal's number.

use std::ffi::CStr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc::{self, SIGINT, SIGPIPE, SIGTERM};
use nix::unistd::Pid;

use crate::shell::SimpleCommand;

/// Returns bash's status and message, given the `status` of the program of a line with redirections.
pub fn as_bash_reports(status: ExitStatus, pid: Pid, line: &str) -> (ExitStatus, Option<String>) {
    let Some(signal) = status.signal() else { return (status, None) };
    // SAFETY: the text is copied before this thread can ask for another.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned();
    let message = match signal {
        SIGINT | SIGPIPE => None,
        SIGTERM => Some(name),
        _ => SimpleCommand::parse(line).map(|command| {
            let core = if status.core_dumped() { "(core dumped) " } else { "" };
            let redirections = command.redirections.iter().map(|it| format!(" {it}"));
            let command = command.bare() + &String::from_iter(redirections);
            format!("bash: line 1: {:5} {name:24}{core}{command}", pid.as_raw())
        }),
    };
    (ExitStatus::from_raw((128 + signal) << 8), message)
}
