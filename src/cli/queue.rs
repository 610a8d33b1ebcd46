//! `farm queue`

use anyhow::Result;
use serde_json::json;

use crate::queue::{Activity, FarmJob, Queued};
use crate::slurm::Job;
use crate::state::Farm;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(farm: &Farm, args: &Args) -> Result<()> {
    print(&Activity::of(farm)?, args)
}

pub fn print(activity: &Activity, args: &Args) -> Result<()> {
    activity.require_known()?;
    let mut jobs: Vec<_> = activity.live_jobs().collect();
    jobs.sort_by_key(|job| (job.job.id, job.job.task));
    if args.json {
        let jobs: Vec<_> = jobs.into_iter().map(to_json).collect();
        say!("{}", json!({ "jobs": jobs, "queued": Queued::in_farm(activity) }));
        return Ok(());
    }
    if jobs.is_empty() {
        say!("This farm has no job in the queue.");
        return Ok(());
    }
    say!("JOB             ROLE       STATE             TIME         LEFT  NODES OR REASON");
    for FarmJob { role, job, .. } in jobs {
        let Job { state, elapsed, time_left, .. } = job;
        let place = if job.is_queued() { format!("({})", job.reason) } else { job.nodes.clone() };
        let (name, role) = (job.name(), role.name());
        say!("{name:<14}  {role:<9}  {state:<11}  {elapsed:>9}  {time_left:>11}  {place}");
    }
    for queued in Queued::in_farm(activity) {
        say!("\n{}", queued.sentence());
        if let Some(fix) = queued.fix {
            say!("help: {fix}");
        }
    }
    Ok(())
}

fn to_json(FarmJob { round, role, job }: &FarmJob) -> serde_json::Value {
    json!({
        "id": job.name(),
        "role": role,
        "round": round,
        "state": job.state,
        "reason": job.reason,
        "nodes": job.nodes,
        "time": job.elapsed,
        "time_left": job.time_left,
    })
}
