//! PMC's three logs: of free resources, of job states, and in the manner of DAGMan.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::PmcArgs;
use crate::schedule::Host;
use crate::store::files::{append_to, cannot_write};
use crate::time::Timestamp;

/// One log file, or nothing if the arguments do not ask for it.
struct Log(Option<(PathBuf, File)>);

impl Log {
    fn open(is_wanted: bool, path: PathBuf) -> Result<Self> {
        let file = is_wanted.then(|| append_to(&path).with_context(|| cannot_write(&path)));
        Ok(Self(file.transpose()?.map(|file| (path, file))))
    }

    /// Writes each line after a timestamp. A log that fails is closed, since tasks can run without
    /// it.
    fn write<const N: usize>(&mut self, time: fn() -> String, lines: impl FnOnce() -> [String; N]) {
        let Some((path, file)) = &mut self.0 else { return };
        let time = time();
        let text = lines().map(|line| format!("{time}{line}\n")).concat();
        if let Err(error) = file.write_all(text.as_bytes()) {
            tracing::error!("{}: {error}", cannot_write(path));
            self.0 = None;
        }
    }
}

fn epoch() -> String {
    Timestamp::now().local().format("%s%.6f").to_string()
}

fn date() -> String {
    Timestamp::now().local().format("%m/%d/%y %H:%M:%S ").to_string()
}

pub struct EventLogs {
    resources: Log,
    jobstate: Log,
    dagman: Log,
}

impl EventLogs {
    pub fn open(args: &PmcArgs) -> Result<Self> {
        let mut this = Self {
            resources: Log::open(!args.no_resource_log, args.dag_with("resource"))?,
            jobstate: Log::open(args.jobstate_log, args.dag.with_file_name("jobstate.log"))?,
            dagman: Log::open(args.monitord_hack, args.dag_with("dagman.out"))?,
        };
        this.jobstate.write(epoch, || [" INTERNAL *** PMC_STARTED ***".into()]);
        this.dagman.write(String::new, || ["Written by farm-mpi, for pegasus-monitord".into()]);
        this.dagman.write(date, || {
            [
                "** condor_scheduniv_exec.0.0 (CONDOR_DAGMAN) STARTING UP".into(),
                format!("** PID = {}", std::process::id()),
                format!("Parsing {} ...", args.dag.display()),
            ]
        });
        Ok(this)
    }

    /// Logs what is free on a node.
    pub fn free(&mut self, host: &str, Host { slots, cpus, memory, .. }: Host) {
        self.resources.write(epoch, || [format!(",{slots},{cpus},{memory},{host}")]);
    }

    /// Logs the start of a try. `number` counts the tries of all tasks.
    pub fn started(&mut self, task: &str, number: u64) {
        self.jobstate.write(epoch, || {
            ["SUBMIT", "EXECUTE"].map(|event| format!(" {task} {event} {number}.0 - - {number}"))
        });
        self.dagman.write(date, || {
            [
                format!("Submitting Condor Node {task} job(s)..."),
                format!("Event: ULOG_SUBMIT for Condor Node {task} ({number}.0)"),
                format!("Event: ULOG_EXECUTE for Condor Node {task} ({number}.0)"),
            ]
        });
    }

    pub fn ended(&mut self, task: &str, number: u64, status: i32) {
        self.jobstate.write(epoch, || {
            let event = if status == 0 { "JOB_SUCCESS" } else { "JOB_FAILURE" };
            [
                format!(" {task} JOB_TERMINATED {number}.0 - - {number}"),
                format!(" {task} {event} {status} - - {number}"),
            ]
        });
        self.dagman.write(date, || {
            let result = match status {
                0 => "completed successfully".into(),
                _ => format!("failed with status {status}"),
            };
            [
                format!("Event: ULOG_JOB_TERMINATED for Condor Node {task} ({number}.0)"),
                format!("Node {task} job proc ({number}.0) {result}."),
            ]
        });
    }

    pub fn close(mut self, is_ok: bool) {
        let (code, pid) = (u8::from(!is_ok), std::process::id());
        self.jobstate.write(epoch, || [format!(" INTERNAL *** PMC_FINISHED {code} ***")]);
        self.dagman.write(date, || {
            let program = "condor_scheduniv_exec.0.0 (condor_DAGMAN)";
            [format!("**** {program} pid {pid} EXITING WITH STATUS {code}")]
        });
    }
}
