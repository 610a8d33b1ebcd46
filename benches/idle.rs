//! Measures how soon `farm-mpi` starts a task after a minute of silence, and what waiting costs.
//!
//! The tasks are this program again, so that no shell's start-up is counted.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::Pid;

const SILENCE: Duration = Duration::from_secs(60);
const MOST_MILLISECONDS: f64 = 20.0;
const MOST_PERCENT: f64 = 2.0;

const MPI_SETTINGS: [(&str, &str); 5] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
];

fn main() -> Result<ExitCode> {
    match std::env::args().nth(1).as_deref() {
        Some("--silent-task") => stay_silent().and_then(|()| note_the_time())?,
        Some("--next-task") => note_the_time()?,
        _ => return measure(),
    }
    Ok(ExitCode::SUCCESS)
}

fn measure() -> Result<ExitCode> {
    let dir = tempfile::tempdir()?;
    let program = std::env::current_exe()?;
    let program = shlex::try_quote(program.to_str().context("the path is not UTF-8")?)?;
    let dag = format!(
        "TASK silent {program} --silent-task\nTASK a {program} --next-task\n\
         TASK b {program} --next-task\nEDGE silent a\nEDGE silent b\n"
    );
    fs::write(dir.path().join("idle.dag"), dag)?;
    let mut mpiexec = Command::new("mpiexec");
    mpiexec.args(["--oversubscribe", "-n", "3", env!("CARGO_BIN_EXE_farm-mpi")]);
    mpiexec.args(["-q", "--host-cpus", "2", "idle.dag"]).current_dir(dir.path());
    // Cargo's library path would slow the start of every task.
    mpiexec.envs(MPI_SETTINGS).env_remove("LD_LIBRARY_PATH").stdout(Stdio::null());
    ensure!(mpiexec.status()?.success(), "{mpiexec:?} failed");

    let (silent_rank, ended) = noted(dir.path(), "silent")?;
    let mut figures = Vec::new();
    for task in ["a", "b"] {
        let (rank, started) = noted(dir.path(), task)?;
        let place = if rank == silent_rank { "the same" } else { "another" };
        let name = format!("ms to the next task on {place} rank");
        figures.push((name, (started - ended) * 1e3, MOST_MILLISECONDS));
    }
    ensure!(figures[0].0 != figures[1].0, "one rank ran both tasks");
    let percent = fs::read_to_string(dir.path().join("percent"))?.parse()?;
    figures.push(("% of a core for the busiest waiting rank".into(), percent, MOST_PERCENT));

    println!("farm-mpi on 3 ranks, after {} s of silence", SILENCE.as_secs());
    let mut exit = ExitCode::SUCCESS;
    for (name, figure, target) in figures {
        println!("{figure:>8.2} {name}, target {target}");
        if figure > target {
            println!("farm misses that target");
            exit = ExitCode::FAILURE;
        }
    }
    Ok(exit)
}

/// Notes the CPU use of the busiest rank meanwhile.
fn stay_silent() -> Result<()> {
    let ranks = siblings(Pid::parent())?;
    ensure!(ranks.len() == 3, "mpiexec has the children {ranks:?}");
    let sample = || ranks.iter().map(|rank| cpu_seconds(rank)).collect::<Result<Vec<_>>>();
    let (before, start) = (sample()?, Instant::now());
    sleep(SILENCE);
    let most = sample()?.iter().zip(before).map(|(now, before)| now - before).fold(0.0, f64::max);
    Ok(fs::write("percent", (100.0 * most / start.elapsed().as_secs_f64()).to_string())?)
}

/// The field of `/proc/PID/stat` with this number in proc(5).
fn stat(process: &str, field: usize) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()
}

fn siblings(process: Pid) -> Result<Vec<String>> {
    let parent = |process: &str| stat(process, 4);
    let launcher = parent(&process.to_string()).context("the rank is gone")?;
    let names = fs::read_dir("/proc")?.flatten().flat_map(|entry| entry.file_name().into_string());
    Ok(names.filter(|name| parent(name) == Some(launcher)).collect())
}

/// Of all its threads.
fn cpu_seconds(process: &str) -> Result<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let (user, system) = stat(process, 14).zip(stat(process, 15)).context("a rank is gone")?;
    Ok((user + system) as f64 / TICKS_A_SECOND)
}

fn note_the_time() -> Result<()> {
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
    Ok(fs::write(std::env::var("PMC_TASK")?, format!("{} {now}", std::env::var("PMC_RANK")?))?)
}

/// A task's rank, and the time that it noted.
fn noted(dir: &Path, task: &str) -> Result<(String, f64)> {
    match fs::read_to_string(dir.join(task))?.split_once(' ') {
        Some((rank, time)) => Ok((rank.into(), time.parse()?)),
        None => bail!("task {task} noted no time"),
    }
}
