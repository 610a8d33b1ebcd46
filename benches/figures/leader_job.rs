//! A whole-node job on the test cluster. `leader` changes its load and reads rank 0's counters.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bench_farm::{BenchFarm, Cluster};

/// The other ranks have this many slots together, so that only their number differs between jobs.
const OTHER_SLOTS: u32 = 224;
/// More than a measurement can run.
const CASES: usize = 200_000;

/// Rank 0's CPU time and wakes, and the cases that started, over some time.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub wakes: f64,
    pub other_cases: f64,
    pub own_cases: f64,
}

impl Usage {
    pub fn add_between(&mut self, before: Self, after: Self) {
        self.seconds += after.seconds - before.seconds;
        self.cpu_seconds += after.cpu_seconds - before.cpu_seconds;
        self.wakes += after.wakes - before.wakes;
        self.other_cases += after.other_cases - before.other_cases;
        self.own_cases += after.own_cases - before.own_cases;
    }

    pub fn per_second(self) -> Self {
        Self {
            seconds: 1.0,
            cpu_seconds: self.cpu_seconds / self.seconds,
            wakes: self.wakes / self.seconds,
            other_cases: self.other_cases / self.seconds,
            own_cases: self.own_cases / self.seconds,
        }
    }
}

/// A running job whose cases are `programs/nap.c`.
pub struct Job {
    /// It goes first, so that the job has ended before its folder is removed.
    _cluster: Cluster,
    farm: BenchFarm,
    pub slots: u32,
    /// The process ids of rank 0 and of the other ranks.
    leader: String,
    others: Vec<String>,
    start: Instant,
}

impl Job {
    /// Returns once every rank runs cases.
    pub fn start(ranks: u32) -> Result<Self> {
        let slots = OTHER_SLOTS / (ranks - 1);
        let cluster = Cluster::of_nodes(ranks, slots)?;
        let config = format!("whole_node = true\nnodes_per_job = {ranks}");
        let farm = BenchFarm::repeating(&config, "./nap $ID", CASES)?.on(&cluster);
        // The test cluster makes a poll give up the CPU, so a busy machine would poll less often.
        let farm = farm.with_job("export OMPI_MCA_mpi_yield_when_idle=0\nfarm work")?;
        farm.compile("nap", &[])?;
        farm.time(&format!("farm submit {ranks}"))?;

        let mut others = wait_for_workers(&farm, ranks)?;
        let is_leader =
            |pid: &String| variable(pid, "OMPI_COMM_WORLD_RANK").as_deref() == Some("0");
        let at = others.iter().position(is_leader).context("no worker is Open MPI's rank 0")?;
        let leader = others.swap_remove(at);
        Ok(Self { _cluster: cluster, farm, slots, leader, others, start: Instant::now() })
    }

    pub fn transport(&self) -> Result<String> {
        let setting = |name| {
            variable(&self.leader, &format!("OMPI_MCA_{name}"))
                .with_context(|| format!("the test cluster does not set Open MPI's {name}"))
        };
        let (pml, btl) = (setting("pml")?, setting("btl")?);
        Ok(format!("Open MPI's {pml} over {btl} on {}", setting("btl_tcp_if_include")?))
    }

    /// Sets the lengths that give these cases a second, on the other ranks and on rank 0.
    pub fn set_load(&self, [others, own]: [f64; 2]) -> Result<()> {
        let set_length = |pid, seconds: f64| {
            // A case must never find half a file.
            self.farm.write("length", &seconds.to_string())?;
            let dir = self.farm.dir();
            anyhow::Ok(fs::rename(dir.join("length"), dir.join(format!("length.{pid}")))?)
        };
        set_length(&self.leader, f64::from(self.slots) / own)?;
        self.others.iter().try_for_each(|pid| set_length(pid, f64::from(OTHER_SLOTS) / others))
    }

    pub fn usage(&self) -> Result<Usage> {
        let cases = |pid: &String| {
            anyhow::Ok(fs::metadata(self.farm.dir().join(format!("started.{pid}")))?.len() as f64)
        };
        Ok(Usage {
            seconds: self.start.elapsed().as_secs_f64(),
            cpu_seconds: cpu_seconds(&self.leader).context("rank 0 has ended")?,
            wakes: wakes(&self.leader).context("rank 0 has ended")?,
            other_cases: self.others.iter().map(cases).sum::<Result<_>>()?,
            own_cases: cases(&self.leader)?,
        })
    }

    /// Ends the job, and fails if a case has.
    pub fn end(self) -> Result<()> {
        let status = self.farm.status()?;
        ensure!(status["cases"]["failed"] == 0, "some cases failed: {status}");
        Ok(())
    }
}

/// Returns the workers' process ids, once each has started a case.
fn wait_for_workers(farm: &BenchFarm, ranks: u32) -> Result<Vec<String>> {
    let start = Instant::now();
    loop {
        let names = fs::read_dir(farm.dir())?.flatten().flat_map(|it| it.file_name().into_string());
        let pids = Vec::from_iter(names.filter_map(|it| Some(it.strip_prefix("started.")?.into())));
        if pids.len() == ranks as usize {
            return Ok(pids);
        }
        let is_early = start.elapsed() < Duration::from_secs(120);
        ensure!(is_early, "cases have {} parents, for {ranks} ranks", pids.len());
        sleep(Duration::from_millis(200));
    }
}

fn variable(pid: &str, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    String::from_utf8_lossy(&environment)
        .split('\0')
        .find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.into()))
}

/// Returns the CPU time of a process's threads, without that of its children.
fn cpu_seconds(pid: &str) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += counts.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}

/// Returns how often a process's main thread has slept.
fn wakes(pid: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    Ok(count.unwrap_or_default().trim().parse()?)
}
