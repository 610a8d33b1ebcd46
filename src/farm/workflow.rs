//! A farm whose cases are the tasks of a DAG. A task's place in the file is its place in the
//! frozen table.

use std::path::Path;

use anyhow::{Result, bail};
use tracing::warn;

use super::config::Config;
use super::init::is_example_table;
use super::ledger::{Ledger, State};
use super::modelled::{self, MODEL_FILES};
use super::round::Round;
use super::setbacks::Setbacks;
use super::table::TABLE_FILE;
use crate::dag::Dag;
use crate::model::Model;
use crate::problem::Problem;
use crate::schedule::Host;
use crate::store::{files, fresh, spare};
use crate::words::count;

pub const DAG_FILE: &str = "workflow.dag";

/// The farm's DAG or model, if `farm.toml` names none.
pub(super) fn find(farm_dir: &Path) -> Result<Option<&'static str>> {
    let is_there =
        |name: &&str| farm_dir.join(name).exists() && !is_example_table(&farm_dir.join(name));
    let files = [TABLE_FILE, DAG_FILE].into_iter().chain(MODEL_FILES);
    let mut files = Vec::from_iter(files.filter(is_there));
    if files.contains(&TABLE_FILE) {
        // A table's cases may well read a file of such a name.
        let is_model = |path: &Path| Model::is_meant_by(path) || Model::read(path).is_ok();
        files.retain(|name| !MODEL_FILES.contains(name) || is_model(&farm_dir.join(name)));
    }
    match files[..] {
        [] | [TABLE_FILE] => Ok(None),
        [only] => Ok(Some(only)),
        [one, other, ..] => {
            let key = if other == DAG_FILE { "dag" } else { "model" };
            let mistake = (other != DAG_FILE).then(|| Model::read(&farm_dir.join(other)).err());
            let mistake = mistake.flatten().map(|error| format!("; also, {error:#}"));
            bail!(Problem::new(
                format!(
                    "this farm has both {one} and {other}, and can run only one{}",
                    mistake.unwrap_or_default()
                ),
                format!("move one away, or choose with {key} = \"{other}\" in farm.toml"),
            ))
        }
    }
}

pub fn frozen_in(round: &Round) -> Result<Option<Dag>> {
    let Config { workflow, has_model, .. } = &round.plan.config;
    let read = || Dag::read(spare::require(&round.origin().dag())?);
    (workflow.is_some() && !has_model).then(read).transpose()
}

/// The DAG of `round`, unless it is the same as `dag`.
pub fn before_edit(round: &Round, dag: &Dag) -> Result<Option<Dag>> {
    match files::if_exists(fresh::read(&round.origin().dag()))? {
        Some(bytes) if bytes == dag.text().as_bytes() => Ok(None),
        Some(bytes) if !bytes.is_empty() => frozen_in(round),
        _ => {
            let message = format!("round {} has lost its copy of the DAG", round.plan.origin);
            let help = "if you have changed an edge since, name its child with --redo";
            warn!("{}", Problem::new(message, help).with_help());
            Ok(None)
        }
    }
}

/// The pending tasks that wait behind one that has failed or is set aside, in ascending order.
pub fn blocked(round: &Round, ledger: &Ledger, setbacks: &Setbacks) -> Result<Vec<usize>> {
    if round.plan.config.workflow.is_none() {
        return Ok(Vec::new());
    }
    let origin = round.plan.origin;
    let has_failed = ledger.failed_since(origin);
    let blocks = |task: &usize| match ledger.state(*task) {
        State::Failed => has_failed[*task],
        _ => setbacks.is_set_aside(*task, origin),
    };
    let roots: Vec<_> = (0..ledger.len()).filter(blocks).collect();
    let has_lost_dag = || !round.plan.config.has_model && spare::is_lost(&round.origin().dag());
    if roots.is_empty() || has_lost_dag() {
        return Ok(Vec::new());
    }
    let Some(dag) = frozen_in(round)? else { return modelled::blocked(round, ledger, blocks) };
    let mut behind = dag.descendants(roots, |task| ledger.state(task) != State::Succeeded);
    behind.retain(|task| !blocks(task));
    Ok(behind)
}

pub fn too_large(dag: &Dag, task: usize, hosts: &[Host]) -> Problem {
    let (name, cpus, memory) = (dag.name(task), dag.cpus(task), dag.memory(task));
    let roomy = hosts.iter().filter(|host| host.cpus >= cpus).map(|host| host.memory).max();
    match roomy {
        Some(most) => Problem::new(
            format!(
                "task {name} needs {memory} MB, and no node with its CPUs has more than {most}"
            ),
            "lower its -m, or ask for more memory in job_script.sh",
        ),
        None => {
            let most = hosts.iter().map(|host| host.cpus).max().unwrap_or_default();
            Problem::new(
                format!(
                    "task {name} needs {}, and no node has more than {most}",
                    count(cpus, "CPU")
                ),
                "lower its -c, or use more CPUs: a larger N for `farm submit`, or -j for `farm run`",
            )
        }
    }
}
