//! The stand-in for pegasus-mpi-cluster, under real `mpiexec`.

mod affinity;
mod command_line;
mod crashes;
mod dag_file;
mod forwarding;
mod hosts;
mod output;
mod records;
mod rescue;
mod scheduling;

use std::ops::Deref;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Reply, TestFarm, is_alive, wait_until};

/// Starts a rank that says who it is, in `pid.<rank>`.
const KNOWN_RANK: &str = r#"sh -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec farm-mpi "$@"' sh"#;

/// A directory with the DAG `x.dag`, on a host that claims eight CPUs.
pub struct Pmc(TestFarm);

impl Deref for Pmc {
    type Target = TestFarm;

    fn deref(&self) -> &TestFarm {
        &self.0
    }
}

impl Pmc {
    pub fn of(dag: &str) -> Self {
        let farm = TestFarm::empty();
        farm.write("x.dag", dag);
        // Launchers that start at once race for a shared session directory.
        let own_dir = farm.test_dir().to_owned();
        Self(
            (farm.with_env("TMPDIR", &own_dir))
                .with_env("OMPI_MCA_btl_vader_backing_directory", own_dir)
                .with_env("OMPI_ALLOW_RUN_AS_ROOT", "1")
                .with_env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
                .with_env("OMPI_MCA_pml", "ob1")
                .with_env("OMPI_MCA_btl", "self,vader")
                .with_env("OMPI_MCA_oob_tcp_if_include", "lo")
                .with_env("PMC_HOST_CPUS", "8"),
        )
    }

    pub fn with_env(self, name: &'static str, value: &str) -> Self {
        Self(self.0.with_env(name, value))
    }

    pub fn script(&self, name: &str, body: &str) {
        self.write_program(name, &format!("#!/bin/bash\n{body}\n"));
    }

    #[track_caller]
    pub fn run(&self, ranks: u32, options: &str) -> Reply {
        self.shell(&format!("{} {KNOWN_RANK} {options} x.dag", mpiexec(ranks)))
    }

    /// Runs in the background, until [`Self::wait`].
    pub fn start(&self, ranks: u32, options: &str) {
        let run = format!("{} {KNOWN_RANK} {options} x.dag", mpiexec(ranks));
        self.shell(&format!("({run} >stdout 2>stderr; echo $? >.exit; mv .exit exit) &"));
    }

    /// Answers as the run in the background did.
    #[track_caller]
    pub fn wait(&self) -> Reply {
        self.wait_for("exit");
        self.shell("cat stdout; cat stderr >&2; read -r code <exit; rm exit; exit $code")
    }

    #[track_caller]
    pub fn wait_for(&self, file: &str) {
        wait_until(&format!("{file} exists"), || self.has(file));
    }

    pub fn signal_rank(&self, rank: u32, signal: Signal) {
        let pid = self.read(&format!("pid.{rank}")).trim().parse().unwrap();
        kill(Pid::from_raw(pid), signal).unwrap();
    }

    #[track_caller]
    pub fn wait_for_end_of(&self, pid_file: &str) {
        let pid = self.read(pid_file).trim().parse().unwrap();
        wait_until(&format!("the process in {pid_file} is gone"), || !is_alive(pid));
    }

    /// The tasks in the rescue file, in its order.
    pub fn done(&self) -> String {
        self.read("x.dag.rescue").replace("DONE ", "").trim().replace('\n', " ")
    }

    #[track_caller]
    pub fn sorted(&self, file: &str) -> Vec<String> {
        let mut lines = Vec::from_iter(self.read(file).lines().map(String::from));
        lines.sort();
        lines
    }
}

fn mpiexec(ranks: u32) -> String {
    format!("mpiexec --oversubscribe --bind-to none -n {ranks}")
}

/// `count` independent tasks, named t1, t2, ...
fn tasks(count: usize, rest: &str) -> String {
    (1..=count).map(|n| format!("TASK t{n} {rest}\n")).collect()
}

/// Checks the lines of `text`. In `pattern`, `#` stands for a digit and `~` for a word or number.
#[track_caller]
fn assert_like(text: &str, pattern: &str) {
    fn is_like(text: &[u8], pattern: &[u8]) -> bool {
        match (text, pattern) {
            ([], []) => true,
            ([b'0'..=b'9', text @ ..], [b'#', pattern @ ..]) => is_like(text, pattern),
            ([first, text @ ..], [b'~', rest @ ..]) if !b" \n,\"".contains(first) => {
                is_like(text, rest) || is_like(text, pattern)
            }
            ([a, text @ ..], [b, pattern @ ..]) => a == b && is_like(text, pattern),
            _ => false,
        }
    }
    assert!(is_like(text.as_bytes(), pattern.as_bytes()), "{text}\nis not like\n{pattern}");
}

/// What the tasks themselves printed.
fn without_records(stdout: &str) -> Vec<&str> {
    stdout.lines().filter(|line| !line.starts_with("[cluster-")).collect()
}
