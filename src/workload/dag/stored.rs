//! A farm whose cases are the tasks of a DAG. A task's place in the file is its place in the
//! frozen table.

use anyhow::Result;
use tracing::warn;

use super::Dag;
use crate::config::Config;
use crate::problem::Problem;
use crate::request::Request;
use crate::schedule::Host;
use crate::state::ledger::{Ledger, State};
use crate::state::round::Round;
use crate::state::setbacks::Setbacks;
use crate::store::{files, fresh, spare};
use crate::words::count;
use crate::workload::model::resume;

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
    let Some(dag) = frozen_in(round)? else { return resume::blocked(round, ledger, blocks) };
    let mut behind = dag.descendants(roots, |task| ledger.state(task) != State::Succeeded);
    behind.retain(|task| !blocks(task));
    Ok(behind)
}

pub fn too_large(dag: &Dag, task: usize, hosts: &[Host]) -> Problem {
    let (name, Request { cpus, memory, .. }) = (dag.name(task), dag.request(task));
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
