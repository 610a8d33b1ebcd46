//! Waits for the last jobs of a round, where farm's own commands would refuse to go on.
//!
//! A script around META-Farm assumes a round is over once it sees the results, and checks no exit
//! code. After a refusal it would wait for ever for results that no job is making.

use anyhow::Result;

use crate::inspect::polling::Polling;
use crate::queue::{Activity, spare_jobs};
use crate::slurm::Allocation;
use crate::state::{Farm, Ledger, Role, Round};
use crate::store::claims::Claims;
use crate::wording::count;

/// How far the cases must have come for a command to wait instead of refusing.
#[derive(Clone, Copy, PartialEq)]
pub enum WaitIf {
    AllStarted,
    AllEnded,
}

/// Waits until no job is left, but only while the round's cases meet `condition`.
pub fn wait(farm: &Farm, condition: WaitIf) -> Result<()> {
    let (mut polling, mut activity) = (Polling::of(farm), Activity::of(farm)?);
    if !is_ending(&activity, condition)? {
        return Ok(());
    }
    let jobs = count(activity.live_jobs().count(), "job");
    tracing::info!(
        "Waiting for {jobs} of the last round to end. To cancel instead, type kill.run."
    );
    // A wait that has begun outlasts a controller that does not answer.
    while activity.unknown.is_some() || is_ending(&activity, condition)? {
        spare_jobs::prune_if_all_started(&activity)?;
        polling.pause(&activity)?;
        activity = Activity::of(farm)?;
    }
    Ok(())
}

/// Whether this command runs in one of the farm's own jobs, where it would wait for itself.
fn includes_this_job(activity: &Activity) -> bool {
    let Ok(Some(this)) = Allocation::current() else { return false };
    let id = this.array.map_or(this.id, |(array, _)| array);
    activity.live_jobs().any(|live| live.job.id == id)
}

fn is_ending(activity: &Activity, condition: WaitIf) -> Result<bool> {
    let has_jobs = activity.live_jobs().next().is_some() && !includes_this_job(activity);
    let Some(round) = activity.latest.as_ref().filter(|_| has_jobs) else { return Ok(false) };
    if activity.live_jobs().all(|live| live.job.state == "COMPLETING") {
        return Ok(true);
    }
    let counts =
        Ledger::resume(round, |round, name| activity.may_be_running(round, name))?.counts();
    Ok((condition == WaitIf::AllStarted || counts.running == 0)
        && (counts.pending == 0 || all_have_started(round, activity)?))
}

/// Whether every case has started, by the claims or the queue. The journals of other nodes may lag
/// behind the results.
fn all_have_started(round: &Round, activity: &Activity) -> Result<bool> {
    match round.plan.layout() {
        Some(layout) => Claims::new(round.files.claims(), layout, String::new()).all_started(),
        None => Ok(!round.plan.config.workload.is_workflow()
            && !activity.live_jobs().any(|live| live.role == Role::Cases && live.job.is_queued())),
    }
}
