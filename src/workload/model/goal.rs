//! Which task a round solves, and by which plan.

use anyhow::{Result, bail};

use super::Model;
use super::planner::{Found, MOST_PLANS, Planner};
use super::results::measured;
use super::run::{Limits, Run};
use crate::config::Config;
use crate::problem::Problem;
use crate::state::goal::Goal;
use crate::state::ledger::Ledger;
use crate::words::count;
use crate::workload::selection::ModelFlags;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Run,
    Show,
    ShowAll,
}

impl Goal {
    /// `last` is the last round's. Also gives plans to compare it with.
    pub fn choose(
        model: &Model,
        (model_flags, purpose): (&ModelFlags, Purpose),
        last: Option<&(Model, &Goal)>,
        ledger: &Ledger,
    ) -> Result<(Self, Found)> {
        let (task, last) = model_flags.task_after(model, last)?;
        let by = model_flags.by.or(last.map(|last| last.by)).unwrap_or_default();
        let picked = model_flags
            .plan
            .or(last.filter(|_| model_flags.by.is_none()).and_then(|last| last.picked));
        // New times would renumber the plans, and so abandon one that has been picked or begun.
        let is_solved = ledger.counts().all_succeeded();
        let goes_on = purpose == Purpose::Run && model_flags.plan.is_none();
        let stands = |last: &Goal| model_flags.by.is_none() && (goes_on || last.picked.is_some());
        let measured = match last.filter(|last| !is_solved || stands(last)) {
            Some(last) => last.measured.clone(),
            None => measured(ledger)?,
        };
        let most = if purpose == Purpose::ShowAll || picked.is_some() { MOST_PLANS } else { 2 };
        let found = Planner::new(model, by, &measured).plans_for(&model.tasks[task], most);
        let number = picked.unwrap_or(1);
        let Some(plan) = found.plans.get(number - 1).cloned() else {
            let plans = count(found.plans.len(), "plan");
            bail!(Problem::new(
                format!("there is no plan {number}: the task has {plans}"),
                "`farm plan --all --plan 1` lists them"
            ));
        };
        Ok((Self { task, plan, by, picked, measured }, found))
    }

    pub fn planner<'a>(&'a self, model: &'a Model) -> Planner<'a> {
        Planner::new(model, self.by, &self.measured)
    }

    pub fn run<'a>(&self, planner: &'a Planner<'a>, config: &Config) -> Run<'a> {
        let limits = Limits { rounds: config.max_repeats, depth: config.max_split_depth };
        Run::new(planner, self.task, &self.plan, limits)
    }
}

impl ModelFlags {
    /// The task to solve, and the last goal if that was for the same one.
    pub(super) fn task_after<'a>(
        &self,
        model: &Model,
        last: Option<&(Model, &'a Goal)>,
    ) -> Result<(usize, Option<&'a Goal>)> {
        let last_name = last.map(|(old, goal)| old.tasks[goal.task].name.as_str());
        let last_name = last_name.filter(|name| model.tasks.iter().any(|task| task.name == *name));
        let task = model.task_named(self.task.as_deref().or(last_name))?;
        let is_same = last_name == Some(&model.tasks[task].name);
        Ok((task, last.filter(|_| is_same).map(|(_, goal)| *goal)))
    }
}
