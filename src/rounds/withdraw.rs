//! `farm kill --only`: takes some cases out of the farm, and leaves the others running.

use anyhow::{Result, bail};

use super::{Snapshot, push};
use crate::case::CaseId;
use crate::problem::Problem;
use crate::queue::Activity;
use crate::state::{Farm, Role, Round, State};
use crate::store::inbox::Body;
use crate::time;
use crate::workload::selection;
use crate::workload::table::source::LOOK_INTERVAL;

#[derive(Default)]
pub struct Withdrawn {
    pub cases: Vec<CaseId>,
    /// The named cases that stay, since they have succeeded.
    pub succeeded: Vec<CaseId>,
}

/// Withdraws the cases in a list. Once this has returned none of them starts, and those that are
/// running end within seconds.
pub fn withdraw(farm: &Farm, list: &str) -> Result<Withdrawn> {
    let snapshot = Snapshot::of(farm)?;
    let Some(round) = snapshot.round() else { bail!(Problem::nothing_submitted()) };
    if round.plan.config.workload.is_workflow() {
        bail!(Problem::new(
            "a workflow's tasks cannot be withdrawn, since others may wait for them",
            "type `farm kill`, and then `farm resubmit N --only` with the tasks that you want",
        ));
    }
    push::require_listening(round)?;
    if may_be_taken_back(round, &snapshot.activity) {
        bail!(Problem::new(
            format!("round {} is still being submitted, so nothing was changed", round.number),
            "type the command again once that submit has returned",
        ));
    }
    let (ledger, mut withdrawn) = (&snapshot.ledger, Withdrawn::default());
    let table = ledger.table()?;
    for index in selection::places(table, list)? {
        match ledger.state(index) {
            State::Succeeded => withdrawn.succeeded.push(table.get(index).id),
            State::Withdrawn => {}
            _ => withdrawn.cases.push(table.get(index).id),
        }
    }
    for ids in [&mut withdrawn.cases, &mut withdrawn.succeeded] {
        ids.sort_unstable();
        ids.dedup();
    }
    if !withdrawn.cases.is_empty() {
        farm.create_records()?;
        let body = Body::Withdraw(withdrawn.cases.iter().copied().collect());
        farm.inbox(ledger.inbox()).send(&[], |_| Ok(Some(body.clone())))?;
        round.log(&format!("withdrew {}", table.describe(&withdrawn.cases)));
        // Before it starts a case, a worker looks at the inbox unless it has done so this recently.
        // A round may have begun since the snapshot, before the message was there to be read.
        if !(snapshot.activity.is_over() && Activity::of(farm).is_ok_and(|it| it.is_over())) {
            time::sleep(LOOK_INTERVAL.mul_f64(1.25));
        }
    }
    Ok(withdrawn)
}

/// Whether Slurm may yet refuse the round. The ids that it gave to new lines would then be void.
fn may_be_taken_back(round: &Round, activity: &Activity) -> bool {
    let is_being_submitted = activity.owner.is_some() && !activity.is_local_run;
    is_being_submitted
        && round.number == round.plan.origin
        && activity.live_job(round, Role::Cases).is_none()
}
