//! The small job that waits on a round's array, and then goes on, finishes or says why not.

use std::collections::HashSet;

use anyhow::Result;

use super::activity::{Activity, FarmJob};
use super::order::Order;
use super::recipe::Recipe;
use super::standing::Standing;
use super::{final_script, jobs, sizing};
use crate::case::{RoundNumber, Stop};
use crate::farm::Farm;
use crate::farm::ledger::Counts;
use crate::farm::plan::{Plan, Submission};
use crate::farm::round::{Mark, Role, Round};
use crate::farm::setbacks::Setbacks;
use crate::problem;
use crate::store::files::names_in;
use crate::time::Timestamp;
use crate::words::count;

/// Finding the case that kills its worker takes two rounds in which perhaps nothing finishes.
const MOST_BARREN_ROUNDS: u32 = 2;

pub fn run(farm: &Farm, number: RoundNumber) -> Result<()> {
    let _lock = farm.lock();
    let activity = Activity::of(farm)?;
    let Some(round) = activity.latest.clone().filter(|latest| latest.number == number) else {
        tracing::info!("Round {number} is no longer the latest, so there is nothing to do.");
        return Ok(());
    };
    let conclude = |verdict: &str| {
        tracing::info!("{verdict}");
        farm.log(&format!("round {number}: {verdict}"));
        round.files.mark(Mark::Verdict, verdict)
    };
    match follow(&round, activity) {
        Ok(None) => Ok(()),
        Ok(Some(reason)) => conclude(&format!("stopped: {reason}")),
        Err(error) => {
            conclude(&format!("could not go on: {}", problem::explain(&error)))?;
            Err(error)
        }
    }
}

/// Returns the reason, if the farm stops short of its end.
fn follow(round: &Round, activity: Activity) -> Result<Option<String>> {
    if round.files.marked(Mark::Killed).is_some() {
        return Ok(Some("cancelled with `farm kill`".into()));
    }
    let (submission, recipe) = (jobs::submission_of(round)?, Recipe::frozen_in(round)?);
    // This job's dependency is the proof that the array has ended, whatever squeue says.
    let ended = Activity { latest: Some(round.clone()), ..Activity::default() };
    let standing = Standing::given(&round.farm, ended)?;
    let Counts { total, succeeded, failed, pending, .. } = standing.counts;
    round.farm.log(&format!(
        "round {} ended: {succeeded} of {total} succeeded, {failed} failed, {pending} pending",
        round.number
    ));
    if standing.counts.all_succeeded() {
        round.farm.log("every case has succeeded");
        return final_script::submit(round, &recipe).map(|_| None);
    }

    let mut order = Order::of(&standing.ledger, round.plan.origin);
    order.hold_back(&standing.blocked);
    let barren_rounds =
        if made_progress(round, &standing, &order) { 0 } else { round.plan.barren_rounds + 1 };
    let gave_up = standing.workers().any(|worker| worker.stop == Some(Stop::FailingAtOnce));
    let has_worked = standing.workers().any(|worker| worker.started > 0);
    let reason = if was_cancelled(round, &standing, &activity)? {
        "its jobs were cancelled".into()
    } else if order.sections().owed() == 0
        && pending <= standing.blocked.len() as u64
        && standing.setbacks().is_empty()
    {
        format!("only failed cases are left ({failed}); see `farm status -f`")
    } else if order.sections().owed() == 0 {
        "no case is left that another round could finish".into()
    } else if !submission.request.auto {
        format!("{} still to run, and -auto was not given", count(order.sections().owed(), "case"))
    } else if barren_rounds > MOST_BARREN_ROUNDS || (barren_rounds > 0 && (gave_up || !has_worked))
    {
        let reasons = standing.reasons_for_stopping();
        format!("the round made no progress ({})", reasons.join("; "))
    } else {
        if barren_rounds > 0 {
            order.shuffle();
        }
        return start_next(round, &standing, &order, &recipe, barren_rounds).map(|()| None);
    };
    Ok(Some([vec![reason], standing.setbacks()].concat().join("; ")))
}

fn made_progress(round: &Round, standing: &Standing, left: &Order) -> bool {
    // Failures on a worker that gave up say more about the worker than about the cases.
    let sound = |stop: &Option<Stop>| *stop != Some(Stop::FailingAtOnce);
    let settled_some = standing.workers().any(|worker| worker.finished > 0 && sound(&worker.stop));
    standing.counts.succeeded > round.plan.before.succeeded
        || (left.sections().owed() < round.plan.sections.owed() && settled_some)
        || Setbacks::of(&standing.ledger).closed_in_on_killer_in(round.number)
}

/// Cancelling an array releases the job that waits on it, so this one must see that it happened.
fn was_cancelled(round: &Round, standing: &Standing, activity: &Activity) -> Result<bool> {
    let while_running = round.files.marked(Mark::Cancelled).is_some()
        || standing.workers().any(|worker| worker.stop == Some(Stop::Cancelled));
    if while_running || round.files.marked(Mark::Pruned).is_some() {
        return Ok(while_running);
    }
    // Slurm forgets a job within minutes. One that never began was then most likely cancelled.
    let mut accounted_for: HashSet<u32> =
        names_in(&round.files.started_jobs())?.iter().flat_map(|name| name.parse()).collect();
    for FarmJob { round: number, role, job } in &activity.jobs {
        if (*number, *role) == (round.number, Role::Cases) {
            if job.is_cancelled() {
                return Ok(true);
            }
            accounted_for.extend(job.task);
        }
    }
    Ok(accounted_for.len() < jobs::submission_of(round)?.jobs as usize)
}

fn start_next(
    round: &Round,
    standing: &Standing,
    order: &Order,
    recipe: &Recipe,
    barren_rounds: u32,
) -> Result<()> {
    let (earlier, sections) = (jobs::submission_of(round)?, order.sections());
    let mut config = round.plan.config.clone();
    // The last round has shown how large the nodes are, so no job is asked for in vain.
    let cores_seen =
        standing.workers().filter_map(|worker| Some(worker.opened.as_ref()?.cpus)).min();
    config.cores_per_node = config.cores_per_node.or(cores_seen);
    let sizing = sizing::size(earlier.request.size, sections.total(), &config, &recipe.options)?;
    let plan = Plan {
        created: Timestamp::now(),
        sections,
        before: standing.counts,
        barren_rounds,
        submission: Some(Submission { jobs: sizing.jobs, share: sizing.share, ..earlier.clone() }),
        ..round.plan.clone()
    };
    let store = |files: &_| order.store(&standing.ledger, &plan, files);
    let (next, _ownership) = Round::create(&round.farm, round.number.next(), plan.clone(), store)?;
    let array = jobs::submit_array(&next, recipe)?;
    jobs::submit_follow_up(&next, recipe, array).map(drop)
}
