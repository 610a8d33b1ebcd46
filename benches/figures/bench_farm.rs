//! Farms and clusters in temporary directories.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::environment::Variables;

pub const FARM: &str = env!("CARGO_BIN_EXE_farm");
pub const TWO_NODES: &str = "whole_node = true\nnodes_per_job = 2";

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What a command printed on stdout and stderr, and the seconds that it took.
pub fn run(command: &mut Command) -> Result<(String, f64)> {
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "{command:?}: {}\n{printed}", output.status);
    Ok((printed, start.elapsed().as_secs_f64()))
}

/// Runs `farm-mpi` on three ranks.
pub fn stand_in(dir: &Path) -> Command {
    let mut mpiexec = Command::new("mpiexec");
    mpiexec.args([
        "--oversubscribe",
        "-n",
        "3",
        env!("CARGO_BIN_EXE_farm-mpi"),
        "--host-cpus",
        "2",
    ]);
    mpiexec.current_dir(dir).envs([
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ]);
    mpiexec
}

/// A private Slurm.
pub struct Cluster(TempDir);

impl Cluster {
    /// Starts two nodes.
    pub fn start(cpus: u32) -> Result<Self> {
        Self::of_nodes(2, cpus)
    }

    pub fn of_nodes(nodes: u32, cpus: u32) -> Result<Self> {
        let cluster = Self(tempfile::tempdir_in("/tmp")?);
        let size = ["--nodes", &nodes.to_string(), "--cpus", &cpus.to_string()];
        run(cluster.script("start").args(size))?;
        Ok(cluster)
    }

    fn script(&self, verb: &str) -> Command {
        let mut script = Command::new(in_repository("scripts/test-cluster"));
        script.arg(verb).arg(self.0.path());
        script
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        _ = run(&mut self.script("stop"));
    }
}

pub struct BenchFarm {
    dir: TempDir,
    slurm_conf: PathBuf,
    cases: usize,
    variables: Variables,
}

impl BenchFarm {
    pub fn new(config: &str, table: impl Iterator<Item = String>) -> Result<Self> {
        let (dir, table) = (tempfile::tempdir()?, String::from_iter(table.map(|line| line + "\n")));
        // An empty configuration keeps a stray command away from this machine's own Slurm.
        let (slurm_conf, cases) = ("/dev/null".into(), table.lines().count());
        let farm = Self { slurm_conf, dir, cases, variables: Variables::new() };
        farm.write("table.dat", &table)?;
        farm.write("farm.toml", &format!("case_dirs = false\n{config}\n"))?;
        farm.with_job("farm work")
    }

    pub fn repeating(config: &str, line: &str, cases: usize) -> Result<Self> {
        Self::new(config, std::iter::repeat_n(line.into(), cases))
    }

    pub fn on(self, cluster: &Cluster) -> Self {
        Self { slurm_conf: cluster.0.path().join("slurm.conf"), ..self }
    }

    /// Adds `variables` to the environment of every command.
    pub fn with_variables(self, variables: &Variables) -> Self {
        Self { variables: variables.clone(), ..self }
    }

    pub fn with_job(self, body: &str) -> Result<Self> {
        self.write(
            "job_script.sh",
            &format!("#!/bin/bash\n#SBATCH --time=60 --mem-per-cpu=10\n{body}\n"),
        )?;
        Ok(self)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.dir().join(name), text)?)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        fs::read_to_string(self.dir().join(name)).with_context(|| format!("cannot read {name}"))
    }

    /// Builds `programs/NAME.c` as a static program in the farm's folder.
    pub fn compile(&self, name: &str, flags: &[&str]) -> Result<()> {
        let source = in_repository(&format!("benches/figures/programs/{name}.c"));
        run(self.command("cc -O2 -static -o").arg(name).args(flags).arg(source))?;
        Ok(())
    }

    /// The first of the file.
    pub fn number_in(&self, name: &str) -> Result<f64> {
        Ok(self.read(name)?.split_whitespace().next().unwrap_or_default().parse()?)
    }

    /// Runs a line of words, in which `farm` is the built program, and returns the seconds.
    pub fn time(&self, line: &str) -> Result<f64> {
        Ok(run(&mut self.command(line))?.1)
    }

    pub fn printed(&self, line: &str) -> Result<String> {
        Ok(run(&mut self.command(line))?.0)
    }

    /// The seconds, and the peak megabytes.
    pub fn time_and_memory(&self, line: &str) -> Result<(f64, f64)> {
        let seconds = self.time(&format!("/usr/bin/time -f %M -o peak {line}"))?;
        Ok((seconds, self.number_in("peak")? * 1024.0 / 1e6))
    }

    pub fn status(&self) -> Result<serde_json::Value> {
        Ok(serde_json::from_str(&self.printed("farm status --json")?)?)
    }

    /// Cases a second from the workers' start to their end, once it is sure that all succeeded.
    pub fn rate(&self) -> Result<f64> {
        self.rate_of(self.cases)
    }

    /// Like [`Self::rate`], for a farm that has more cases than its table.
    pub fn rate_of(&self, cases: usize) -> Result<f64> {
        let status = self.status()?;
        ensure!(status["cases"]["succeeded"] == cases, "not every case succeeded: {status}");
        status["cases_per_second"].as_f64().context("there is no rate")
    }

    /// Runs the farm on two slots, and returns its cases a second with start-up included.
    pub fn run_on_two_slots(&self) -> Result<f64> {
        let seconds = self.time("farm run -j 2")?;
        self.rate()?;
        Ok(self.cases as f64 / seconds)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ').map(|word| if word == "farm" { FARM } else { word });
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(self.dir()).envs(&self.variables);
        command.env("SLURM_CONF", &self.slurm_conf);
        command.env("XDG_STATE_HOME", self.dir().join(".state"));
        command
    }
}
