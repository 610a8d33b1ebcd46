//! What 200 real jobs, claiming short cases at once, ask of the file system.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::bench_farm::{BenchFarm, Cluster, FARM};
use crate::report::Report;

const JOBS: usize = 200;
const CASES: usize = 2000 * JOBS;

pub fn measure(report: &mut Report) -> Result<()> {
    let cluster = Cluster::start(JOBS as u32 / 2)?;
    // Every call that takes a path, and those that list or describe an open file. No job claims
    // until all have started. With -D the worker stays the job's own child.
    let job = format!(
        "touch up.$SLURM_ARRAY_TASK_ID; until [[ -e up.{JOBS} ]]; do sleep 2; done\n\
         strace -D -y -e trace=%file,%fstat,getdents64 -o trace.$SLURM_ARRAY_TASK_ID {FARM} work"
    );
    let farm = BenchFarm::repeating("", "sleep 0.01", CASES)?.on(&cluster).with_job(&job)?;
    farm.time(&format!("farm submit {JOBS}"))?;
    farm.time("farm wait")?;
    farm.rate()?;

    let (dir, mut operations) = (farm.dir().to_string_lossy(), 0);
    for job in 1..=JOBS {
        let trace = farm.read(&format!("trace.{job}"))?;
        // strace names the working directory in calls that have nothing to do with it.
        let in_farm = |line: &&str| line.replace(&format!("AT_FDCWD<{dir}>"), "").contains(&*dir);
        operations += trace.lines().filter(in_farm).count();
    }
    let rows = farm.printed("farm status --all --json")?;
    let attempts =
        BTreeSet::from_iter(rows.split("\"attempts\":").skip(1).map(|rest| rest.split(',').next()));
    ensure!(attempts == BTreeSet::from([Some("1")]), "some case did not run exactly once");
    report.at_most(
        0.1,
        operations as f64 / CASES as f64,
        &format!("metadata operations a case; each of {CASES} ran once"),
    );
    Ok(())
}
