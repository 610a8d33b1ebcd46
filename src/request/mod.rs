//! What a case needs. The same value goes from the input, through the scheduler, to the worker.
//!
//! A [`Request`] starts as the defaults in `farm.toml`. The case's [`OwnRequest`] replaces parts of
//! it, and its [`Past`] may raise the memory and the time. What is packed is its [`Room`].

mod amounts;
mod own;
mod past;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::amounts::{Gpus, Megabytes, megabytes};
pub use self::own::{OwnRequest, command_of, refuse_alone, split};
pub use self::past::Past;
use crate::case::Failure;
use crate::time::Rounded;
use crate::wording::count;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    /// For each rank.
    pub cpus: u32,
    pub ranks: u32,
    pub cpus_from: CpusFrom,
    /// In megabytes, for all ranks together. Zero asks for nothing in particular.
    pub memory: u32,
    /// With `None` the case holds no GPU, and sees all of the job's.
    pub gpus: Option<Gpus>,
    /// An attempt that runs for longer is ended, and has failed with `timeout`.
    pub time: Option<Duration>,
    pub timeout: Failure,
    /// The time that a job must have left to start the case.
    pub promise: Option<Duration>,
}

/// What has decided a case's CPUs and ranks, and so what its launchers are told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CpusFrom {
    /// The case has the whole job, and gets the job's variables unchanged.
    Job,
    /// A setting, a DAG's `-c` or a model's `cores`. None says how the case uses its CPUs.
    Setting,
    /// The case's own `cpus` or `ranks`.
    Comment,
}

impl Request {
    pub const ONE_CPU: Self = Self {
        cpus: 1,
        ranks: 1,
        cpus_from: CpusFrom::Setting,
        memory: 0,
        gpus: None,
        time: None,
        timeout: Failure::Timeout,
        promise: None,
    };

    /// The CPUs of all ranks together.
    pub fn all_cpus(&self) -> u32 {
        self.cpus.saturating_mul(self.ranks)
    }

    /// The least that a job must offer for the case to run there.
    pub fn need(&self) -> Capacity {
        Capacity { room: Room::from(*self), time: self.promise.unwrap_or_default() }
    }
}

/// The part of a request by which cases are packed: what a case takes of a node, or what a node has.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Room {
    pub cpus: u32,
    /// In megabytes.
    pub memory: u32,
    pub gpus: Gpus,
}

impl Room {
    pub fn holds(self, other: Self) -> bool {
        other.cpus <= self.cpus && other.memory <= self.memory && other.gpus <= self.gpus
    }

    /// The CPUs, the megabytes and the thousandths of a GPU, for sums that treat them alike.
    pub fn amounts(self) -> [u64; 3] {
        [self.cpus, self.memory, self.gpus.thousandths()].map(u64::from)
    }

    /// How many cases of one size fit, if nothing is lost between them.
    pub fn times(self, each: Self) -> u32 {
        let counts = self.amounts().into_iter().zip(each.amounts());
        counts.filter_map(|(all, each)| all.checked_div(each)).min().unwrap_or(0) as u32
    }
}

impl From<Request> for Room {
    fn from(request: Request) -> Self {
        let gpus = request.gpus.unwrap_or_default();
        Self { cpus: request.all_cpus(), memory: request.memory, gpus }
    }
}

/// The most that a job can give one case, or the least that a case needs of a job.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Capacity {
    pub room: Room,
    pub time: Duration,
}

impl Capacity {
    pub fn holds(self, need: Self) -> bool {
        self.room.holds(need.room) && need.time <= self.time
    }

    /// The least capacity that holds both.
    pub fn join(self, other: Self) -> Self {
        let (one, two) = (self.room, other.room);
        let (cpus, memory) = (one.cpus.max(two.cpus), one.memory.max(two.memory));
        let room = Room { cpus, memory, gpus: one.gpus.max(two.gpus) };
        Self { room, time: self.time.max(other.time) }
    }

    /// Words the amounts in which `need` is more than this: those of `need`, and then its own.
    pub fn lack(self, need: Self) -> [String; 2] {
        let words = |Self { room: Room { cpus, memory, gpus }, time }| {
            let noun = if gpus == Gpus::whole(1) { "GPU" } else { "GPUs" };
            let memory = format!("{} of memory", Megabytes(memory));
            [count(cpus, "CPU"), memory, format!("{gpus} {noun}"), Rounded(time).to_string()]
        };
        let amounts = self.room.amounts().into_iter().zip(need.room.amounts());
        let is_lacking = amounts.map(|(has, needs)| has < needs).chain([self.time < need.time]);
        [need, self].map(|capacity| {
            let lacking = words(capacity).into_iter().zip(is_lacking.clone()).filter(|it| it.1);
            match &Vec::from_iter(lacking.map(|(words, _)| words))[..] {
                [others @ .., last] if others.len() > 1 => {
                    format!("{} and {last}", others.join(", "))
                }
                few => few.join(" and "),
            }
        })
    }
}
