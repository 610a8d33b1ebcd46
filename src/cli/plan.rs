//! `farm plan`

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use serde_json::json;

use crate::config::Workload;
use crate::problem::Problem;
use crate::state::{Criterion, Farm, Goal, Round};
use crate::time::Rounded;
use crate::wording::{self, count};
use crate::workload::model::goal::Purpose;
use crate::workload::model::planner::{MOST_PLANS, Planner, SearchResult};
use crate::workload::model::{Model, ModelTask, resume};
use crate::workload::{ModelFlags, load_config};

#[derive(clap::Args)]
pub struct Args {
    /// The task to solve [default: the last round's, or the only one]
    task: Option<String>,
    /// The same, as `run` and `submit` take it
    #[arg(long = "task", value_name = "TASK", conflicts_with = "task")]
    task_flag: Option<String>,
    /// List the alternatives too, up to 100
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    plan_flags: PlanFlags,
    /// Print a drawing, for Graphviz
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct PlanFlags {
    /// What makes a model's plan the best [default: time]
    #[arg(long, value_name = "CRITERION")]
    by: Option<Criterion>,
    /// Take this plan, of those that `farm plan --all` lists
    #[arg(long, value_name = "N")]
    plan: Option<NonZeroUsize>,
}

impl PlanFlags {
    pub fn model_flags(&self, task: Option<String>) -> ModelFlags {
        ModelFlags { task, by: self.by, plan: self.plan.map(Into::into) }
    }
}

pub fn run(farm: &Farm, args: &Args) -> Result<()> {
    let config = load_config(&farm.dir, None)?;
    if !matches!(config.workload, Workload::Model(_)) {
        bail!(Problem::new(
            "this farm has no model",
            "write one as model.xml or model.toml, in place of table.dat"
        ));
    }
    let model = Model::read_to_run(&farm.dir.join(config.workload.file()))?;
    let model_flags = args.plan_flags.model_flags(args.task.clone().or(args.task_flag.clone()));
    let latest = Round::latest(farm)?;
    let last = latest.as_ref().map(resume::frozen_in).transpose()?.flatten();
    let ledger = resume::ledger_after(farm, latest.as_ref())?;
    let purpose = if args.all { Purpose::ShowAll } else { Purpose::Show };
    let (goal, found) = Goal::choose(&model, &model_flags, purpose, last.as_ref(), &ledger)?;
    let (planner, task) = (goal.planner(&model), &model.tasks[goal.task]);
    let chosen = goal.picked.unwrap_or(1) - 1;
    let shown = if args.all { 0..found.plans.len() } else { chosen..chosen + 1 };

    if args.dot {
        say!("{}", drawing(&model, task, &found.plans[shown], &found.plans[chosen]));
    } else if args.json {
        let plans = shown.map(|at| {
            let plan = &found.plans[at];
            json!({ "number": at + 1, "operations": names(&model, plan), "seconds": planner.total_time(plan).as_secs_f64() })
        });
        let (plans, optimal) = (Vec::from_iter(plans), found.is_optimal);
        say!("{}", json!({ "task": task.name, "by": goal.by, "optimal": optimal, "plans": plans }));
    } else {
        let sides = model.describe(task.given.iter().copied(), task.wanted.iter().copied());
        say!("Task {}: {sides}", task.name);
        for at in shown {
            say!("\nPlan {}: {}", at + 1, summary(&planner, &found.plans[at]));
            print_operations(&planner, &found.plans[at])?;
        }
        say!("\n{}", reason(&planner, &goal, &found, args.all));
        if let loops @ [_, ..] = &loops_left_out(&model, &goal)[..] {
            let loops = wording::names(&names(&model, loops));
            say!("Left out, as it only refines: {loops}. To run it, list the task's operations.");
        }
    }
    Ok(())
}

fn names<'a>(model: &'a Model, plan: &[usize]) -> Vec<&'a str> {
    plan.iter().map(|at| model.operations[*at].name.as_str()).collect()
}

fn summary(planner: &Planner, plan: &[usize]) -> String {
    format!("{}, {} in all", count(plan.len(), "step"), Rounded(planner.total_time(plan)))
}

fn print_operations(planner: &Planner, plan: &[usize]) -> Result<()> {
    let model = planner.model;
    let rows = Vec::from_iter(plan.iter().map(|at| {
        let (it, (time, source)) = (&model.operations[*at], planner.time(*at));
        let mut notes = format!("{} ({source})", Rounded(time));
        if let Some(instances) = it.fan_out {
            notes += &format!(", {}", count(instances, "instance"));
        }
        if it.run_condition.is_some() {
            notes += &format!(", {} its condition holds", if it.repeats { "while" } else { "if" });
        }
        if let Some((_, task)) = &it.split {
            notes += &format!(", may split into {}", model.tasks[*task].name);
        }
        let sides = model.describe(it.input_parameters(), it.output_parameters());
        [it.name.clone(), sides, model.modules[it.module].name.clone(), notes]
    }));
    let [a, b, c] = [0, 1, 2]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    for [name, sides, module, notes] in rows {
        say!("  {name:a$}  {sides:b$}  {module:c$}  {notes}");
    }
    Ok(())
}

/// The operations that the plan omits, although they would refine something that it reads or
/// writes.
fn loops_left_out(model: &Model, goal: &Goal) -> Vec<usize> {
    let operations = goal.plan.iter().map(|at| &model.operations[*at]);
    let used = BTreeSet::from_iter(
        operations.flat_map(|it| it.input_parameters().chain(it.output_parameters())),
    );
    let is_left_out = |at: &usize| {
        let it = &model.operations[*at];
        it.only_refines()
            && it.output_parameters().any(|output| used.contains(&output))
            && !goal.plan.contains(at)
    };
    let is_planned = model.tasks[goal.task].operations.is_none();
    (0..model.operations.len()).filter(|at| is_planned && is_left_out(at)).collect()
}

fn reason(planner: &Planner, goal: &Goal, found: &SearchResult, all: bool) -> String {
    let best = if goal.by == Criterion::Steps { "the fewest steps" } else { "the least time" };
    let why = match (&found.plans[..], goal.picked) {
        _ if planner.model.tasks[goal.task].operations.is_some() => {
            return "The task lists its operations, so there is nothing to choose.".into();
        }
        (_, Some(number)) => format!("Plan {number} is the one that you picked."),
        ([_], _) if found.is_exact => return "It is the only plan.".into(),
        _ if found.is_optimal => format!("Plan 1 is chosen, since it takes {best}."),
        _ => format!(
            "Plan 1 is chosen, since it takes {best} of those found. There are too many to try them all."
        ),
    };
    match found.plans.get(1) {
        _ if all && found.is_exact && found.plans.len() < MOST_PLANS => {
            format!("{why} There are no other plans.")
        }
        _ if all => format!("{why} There may be more plans than these."),
        Some(next) if goal.picked.is_none() => {
            let names = wording::names(&names(planner.model, next));
            format!("{why}\nThe next is {names}: {}. --all lists them.", summary(planner, next))
        }
        _ => why,
    }
}

/// Draws the plans for Graphviz. Names need no escaping, since a model allows no special character.
fn drawing(model: &Model, task: &ModelTask, plans: &[Vec<usize>], chosen: &[usize]) -> String {
    let mut lines = vec![format!("digraph \"{}\" {{", task.name), "  rankdir=LR".into()];
    let chosen = BTreeSet::from_iter(chosen);
    let mut parameters = BTreeSet::from_iter(task.given.iter().chain(&task.wanted).copied());
    for at in BTreeSet::from_iter(plans.iter().flatten()) {
        let it = &model.operations[*at];
        let style = if chosen.contains(at) { "bold" } else { "dashed" };
        lines.push(format!("  o{at} [label=\"{}\", shape=box, style={style}]", it.name));
        lines.extend(it.input_parameters().map(|p| format!("  p{p} -> o{at} [style={style}]")));
        lines.extend(it.output_parameters().map(|p| format!("  o{at} -> p{p} [style={style}]")));
        parameters.extend(it.input_parameters().chain(it.output_parameters()));
    }
    for number in parameters {
        let it = &model.parameters[number];
        let label = it.list.map_or(it.name.clone(), |length| format!("{}[{length}]", it.name));
        let borders = if task.wanted.contains(&number) { 2 } else { 1 };
        let style = if task.given.contains(&number) { "filled" } else { "solid" };
        lines
            .push(format!("  p{number} [label=\"{label}\", peripheries={borders}, style={style}]"));
    }
    lines.join("\n") + "\n}"
}
