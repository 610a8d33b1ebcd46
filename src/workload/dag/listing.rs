//! Prepares a round of a DAG. A task's index in the file is its index among the frozen cases.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Dag;
use crate::case::{CaseId, RoundNumber};
use crate::problem::Problem;
use crate::request::{Capacity, Request, Room};
use crate::schedule::Host;
use crate::state::{Frozen, Ids, Ledger, Round, State};
use crate::store::{files, fresh, spare};
use crate::text::Span;
use crate::wording::count;
use crate::workload::edits::{Edits, IdAssigner};
use crate::workload::listing::too_few_gpus;
use crate::workload::{Cases, Listing, Reading, Selected, Selection};

pub fn read(reading: Reading) -> Result<Cases> {
    reading.selection.refuse_model_flags()?;
    let (previous, dag) = (reading.previous()?, Dag::read(&reading.path())?);
    if dag.len() == 0 {
        bail!(Problem::new(
            format!("{} has no tasks", reading.config.workload.file().display()),
            "add a line such as `TASK first echo hello`"
        ));
    }
    let old = reading.latest.map(|round| before_edit(round, &dag)).transpose()?.flatten();
    let (frozen, edits) = freeze(&dag, old.as_ref(), previous.as_ref(), reading.next_round());
    Ok(Cases { listing: Box::new(dag), frozen, edits })
}

/// Gives the tasks their ids, by name. `old` is the last round's DAG, if that differs.
fn freeze(
    dag: &Dag,
    old: Option<&Dag>,
    previous: Option<&Frozen>,
    round: RoundNumber,
) -> (Frozen, Edits) {
    let origins = previous.map(|previous| {
        let mut origins = vec![None; dag.len()];
        for old in 0..previous.len() {
            if let Some(task) = previous.name(old).and_then(|name| dag.index_of(name)) {
                origins[task] = Some(old as u32);
            }
        }
        origins
    });
    let mut assigner = IdAssigner::new(previous, origins, round);
    let identities = (0..dag.len()).map(|task| assigner.identify(task, dag.line(task), None));
    let lines = (0..dag.len()).map(|task| Span::of(dag.line(task), dag.text()));
    let frozen = Frozen::new((dag.text().clone(), lines), Ids::Named, identities, previous);
    let reparented = old.into_iter().flat_map(|old| dag.with_other_parents_than(old));
    let mut reparented = Vec::from_iter(reparented.map(|task| frozen.get(task).id));
    reparented.sort_unstable();
    (frozen, Edits { reparented, ..assigner.edits() })
}

impl Listing for Dag {
    fn select(&self, selection: &Selection, ledger: &Ledger) -> Result<Option<Selected>> {
        let Some(Selected { only, mut afresh }) = selection.named_in(ledger)? else {
            return Ok(None);
        };
        if selection.sample.is_some() {
            bail!(Problem::new("a workflow cannot be sampled", "choose tasks with --only"));
        }
        afresh.extend(self.dependents(afresh.clone()));
        let is_left = |task| ledger.state(task) != State::Succeeded;
        let only = self.with_ancestors(&[only, afresh.clone()].concat(), is_left);
        Ok(Some(Selected { only, afresh }))
    }

    fn dependents(&self, tasks: Vec<usize>) -> Vec<usize> {
        self.descendants(tasks, |_| true)
    }

    fn largest_asked(&self) -> Capacity {
        let asked = (0..self.len()).filter_map(|task| Some(self.own_request(task)?.asked()));
        asked.fold(Capacity::default(), Capacity::join)
    }

    fn largest_request(&self, ledger: &Ledger, host: Host) -> Result<Request> {
        ledger.left().try_fold(Request::ONE_CPU, |most, task| {
            let room @ Room { cpus, memory, .. } = self.request(task, Request::ONE_CPU).into();
            if !host.could_hold(room) {
                bail!(too_large(self, task, &[host]));
            }
            Ok(Request { cpus: most.cpus.max(cpus), memory: most.memory.max(memory), ..most })
        })
    }

    fn text(&self) -> &str {
        &self.text
    }
}

fn copy_in(round: &Round) -> PathBuf {
    round.workload_copy().unwrap_or_default()
}

/// Reads the round's copy of the DAG.
pub fn frozen_in(round: &Round) -> Result<Dag> {
    Dag::read(spare::require(&copy_in(round))?)
}

/// Returns the tasks of the round's DAG that have `-t`, each with its value.
pub fn own_tries(round: &Round) -> Result<HashMap<CaseId, u32>> {
    let (dag, table) = (frozen_in(round)?, round.cases()?);
    let tries = |index| Some((table.get(index).id, dag.tries(dag.index_of(table.name(index)?)?)?));
    Ok((0..table.len()).filter_map(tries).collect())
}

/// Returns the DAG of `round`, unless it is the same as `dag` or has been lost.
fn before_edit(round: &Round, dag: &Dag) -> Result<Option<Dag>> {
    match files::if_exists(fresh::read(&copy_in(round)))? {
        Some(bytes) if bytes == dag.text().as_bytes() => Ok(None),
        Some(bytes) if !bytes.is_empty() => frozen_in(round).map(Some),
        _ => {
            let message = format!("round {} has lost its copy of the DAG", round.plan.origin);
            let help = "if you have changed an edge since, name its child with --redo";
            Problem::new(message, help).warn();
            Ok(None)
        }
    }
}

/// Returns the other tasks that cannot run until the `blockers` have succeeded. Both lists are in
/// ascending order.
pub fn behind(round: &Round, ledger: &Ledger, blockers: &[usize]) -> Result<Vec<usize>> {
    if spare::is_lost(&copy_in(round)) {
        return Ok(Vec::new());
    }
    let is_left = |task| ledger.state(task) != State::Succeeded;
    let mut behind = frozen_in(round)?.descendants(blockers.to_vec(), is_left);
    behind.retain(|task| blockers.binary_search(task).is_err());
    Ok(behind)
}

pub fn too_large(dag: &Dag, task: usize, hosts: &[Host]) -> Problem {
    let Room { cpus, memory, gpus } = dag.request(task, Request::ONE_CPU).into();
    let name = dag.name(task);
    if hosts.iter().all(|host| host.gpus < gpus.devices()) {
        return too_few_gpus(&format!("task {name}"), gpus);
    }
    let with_enough_cpus = hosts.iter().filter(|host| host.cpus >= cpus);
    if let Some(most) = with_enough_cpus.map(|host| host.memory).max() {
        return Problem::new(
            format!(
                "task {name} needs {memory} MB, and no node with its CPUs has more than {most}"
            ),
            "lower its -m, or ask for more memory in job_script.sh",
        );
    }
    let most = hosts.iter().map(|host| host.cpus).max().unwrap_or_default();
    Problem::new(
        format!("task {name} needs {}, and no node has more than {most}", count(cpus, "CPU")),
        "lower its -c, or use more CPUs: a larger N for `farm submit`, or -j for `farm run`",
    )
}
