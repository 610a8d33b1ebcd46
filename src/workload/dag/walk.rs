//! Feeds the scheduler from a DAG: a task is offered once all its parents have succeeded.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::Dag;
use crate::case::{CaseId, Outcome, Stop};
use crate::executor::{Available, Source};
use crate::request::{Request, Room};
use crate::schedule::{Event, ForecastInput, Host, HostId, Ticket, Urgency};
use crate::store::forward::Forwarder;
use crate::worker::{Assignment, Command};

/// What the walk does with a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskRole {
    Runs(CaseId),
    /// Runs with a host to itself.
    RunsApart(CaseId),
    /// Runs with the whole job to itself.
    RunsAlone(CaseId),
    /// Has succeeded already.
    Done,
    /// Does not run, and so neither do its descendants.
    LeftOut,
}

pub struct WalkOptions<'a> {
    /// The tries of a task that does not give its own.
    pub tries: u32,
    /// Gives the request of a task's next attempt.
    pub request: Box<dyn Fn(usize) -> Request + 'a>,
    /// Nothing more starts once this many tasks have failed for good.
    pub max_failures: Option<u32>,
    /// Whether, among equal priorities, the task with the longest path below it goes first.
    /// Otherwise tasks go in the order of the file.
    pub longest_path_first: bool,
}

/// Writes the tasks' forwarded data. `key` names a task in the forwarder's log, and must give the
/// same name after a restart.
pub struct Forwarding<'a> {
    pub forwarder: Forwarder,
    pub key: Box<dyn Fn(usize) -> String + 'a>,
}

/// The progress of one pass through a DAG.
pub struct DagWalk<'a> {
    dag: &'a Dag,
    roles: Vec<TaskRole>,
    options: WalkOptions<'a>,
    /// The job's hosts, with identical ones listed once.
    hosts: BTreeSet<Host>,
    forwarding: Forwarding<'a>,
    unfinished_parents: Vec<u32>,
    /// For each task, whether it may read what a parent wrote on another node.
    reads_across_nodes: Vec<bool>,
    /// Each task's longest path. Empty unless `longest_path_first` is set.
    path_lengths: Vec<u32>,
    /// The tasks that have been offered and have not settled.
    offered: HashMap<CaseId, usize>,
    has_begun: bool,
    failures: u32,
}

impl<'a> DagWalk<'a> {
    /// `roles` has an entry for each task.
    pub fn new(
        dag: &'a Dag,
        roles: Vec<TaskRole>,
        options: WalkOptions<'a>,
        hosts: &[Host],
        forwarding: Forwarding<'a>,
    ) -> Self {
        let mut unfinished_parents = vec![0; dag.len()];
        for task in (0..dag.len()).filter(|task| roles[*task] != TaskRole::Done) {
            dag.children(task).iter().for_each(|child| unfinished_parents[*child as usize] += 1);
        }
        let spans_nodes = hosts.len() > 1;
        Self {
            reads_across_nodes: unfinished_parents.iter().map(|n| spans_nodes && *n > 0).collect(),
            path_lengths: if options.longest_path_first { dag.path_lengths() } else { Vec::new() },
            dag,
            roles,
            options,
            hosts: hosts.iter().copied().collect(),
            forwarding,
            unfinished_parents,
            offered: HashMap::new(),
            has_begun: false,
            failures: 0,
        }
    }

    /// Returns the first task that is to run and fits on no host.
    pub fn first_too_large(&self) -> Option<usize> {
        let runs = |task: &usize| !matches!(self.roles[*task], TaskRole::Done | TaskRole::LeftOut);
        (0..self.dag.len()).filter(runs).find(|task| self.hosts_for(*task).next().is_none())
    }

    /// Ends the forwarding. Call it only once the tasks' results have been recorded.
    pub fn close(self) -> Result<()> {
        self.forwarding.forwarder.close()
    }

    fn request(&self, task: usize) -> Request {
        (self.options.request)(task)
    }

    fn hosts_for(&self, task: usize) -> impl Iterator<Item = &Host> {
        let request = self.request(task);
        self.hosts.iter().filter(move |host| host.could_hold(request))
    }

    /// Returns the task's ticket, if it is to run and all its parents have succeeded.
    fn offer(&mut self, task: usize) -> Option<Ticket> {
        let mut room = Room::from(self.request(task));
        let case = match self.roles[task] {
            _ if self.unfinished_parents[task] > 0 => return None,
            TaskRole::Done | TaskRole::LeftOut => return None,
            TaskRole::Runs(case) => case,
            TaskRole::RunsApart(case) | TaskRole::RunsAlone(case) => {
                room.cpus = self.hosts_for(task).map(|host| host.cpus).fold(room.cpus, u32::max);
                case
            }
        };
        self.offered.insert(case, task);
        // Of equally urgent tasks the wider goes first, as narrow ones can fill in around it.
        let path = self.path_lengths.get(task);
        let weight = path.map_or(0, |path| u64::from(*path) << 32 | u64::from(room.cpus));
        let priority = self.dag.priority(task);
        Some(Ticket {
            urgency: Urgency { priority, weight, ..Urgency::by_place(task as u64) },
            case,
            room,
            tries: self.dag.tries(task).unwrap_or(self.options.tries),
            tests_node: false,
            is_alone: matches!(self.roles[task], TaskRole::RunsAlone(_)),
        })
    }
}

impl Source for DagWalk<'_> {
    fn forecast_input(&self, case: CaseId) -> ForecastInput<'_> {
        let task = self.offered[&case];
        let promise = self.request(task).promise;
        ForecastInput { promise, ..ForecastInput::new(case, self.dag.line(task)) }
    }

    fn available(&mut self) -> Result<Available<'_>> {
        if std::mem::replace(&mut self.has_begun, true) {
            return Ok(Available::Known(Event::NothingLeft));
        }
        let tickets = (0..self.dag.len()).filter_map(|task| self.offer(task)).collect();
        Ok(Available::Known(Event::Ready(tickets)))
    }

    fn start(&mut self, case: CaseId, _: HostId) -> Result<Assignment> {
        let (dag, task) = (self.dag, self.offered[&case]);
        let (request, command) = (self.request(task), dag.command(task));
        let variables = vec![
            ("PMC_TASK".into(), dag.name(task).into()),
            ("PMC_CPUS".into(), request.all_cpus().to_string()),
            ("PMC_MEMORY".into(), request.memory.to_string()),
        ];
        let mut input_folders = Vec::new();
        if self.reads_across_nodes[task] {
            self.forwarding.forwarder.share()?;
            input_folders.push(".".into());
        }
        Ok(Assignment {
            input_folders: input_folders.into(),
            pipe_forwards: command.pipe_forwards.into_iter().map(|(name, _)| name).collect(),
            file_forwards: command.file_forwards.into_iter().map(|(file, _)| file.into()).collect(),
            ..Assignment::new(case, request, Command::Words(command.words), variables)
        })
    }

    fn deliver(&mut self, case: CaseId, parts: &[Vec<u8>]) -> Result<()> {
        let task = self.offered[&case];
        let command = self.dag.command(task);
        let targets =
            command.pipe_forwards.iter().chain(&command.file_forwards).map(|(_, to)| to.as_str());
        let parts: Vec<_> = targets.zip(parts.iter().map(Vec::as_slice)).collect();
        self.forwarding.forwarder.deliver(&(self.forwarding.key)(task), &parts)
    }

    /// Offers the children that a success makes ready. The success must have been recorded by now.
    fn settle(&mut self, case: CaseId, outcome: Outcome) -> Result<Option<Event>> {
        let Some(task) = self.offered.remove(&case) else { return Ok(None) };
        Ok(match outcome {
            Outcome::Succeeded => {
                self.forwarding.forwarder.confirm(&(self.forwarding.key)(task));
                let children = self.dag.children(task).iter().filter_map(|child| {
                    self.unfinished_parents[*child as usize] -= 1;
                    self.offer(*child as usize)
                });
                Some(Event::Ready(children.collect()))
            }
            Outcome::Failed(_) => {
                self.failures += 1;
                let is_last = self.options.max_failures == Some(self.failures);
                is_last.then_some(Event::Stop(Stop::TooManyFailures))
            }
            Outcome::Interrupted | Outcome::Again(_) => None,
        })
    }
}
