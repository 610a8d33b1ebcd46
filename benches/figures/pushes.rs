//! What pushes cost: one of many cases, and many of one case.

use anyhow::Result;

use crate::bench_farm::{BenchFarm, Cluster, FARM};
use crate::report::Report;

const AT_ONCE: usize = 100_000;
const ONE_BY_ONE: usize = 10_000;
const REPEATS: usize = 5;
const CASE: &str = "/bin/true";

pub fn measure(report: &mut Report) -> Result<()> {
    let cluster = Cluster::start(1)?;
    at_once(&cluster, report)?;
    one_by_one(&cluster, "--key=key-{}", report)?.time("farm kill")?;
    let pushed = one_by_one(&cluster, "--json", report)?;
    let table = BenchFarm::repeating("", CASE, ONE_BY_ONE)?.on(&cluster);
    table.time("farm submit 2 --open --hold")?;
    afterwards(&pushed, &table, report)
}

/// An open farm of one case, whose two jobs are held.
fn open_farm(cluster: &Cluster) -> Result<BenchFarm> {
    let farm = BenchFarm::repeating("", CASE, 1)?.on(cluster);
    farm.time("farm submit 2 --open --hold")?;
    Ok(farm)
}

fn at_once(cluster: &Cluster, report: &mut Report) -> Result<()> {
    let (mut submit, mut push) = (f64::MAX, f64::MAX);
    for _ in 0..REPEATS {
        let lines = (0..AT_ONCE).map(|id| format!("{CASE} --seed {id}"));
        let (table, open) = (BenchFarm::new("", lines)?.on(cluster), open_farm(cluster)?);
        submit = submit.min(table.time("farm submit 2 --hold")?);
        open.write("lines", &table.read("table.dat")?)?;
        open.write("push.sh", &format!("exec {FARM} push - <lines >ids"))?;
        push = push.min(open.time("sh push.sh")?);
        table.time("farm kill")?;
        open.time("farm kill")?;
    }
    report.note(push, &format!("seconds to push {AT_ONCE} cases at once"));
    report.at_most(1.0, push / submit, "times the time to submit them");
    Ok(())
}

/// Gives each push the `option`, with its number in place of any `{}`.
fn one_by_one(cluster: &Cluster, option: &str, report: &mut Report) -> Result<BenchFarm> {
    let farm = open_farm(cluster)?;
    let push = |number: usize| {
        farm.time(&format!("farm push {CASE} {}", option.replace("{}", &number.to_string())))
    };
    let seconds = (1..ONE_BY_ONE).map(push).collect::<Result<Vec<_>>>()?;
    let (all, tenth) =
        (seconds.iter().sum::<f64>(), seconds[..ONE_BY_ONE / 10].iter().sum::<f64>());
    report.note(all, &format!("seconds for {ONE_BY_ONE} times `farm push {option}`"));
    report.at_most(12.0, all / tenth, "times the time of a tenth of them");
    let files = farm.printed("find .farm/inbox")?.lines().count();
    report.at_most(200.0, files as f64, "files and folders in the inbox");
    Ok(farm)
}

/// Runs the pushed cases, and as many from a table.
fn afterwards(pushed: &BenchFarm, table: &BenchFarm, report: &mut Report) -> Result<()> {
    let run = |farm: &BenchFarm| -> Result<(f64, f64)> {
        farm.time("farm close")?;
        farm.time(&format!("scontrol release {}", farm.read(".farm/rounds/0001/cases.id")?))?;
        farm.time("farm wait")?;
        let status = (0..REPEATS).map(|_| farm.time("farm status")).collect::<Result<Vec<_>>>()?;
        Ok((farm.rate_of(ONE_BY_ONE)?, status.into_iter().fold(f64::MAX, f64::min)))
    };
    let ((rate, status), (table_rate, table_status)) = (run(pushed)?, run(table)?);
    report.at_least(0.8, rate / table_rate, "of a table's rate, when two jobs run those cases");
    report.note(status, "seconds for status afterwards");
    report.note(table_status, "seconds for the table's");
    Ok(())
}
