//! A Python process that runs one call after another. `python/slurm_farm/_interpreter.py` is its code.
//!
//! Its stdin is a socket, on which it gets a line of JSON for each call. It answers with two bytes:
//! the call's exit code, and whether it can take another call.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getpgid};
use serde_json::json;

use super::Call;
use crate::worker::affinity::Pin;
use crate::worker::script::exit_code;
use crate::workload::table::source::CASE_VARIABLE;

/// The variables that a running interpreter can take on. Libraries read others, such as the number
/// of threads or the list of GPUs, only once.
const OF_EACH_CASE: [&str; 5] = ["ID", "COMM", CASE_VARIABLE, "FARM_ATTEMPT", "FARM_MEMORY_MB"];
/// How long an interpreter has for its exit handlers.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

pub(super) struct Interpreter {
    process: Child,
    socket: UnixStream,
    setting: Setting,
}

/// What calls must have in common to share an interpreter.
#[derive(PartialEq)]
struct Setting {
    python: PathBuf,
    /// A driver begins a new file of calls when the modules that they import may have changed.
    file: String,
    variables: BTreeMap<OsString, OsString>,
    cpus: Vec<usize>,
}

impl Setting {
    fn of(Call { python, address, variables, cpus }: &Call) -> Self {
        let mut variables = variables.clone();
        variables.retain(|name, _| OF_EACH_CASE.iter().all(|own| name != own));
        let file = address.split(':').next().unwrap_or_default().into();
        Self { python: python.clone(), file, variables, cpus: cpus.clone() }
    }
}

impl Interpreter {
    /// Runs the call of the process `case`, in the `kept` interpreter if that suits it. Returns the
    /// exit code.
    pub fn run(kept: &mut Option<Self>, call: &Call, case: Pid) -> Result<u8> {
        let setting = Setting::of(call);
        kept.take_if(|it| it.setting != setting || !matches!(it.process.try_wait(), Ok(None)));
        let mut this = kept.take().map_or_else(|| Self::start(setting, case), Ok)?;

        let value = |name| Some((name, call.variables.get(&OsString::from(name))?.to_str()?));
        let variables = BTreeMap::from_iter(OF_EACH_CASE.into_iter().filter_map(value));
        let line =
            json!({ "case": case.as_raw(), "address": call.address, "variables": variables });
        let mut answer = [0; 2];
        let sent = this.socket.write_all(format!("{line}\n").as_bytes());
        if sent.and_then(|()| this.socket.read_exact(&mut answer)).is_ok() {
            let [code, stays] = answer;
            *kept = (stays != 0).then_some(this);
            return Ok(code);
        }
        match exit_code(this.process.wait()?) {
            0 => bail!("Python exited in the middle of the call"),
            code => Ok(code as u8),
        }
    }

    /// Starts it as a part of `case`, which then shows why it could not start, or ends it.
    fn start(setting: Setting, case: Pid) -> Result<Self> {
        let (socket, its_end) = UnixStream::pair()?;
        let mut command = Command::new(&setting.python);
        command.args(["-m", "slurm_farm._interpreter"]).env_clear().envs(&setting.variables);
        command.stdin(OwnedFd::from(its_end)).stdout(Stdio::null()).stderr(stderr_of(case)?);
        let _pin = Pin::to(&setting.cpus)?;
        let process = (command.process_group(getpgid(Some(case))?.as_raw()).spawn())
            .with_context(|| format!("cannot start {}", setting.python.display()))?;

        // A process that a call has forked may hold the socket open after the interpreter's death.
        let (pid, watched) = (Pid::from_raw(process.id() as i32), socket.try_clone()?);
        std::thread::spawn(move || {
            _ = waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
            watched.shutdown(Shutdown::Both)
        });
        Ok(Self { process, socket, setting })
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        _ = self.socket.shutdown(Shutdown::Write);
        _ = self.socket.set_read_timeout(Some(TIME_TO_LEAVE));
        _ = self.socket.read(&mut [0]);
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub(super) fn stderr_of(case: Pid) -> io::Result<File> {
    File::options().append(true).open(format!("/proc/{case}/fd/2"))
}
