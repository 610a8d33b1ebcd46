//! A farm in a new folder on NFS, driven from the login node as the user.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::thread;

use super::cluster::{PROGRAMS, command_on};
use super::turn::Turn;
use super::{Process, Reply, on, quoted};

/// The version of NFS that a farm's folder is on.
#[derive(Debug, Clone, Copy)]
pub enum Nfs {
    V3,
    V4,
}

pub struct TestFarm {
    /// Holds the farm, and beside it the evidence and the gates.
    test_dir: String,
    env: BTreeMap<&'static str, String>,
    _turn: Turn,
}

impl TestFarm {
    /// An empty folder, whose jobs queue among other tests' jobs. They may never all run at once.
    pub fn sharing(nfs: Nfs) -> Self {
        Self::new(nfs, Turn::shared())
    }

    /// An empty folder, with the cluster to itself: for jobs that wait for each other, or preempt.
    /// A test can have no other farm at the same time.
    pub fn alone(nfs: Nfs) -> Self {
        Self::new(nfs, Turn::alone())
    }

    fn new(nfs: Nfs, turn: Turn) -> Self {
        let scratch = match nfs {
            Nfs::V3 => "/scratch/v3",
            Nfs::V4 => "/scratch/v4",
        };
        let create = format!(
            "cd $(mktemp -d {scratch}/test-XXXXXX) && mkdir study evidence && >gates && pwd"
        );
        let test_dir = on("login", &create).succeeds().stdout.trim().to_owned();
        let path = format!("{}:/usr/local/bin:/usr/bin", *PROGRAMS);
        let env = BTreeMap::from([("PATH", path), ("TEST_DIR", test_dir.clone())]);
        Self { test_dir, env, _turn: turn }
    }

    pub fn with_table(self, table: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let lines = table.into_iter().map(|line| format!("{}\n", line.as_ref()));
        self.write("table.dat", &String::from_iter(lines));
        self
    }

    pub fn with_config(self, toml: &str) -> Self {
        self.write("farm.toml", &format!("{toml}\n"));
        self
    }

    pub fn with_job_script(self, body: &str) -> Self {
        self.write("job_script.sh", &format!("#!/bin/bash\n{body}\n"));
        self
    }

    pub fn test_dir(&self) -> &str {
        &self.test_dir
    }

    pub fn dir(&self) -> String {
        format!("{}/study", self.test_dir)
    }

    /// Runs `farm` with the given arguments, which the shell splits.
    #[track_caller]
    pub fn exec(&self, arguments: &str) -> Reply {
        self.shell(&format!("farm {arguments}"))
    }

    /// Runs a line of bash, as a user in the farm directory on the login node would type it.
    #[track_caller]
    pub fn shell(&self, line: &str) -> Reply {
        self.spawn(line).finish()
    }

    /// Like `shell`, but with the user's profile, which provides `module`. That makes bash slow.
    #[track_caller]
    pub fn login_shell(&self, line: &str) -> Reply {
        self.shell(&format!("bash -lc {}", quoted(&format!("PATH={}\n{line}", self.env["PATH"]))))
    }

    /// Like `shell`, but in the background.
    pub fn spawn(&self, line: &str) -> Process {
        Process::spawn(&mut self.command("login", line))
    }

    /// Like `shell`, but on another host. On `fs`, the server, it sees the files past every cache.
    #[track_caller]
    pub fn shell_on(&self, host: &str, line: &str) -> Reply {
        Process::spawn(&mut self.command(host, line)).finish()
    }

    /// Runs a command that submits jobs, and waits until none of the farm's jobs is left.
    #[track_caller]
    pub fn finish(&self, arguments: &str) {
        self.exec(arguments).succeeds();
        self.settle();
    }

    /// Writes a file from the login node.
    #[track_caller]
    pub fn write(&self, name: &str, contents: &str) {
        self.spawn(&format!("cat >{}", quoted(name))).types(contents).finish().succeeds();
    }

    #[track_caller]
    pub fn write_program(&self, name: &str, script: &str) {
        let line = format!("cat >{0} && chmod +x {0}", quoted(name));
        self.spawn(&line).types(script).finish().succeeds();
    }

    /// What the files that match `pattern` hold on the server. The login node's cache is left as it is.
    #[track_caller]
    pub fn read(&self, pattern: &str) -> String {
        self.shell_on("fs", &format!("cat {pattern}")).succeeds().stdout
    }

    /// Whether the server has the file.
    #[track_caller]
    pub fn has(&self, name: &str) -> bool {
        let line = format!("if [[ -e {} ]]; then echo yes; fi", quoted(name));
        !self.shell_on("fs", &line).succeeds().stdout.is_empty()
    }

    /// What all of the farm's jobs printed.
    #[track_caller]
    pub fn job_output(&self) -> String {
        self.read("OUTPUT/*")
    }

    fn command(&self, host: &str, line: &str) -> Command {
        let env = self.env.iter().map(|(name, value)| format!(" {name}={}", quoted(value)));
        let (dir, env) = (self.dir(), String::from_iter(env));
        command_on(host, &format!("cd {dir} || exit; export{env}\n{line}"))
    }

    fn print_diagnostics(&self) {
        println!("The farm is kept in {}.", self.dir());
        let reports = [
            ("fs", "tail -v -n 40 farm.log OUTPUT/* ../gates; cat ../evidence/*"),
            ("login", "timeout 60 farm status -f; timeout 60 squeue -r; timeout 60 sinfo -R"),
        ];
        for (host, line) in reports {
            print_output(self.command(host, line));
        }
    }
}

impl Drop for TestFarm {
    // A second panic would abort every test, so nothing here may fail.
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_diagnostics();
        }
        print_output(self.cancel_all_command());
        if !thread::panicking() {
            print_output(command_on("fs", &format!("rm -rf {}", self.test_dir)));
        }
    }
}

fn print_output(mut command: Command) {
    if let Ok(output) = command.stdin(Stdio::null()).output() {
        print!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    }
}
