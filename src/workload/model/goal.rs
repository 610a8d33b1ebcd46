//! Chooses a round's [`Goal`]: which task it solves, and by which plan.

use anyhow::{Result, bail};

use super::Model;
use super::execution::{Execution, RunawayLimits};
use super::planner::{MOST_PLANS, Planner, SearchResult};
use super::results::measured;
use crate::config::Config;
use crate::problem::Problem;
use crate::state::{Goal, Ledger};
use crate::wording::count;
use crate::workload::ModelFlags;

/// What the goal is for: a round, `farm plan`, or `farm plan --all`.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Solve,
    Show,
    ShowAll,
}

impl Goal {
    /// Returns the goal that the flags ask for, and the plans among which it was chosen. `last` is
    /// the last round's model and goal, which fill in what the flags leave open.
    pub fn choose(
        model: &Model,
        model_flags: &ModelFlags,
        purpose: Purpose,
        last: Option<&(Model, &Goal)>,
        ledger: &Ledger,
    ) -> Result<(Self, SearchResult)> {
        let (task, last) = model_flags.task_after(model, last)?;
        let by = model_flags.by.or(last.map(|last| last.by)).unwrap_or_default();
        let picked_before = last.filter(|_| model_flags.by.is_none()).and_then(|last| last.picked);
        let picked = model_flags.plan.or(picked_before);
        // New measurements would renumber the plans, and so abandon one that is picked or begun.
        let is_solved = ledger.counts().all_succeeded();
        let goes_on = purpose == Purpose::Solve && model_flags.plan.is_none();
        let keeps_times =
            |last: &Goal| model_flags.by.is_none() && (goes_on || last.picked.is_some());
        let measured = match last.filter(|last| !is_solved || keeps_times(last)) {
            Some(last) => last.measured.clone(),
            None => measured(ledger)?,
        };
        let most = if purpose == Purpose::ShowAll || picked.is_some() { MOST_PLANS } else { 2 };
        let found = Planner::new(model, by, &measured).plans_for(&model.tasks[task], most);
        let number = picked.unwrap_or(1);
        let Some(plan) = found.plans.get(number - 1).cloned() else {
            let plans = count(found.plans.len(), "plan");
            let message = format!("there is no plan {number}: the task has {plans}");
            bail!(Problem::new(message, "`farm plan --all --plan 1` lists them"));
        };
        Ok((Self { task, plan, by, picked, measured }, found))
    }

    pub fn planner<'a>(&'a self, model: &'a Model) -> Planner<'a> {
        Planner::new(model, self.by, &self.measured)
    }

    pub fn execution<'a>(&self, planner: &'a Planner<'a>, config: &Config) -> Execution<'a> {
        let limits =
            RunawayLimits { iterations: config.max_repeats, split_depth: config.max_split_depth };
        Execution::new(planner, self.task, &self.plan, limits)
    }
}

impl ModelFlags {
    /// Returns the task to solve, and the last round's goal if that was for the same task.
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
