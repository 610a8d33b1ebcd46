//! Measures how soon `farm-mpi` starts a task after a minute of silence, and what waiting costs.
//!
//! The tasks are this program again, so that no shell's start-up is counted.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::Pid;

use crate::bench_farm::{run, stand_in};
use crate::report::Report;

const SILENCE: Duration = Duration::from_secs(60);

/// Plays the task that `flag` names, if it names one.
pub fn task(flag: &str) -> Option<Result<()>> {
    match flag {
        "--silent-task" => Some(stay_silent().and_then(|()| note_the_time())),
        "--next-task" => Some(note_the_time()),
        _ => None,
    }
}

pub fn measure(report: &mut Report) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let program = std::env::current_exe()?;
    let program = shlex::try_quote(program.to_str().context("the path is not UTF-8")?)?;
    let dag = format!(
        "TASK silent {program} --silent-task\nTASK a {program} --next-task\n\
         TASK b {program} --next-task\nEDGE silent a\nEDGE silent b\n"
    );
    fs::write(dir.path().join("idle.dag"), dag)?;
    run(stand_in(dir.path()).arg("idle.dag"))?;

    let (silent_rank, ended) = noted(dir.path(), "silent")?;
    let next = [noted(dir.path(), "a")?, noted(dir.path(), "b")?];
    ensure!(next[0].0 != next[1].0, "one rank ran both tasks");
    for (rank, started) in next {
        let place = if rank == silent_rank { "the same" } else { "another" };
        report.at_most(
            20.0,
            (started - ended) * 1e3,
            &format!("ms from a minute of silence to the next task, on {place} rank"),
        );
    }
    let percent = fs::read_to_string(dir.path().join("percent"))?.parse()?;
    report.at_most(2.0, percent, "% of a core for the busiest waiting rank");
    Ok(())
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
