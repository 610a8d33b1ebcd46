//! A workflow in the format of pegasus-mpi-cluster: tasks, and the edges between them.
//!
//! A task is known by its index, which is its position in the file. Its command stays in the file's
//! text until it runs, so that a DAG of millions of tasks fits in memory.
//!
//! `parse`, `task` and `words` read the file, and `graph` holds the edges. `walk` offers each task to
//! the scheduler once its parents have succeeded, both for a farm and for `compat::pmc`. For a farm,
//! `listing` prepares a round, and `source` sets up the walk from the round's results.

mod graph;
pub mod listing;
mod parse;
pub mod source;
mod task;
#[cfg(test)]
mod tests;
pub mod walk;
mod words;

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use hashbrown::HashTable;

use self::graph::Graph;
pub use self::task::TaskCommand;
use self::task::TaskOptions;
use crate::request::{OwnRequest, Request};
use crate::text::{self, Span};

pub struct Dag {
    text: Arc<String>,
    tasks: Vec<Task>,
    names: NameIndex,
    graph: Graph,
}

struct Task {
    name: Span,
    /// The task's line, from its name on.
    line: Span,
    options: TaskOptions,
    pegasus_id: Option<Span>,
}

/// Finds tasks by name, without a copy of the names.
#[derive(Default)]
struct NameIndex {
    /// Each task's index comes after 32 bits of its name's hash, so growing reads no name again.
    tasks: HashTable<(u32, u32)>,
    hasher: RandomState,
}

impl NameIndex {
    fn find<'a>(&self, name: &str, name_of: impl Fn(usize) -> &'a str) -> Option<usize> {
        let hash = self.hasher.hash_one(name) as u32;
        let is_it = |&(other, task): &(u32, u32)| other == hash && name_of(task as usize) == name;
        self.tasks.find(widen(hash), is_it).map(|(_, task)| *task as usize)
    }

    /// Looks each name up by its hash alone, so an answer may be the wrong task.
    fn guess_all(&self, names: &[&str]) -> Vec<Option<usize>> {
        let hashes = Vec::from_iter(names.iter().map(|name| self.hasher.hash_one(name) as u32));
        let guess = |hash: u32| self.tasks.find(widen(hash), |(other, _)| *other == hash);
        hashes.into_iter().map(|hash| guess(hash).map(|(_, task)| *task as usize)).collect()
    }

    fn add(&mut self, name: &str, task: usize) {
        let hash = self.hasher.hash_one(name) as u32;
        self.tasks.insert_unique(widen(hash), (hash, task as u32), |(hash, _)| widen(*hash));
    }
}

/// Repeats a hash to fill 64 bits, since `HashTable` uses both the high and the low bits.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Dag {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::parse(text::read(path, text::LARGE_FILE)?, &name)
    }

    pub fn parse(text: String, file_name: &str) -> Result<Self> {
        let (tasks, names, graph) = parse::parse(&text, file_name)?;
        Ok(Self { text: Arc::new(text), tasks, names, graph })
    }

    pub fn text(&self) -> &Arc<String> {
        &self.text
    }

    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.names.find(name, |task| self.name(task))
    }

    pub fn name(&self, task: usize) -> &str {
        self.tasks[task].name.within(&self.text)
    }

    /// Returns the task's line from its name on, as a slice of [`Self::text`].
    pub fn line(&self, task: usize) -> &str {
        self.tasks[task].line.within(&self.text)
    }

    /// Returns `usual` with what the task's `-c`, `-m` and `#FARM` ask for.
    pub fn request(&self, task: usize, usual: Request) -> Request {
        let request = self.options_over(task, usual);
        self.own_request(task).map_or(request, |own| own.over(request))
    }

    /// Returns `usual` with the task's `-c` and `-m`.
    pub fn options_over(&self, task: usize, usual: Request) -> Request {
        let TaskOptions { cpus, memory, .. } = self.tasks[task].options;
        Request { cpus, memory, ..usual }
    }

    pub fn own_request(&self, task: usize) -> Option<OwnRequest> {
        self.tasks[task].options.has_request.then(|| OwnRequest::of(self.line(task)))
    }

    pub fn priority(&self, task: usize) -> i32 {
        self.tasks[task].options.priority
    }

    pub fn tries(&self, task: usize) -> Option<u32> {
        self.tasks[task].options.tries.map(Into::into)
    }

    #[cfg_attr(not(feature = "mpi"), allow(dead_code, reason = "only compat::pmc reports it"))]
    pub fn pegasus_id(&self, task: usize) -> Option<&str> {
        self.tasks[task].pegasus_id.map(|id| id.within(&self.text))
    }

    pub fn command(&self, task: usize) -> TaskCommand {
        let after_name = &self.line(task)[self.name(task).len()..];
        task::command(after_name).expect("it was checked when the file was read")
    }

    /// Returns the task's children, each once, in ascending order.
    pub fn children(&self, task: usize) -> &[u32] {
        self.graph.children(task)
    }

    /// Returns, for each task, the number of tasks on the longest path that starts with it.
    pub fn path_lengths(&self) -> Vec<u32> {
        self.graph.path_lengths()
    }

    /// Returns the tasks that `old` has too, but with another set of parents, in ascending order.
    pub fn with_other_parents_than(&self, old: &Self) -> Vec<usize> {
        let now = Vec::from_iter((0..old.len()).map(|task| self.index_of(old.name(task))));
        let (mut new_parents, mut has_lost_one) = (vec![0u32; self.len()], vec![false; self.len()]);
        for child in (0..self.len()).flat_map(|task| self.children(task)) {
            new_parents[*child as usize] += 1;
        }
        for (was, parent) in now.iter().enumerate() {
            let children = parent.map_or(&[][..], |parent| self.children(parent));
            for child in old.children(was).iter().filter_map(|child| now[*child as usize]) {
                match children.binary_search(&(child as u32)) {
                    Ok(_) => new_parents[child] -= 1,
                    Err(_) => has_lost_one[child] = true,
                }
            }
        }
        let differs = |task: &usize| new_parents[*task] > 0 || has_lost_one[*task];
        let mut tasks = Vec::from_iter(now.into_iter().flatten().filter(differs));
        tasks.sort_unstable();
        tasks
    }

    /// Returns `goals` and their ancestors, in ascending order. The search takes in, and goes
    /// through, only tasks for which `passes` is true.
    pub fn with_ancestors(&self, goals: &[usize], passes: impl Fn(usize) -> bool) -> Vec<usize> {
        let (lengths, mut needed) = (self.path_lengths(), vec![false; self.len()]);
        goals.iter().for_each(|goal| needed[*goal] = true);
        let mut children_first = Vec::from_iter((0..self.len()).filter(|task| passes(*task)));
        children_first.sort_by_key(|task| lengths[*task]);
        for task in children_first {
            needed[task] |= self.children(task).iter().any(|child| needed[*child as usize]);
        }
        (0..self.len()).filter(|task| needed[*task]).collect()
    }

    /// Returns the descendants of `roots`, in ascending order. The search takes in, and goes
    /// through, only tasks for which `passes` is true.
    pub fn descendants(
        &self,
        roots: impl IntoIterator<Item = usize>,
        passes: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let (mut open, mut reached) = (Vec::from_iter(roots), vec![false; self.len()]);
        while let Some(task) = open.pop() {
            for child in self.children(task).iter().map(|child| *child as usize) {
                if passes(child) && !std::mem::replace(&mut reached[child], true) {
                    open.push(child);
                }
            }
        }
        (0..self.len()).filter(|task| reached[*task]).collect()
    }
}
