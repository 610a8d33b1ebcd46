//! Stands in for Slurm's controller: a queue of arrays with `afterany` dependencies.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::time::Duration;

use fastrand::Rng;

use super::faults::Fault;
use super::process;
use super::world::{STALENESS, World};
use crate::case::RoundNumber;
use crate::farm::round::Role;
use crate::slurm::JobId;
use crate::time::Timestamp;

const TIMED_OUT: &str = "Socket timed out on send/recv operation";

pub struct Controller {
    pub jobs: Vec<Job>,
    /// For how long squeue shows a job that has ended.
    memory: Duration,
    /// A job that is free to start does so at one tick in so many.
    crowding: u32,
}

#[derive(Clone)]
pub struct Job {
    pub id: JobId,
    pub task: Option<u32>,
    pub restarts: u32,
    pub round: RoundNumber,
    pub role: Role,
    pub state: State,
    script: PathBuf,
    after: Vec<JobId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Pending,
    Running { process: usize },
    Completing { since: Timestamp, has_crashed: bool },
    Ended { at: Timestamp, word: &'static str },
}

impl Job {
    pub fn is_live(&self) -> bool {
        !matches!(self.state, State::Ended { .. })
    }
}

impl Controller {
    pub fn new(rng: &mut Rng) -> Self {
        let memory = Duration::from_secs(rng.choice([2, 300]).unwrap());
        Self { jobs: Vec::new(), memory, crowding: rng.choice([1, 1, 2, 8]).unwrap() }
    }
}

/// Sees ended jobs off, and returns the places of those that are to start now.
pub fn tick(world: &mut World) -> Vec<usize> {
    let (now, mut starting) = (world.now, Vec::new());
    for place in 0..world.controller.jobs.len() {
        let Controller { jobs, crowding, .. } = &world.controller;
        let state = match jobs[place].state {
            State::Pending => {
                let waits = jobs.iter().any(|j| j.is_live() && jobs[place].after.contains(&j.id));
                starting.extend((!waits && world.rng.u32(..*crowding) == 0).then_some(place));
                continue;
            }
            State::Running { process } if !world.processes[process].is_alive() => {
                let has_crashed = world.processes[process].state == process::State::Crashed;
                State::Completing { since: now, has_crashed }
            }
            State::Completing { since, has_crashed } if now - since >= STALENESS => {
                // A node can also fail after the work is done, before Slurm hears of it.
                if (has_crashed || world.rng.u32(..3) == 0) && world.strikes(Fault::Requeue) {
                    world.controller.jobs[place].restarts += 1;
                    State::Pending
                } else {
                    State::Ended {
                        at: now,
                        word: if has_crashed { "NODE_FAIL" } else { "COMPLETED" },
                    }
                }
            }
            _ => continue,
        };
        world.controller.jobs[place].state = state;
    }
    starting
}

pub fn answer(world: &mut World, command: &Command) -> Output {
    let program = command.get_program().to_str().unwrap();
    let args: Vec<_> = command.get_args().map(|arg| arg.to_str().unwrap()).collect();
    let answer = match (program, &args[..]) {
        _ if world.strikes(Fault::SlurmDown) => {
            Err("Unable to contact slurm controller (connect failure)")
        }
        ("sbatch", [options @ .., script]) => sbatch(world, options, Path::new(script)),
        ("squeue", ["--all", "--array", "--states=all", ..]) => Ok(squeue(world)),
        ("scancel", ["--state=PENDING", id]) => {
            let spare = |job: &&mut Job| job.id.to_string() == *id && job.state == State::Pending;
            for job in world.controller.jobs.iter_mut().filter(spare) {
                (job.task, job.state) = (None, State::Ended { at: world.now, word: "CANCELLED" });
            }
            Ok(String::new())
        }
        ("scontrol", ["show", "config"]) => Ok("ClusterName = chaos\nMaxArraySize = 1001\n".into()),
        _ => panic!("the simulated Slurm does not know {command:?}"),
    };
    let (code, stdout, stderr) = match answer {
        Ok(printed) => (0, printed, String::new()),
        Err(cause) => (1, String::new(), format!("{program}: error: {cause}\n")),
    };
    Output { status: ExitStatus::from_raw(code << 8), stdout: stdout.into(), stderr: stderr.into() }
}

fn sbatch(world: &mut World, options: &[&str], script: &Path) -> Result<String, &'static str> {
    if world.strikes(Fault::LostRequest) {
        return Err(TIMED_OUT);
    }
    let value = |prefix| options.iter().find_map(|option| option.strip_prefix(prefix));
    let name_of = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let after = value("--dependency=afterany:").into_iter().flat_map(|ids| ids.split(':'));
    let job = Job {
        id: JobId(100 + world.controller.jobs.len() as u64),
        task: None,
        restarts: 0,
        round: RoundNumber(name_of(script.parent().unwrap()).parse().unwrap()),
        role: Role::ALL.into_iter().find(|role| name_of(script).starts_with(role.name())).unwrap(),
        state: State::Pending,
        script: script.into(),
        after: after.map(|id| JobId(id.parse().unwrap())).collect(),
    };
    let id = job.id;
    world.note(format_args!("submits {} as {id}, after {:?}", script.display(), job.after));
    world.witness.submitted(&job, &world.controller.jobs);
    match value("--array=1-") {
        Some(last) => (world.controller.jobs).extend(
            (1..=last.parse().unwrap()).map(|task| Job { task: Some(task), ..job.clone() }),
        ),
        None => world.controller.jobs.push(job),
    }
    if world.strikes(Fault::LostAnswer) { Err(TIMED_OUT) } else { Ok(format!("{id}\n")) }
}

fn squeue(world: &World) -> String {
    let mut rows = vec![
        "ARRAY_JOB_ID|ARRAY_TASK_ID|STATE|REASON|TIME|TIME_LEFT|NODELIST|WORK_DIR|COMMAND".into(),
    ];
    for job in &world.controller.jobs {
        let state = match job.state {
            State::Pending => "PENDING",
            State::Running { .. } => "RUNNING",
            State::Completing { .. } => "COMPLETING",
            State::Ended { at, word } if world.now - at < world.controller.memory => word,
            State::Ended { .. } => continue,
        };
        let task = job.task.map_or("N/A".into(), |task| task.to_string());
        let (id, dir, script) = (job.id, world.farm.dir.display(), job.script.display());
        rows.push(format!("{id}|{task}|{state}|None|0:00|1:00|node|{dir}|{script}"));
    }
    rows.iter().map(|row| row.replace('|', "\x1f") + "\x1e\n").collect()
}
