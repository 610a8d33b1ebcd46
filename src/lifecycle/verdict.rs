//! Decides what follows a round whose jobs have ended: the end, another round, or a stop.

use anyhow::Result;

use super::activity::Activity;
use super::job_ends;
use super::jobs::submission_of;
use super::order::Order;
use super::standing::Standing;
use crate::case::Stop;
use crate::farm::ledger::Counts;
use crate::farm::owner::Ownership;
use crate::farm::plan::{Plan, Submission};
use crate::farm::round::{Mark, Round};
use crate::problem;
use crate::time::Timestamp;
use crate::words::count;

/// Finding the case that kills its worker takes two rounds in which perhaps nothing finishes.
const MOST_BARREN_ROUNDS: u32 = 2;

pub enum Verdict {
    Complete,
    GoOn(Box<Sequel>),
    /// Why the farm stops short of its end.
    Stop(String),
}

/// The round that is to come next.
pub struct Sequel {
    pub standing: Standing,
    order: Order,
    barren_rounds: u32,
}

impl Sequel {
    pub fn cases(&self) -> u64 {
        self.order.sections().total()
    }

    pub fn create(&self, after: &Round, jobs: u32) -> Result<(Round, Ownership)> {
        let plan = Plan {
            created: Timestamp::now(),
            sections: self.order.sections(),
            before: self.standing.counts,
            barren_rounds: self.barren_rounds,
            submission: Some(Submission { jobs, ..submission_of(after)?.clone() }),
            ..after.plan.clone()
        };
        let store = |files: &_| self.order.store(&self.standing.ledger, &plan, files);
        Round::create(&after.farm, after.number.next(), plan.clone(), store)
    }
}

/// Tells the user, in `farm.log` and in `farm status`, why nothing comes after `round`.
pub fn conclude(round: &Round, verdict: &str) -> Result<()> {
    tracing::info!("{verdict}");
    round.farm.log(&format!("round {}: {verdict}", round.number));
    round.files.mark(Mark::Verdict, verdict)
}

/// Likewise for an error, which is then passed on.
pub fn conclude_on_error<T>(round: &Round, result: Result<T>) -> Result<T> {
    result.or_else(|error| {
        conclude(round, &format!("could not go on: {}", problem::explain(&error)))?;
        Err(error)
    })
}

/// The caller's place in the queue must prove that the round's array has ended, whatever
/// `activity` says.
pub fn judge(round: &Round, activity: &Activity) -> Result<Verdict> {
    if round.files.marked(Mark::Killed).is_some() {
        return Ok(Verdict::Stop("cancelled with `farm kill`".into()));
    }
    let request = &submission_of(round)?.request;
    let standing = Standing::after(round)?;
    let Counts { total, succeeded, failed, pending, .. } = standing.counts;
    round.farm.log(&format!(
        "round {} ended: {succeeded} of {total} succeeded, {failed} failed, {pending} pending",
        round.number
    ));
    if standing.counts.all_succeeded() {
        round.farm.log("every case has succeeded");
        return Ok(Verdict::Complete);
    }

    let mut order = Order::of(
        &standing.ledger,
        &standing.setbacks,
        round.plan.origin,
        round.plan.config.cutoff,
    )?;
    order.limit_to(round.plan.chosen.as_ref(), standing.ledger.table()?);
    order.hold_back(&standing.blocked);
    let owed = order.sections().owed();
    let barren_rounds =
        if made_progress(round, &standing, &order) { 0 } else { round.plan.barren_rounds + 1 };
    let gave_up = standing.workers().any(|worker| worker.stop == Some(Stop::FailingAtOnce));
    let has_worked = standing.workers().any(|worker| worker.started > 0);
    let reason = if round.files.is_drained() {
        "drained with `farm drain`".into()
    } else if standing.has_done_as_asked() {
        "the chosen cases have succeeded".into()
    } else if job_ends::any_was_cancelled(round, &standing.ledger, activity)? {
        "its jobs were cancelled".into()
    } else if owed == 0
        && pending <= standing.blocked.len() as u64
        && standing.stuck_cases.is_empty()
    {
        format!("only failed cases are left ({failed}); see `farm status -f`")
    } else if owed == 0 {
        "no case is left that another round could finish".into()
    } else if !request.goes_on() {
        format!("{} still to run, and -auto was not given", count(owed, "case"))
    } else if let Some(rounds) = request.rounds
        && !round.plan.rounds_ahead().any(|ahead| ahead > round.number)
    {
        format!("{} still to run after {}", count(owed, "case"), count(rounds, "round"))
    } else if barren_rounds > MOST_BARREN_ROUNDS || (barren_rounds > 0 && (gave_up || !has_worked))
    {
        let mut reasons = standing.reasons_for_stopping();
        if reasons.is_empty() {
            reasons.push("its jobs found no case to claim".into());
        }
        format!("the round made no progress ({})", reasons.join("; "))
    } else {
        if barren_rounds > 0 {
            order.shuffle();
        }
        return Ok(Verdict::GoOn(Box::new(Sequel { standing, order, barren_rounds })));
    };
    Ok(Verdict::Stop([vec![reason], standing.stuck_cases].concat().join("; ")))
}

fn made_progress(round: &Round, standing: &Standing, left: &Order) -> bool {
    // Failures on a worker that gave up say more about the worker than about the cases.
    let sound = |stop: &Option<Stop>| *stop != Some(Stop::FailingAtOnce);
    let settled_some = standing.workers().any(|worker| worker.finished > 0 && sound(&worker.stop));
    standing.counts.succeeded > round.plan.before.succeeded
        || (left.sections().owed() < round.plan.sections.owed() && settled_some)
        || standing.setbacks.closed_in_on_killer_in(round.number)
}
