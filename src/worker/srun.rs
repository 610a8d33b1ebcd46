//! Stands in for `srun` on the PATH of packed cases, and for the task prolog of their steps.
//!
//! No variable can name a step's node or its part of the node, so farm's own program is linked
//! under both names. It learns what the case has from what it inherits, which costs the cases
//! that never call `srun` nothing. [`Step`] decides what the real `srun` is given.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{Environment, affinity, gpus};
use crate::shell::{find_program, is_executable};
use crate::slurm::{Share, Step};

const SRUN: &str = "srun";
const PROLOG: &str = "farm-task-prolog";

// These tell the prolog what to do. srun passes on every `SLURM_*` variable, even under `--export=NONE`.
const CPUS: &str = "SLURM_FARM_CPUS";
const GPUS: &str = "SLURM_FARM_GPUS";
const GPU_VARIABLE: &str = "SLURM_FARM_GPU_VARIABLE";

/// A worker's temporary folder with the two links, which lasts until this is dropped.
pub struct Links {
    _open: File,
    _dir: TempDir,
}

impl Links {
    /// Puts the folder first on the PATH, if that has an `srun` to stand in for.
    pub fn add_to(environment: &mut Environment) -> Result<Option<Self>> {
        let Some(path) = environment.get("PATH").filter(|path| real_srun(path).is_some()) else {
            return Ok(None);
        };
        let dir = folder_for_links()?;
        // Unlike `farm-mpi`, `farm` still starts after a case has changed its modules.
        let this = env::current_exe()?;
        let program = Some(this.with_file_name("farm")).filter(|farm| is_executable(farm));
        for name in [SRUN, PROLOG] {
            symlink(program.as_ref().unwrap_or(&this), dir.path().join(name))?;
        }
        // A job that a case submits keeps the PATH. Another user could by then have made a folder
        // with this one's name in /tmp, but cannot supply a name under /proc.
        let open = File::open(dir.path())?;
        let mut new_path =
            OsString::from(format!("/proc/{}/fd/{}:", std::process::id(), open.as_raw_fd()));
        new_path.push(path);
        environment.set("PATH", new_path);
        Ok(Some(Self { _open: open, _dir: dir }))
    }
}

/// Makes a temporary folder. It falls back on /tmp, as a job's `TMPDIR` may not exist on this node.
pub fn folder_for_links() -> Result<TempDir> {
    let make = |parent| tempfile::Builder::new().prefix(".farm").tempdir_in(parent);
    make(env::temp_dir()).or_else(|_| make("/tmp".into())).context("cannot make a folder in /tmp")
}

/// Does the work of a link, if this process was started through one.
pub fn stand_in() -> Option<ExitCode> {
    let mut words = env::args_os();
    let name = PathBuf::from(words.next()?);
    match name.file_name()?.to_str()? {
        SRUN => {
            let Err(error) = become_srun(&Vec::from_iter(words));
            eprintln!("farm: {error:#}");
            Some(ExitCode::from(127))
        }
        PROLOG => {
            narrow_task(&Environment::inherited());
            Some(ExitCode::SUCCESS)
        }
        _ => None,
    }
}

fn is_of_links(dir: &Path) -> bool {
    dir.starts_with("/proc")
}

fn real_srun(path: &OsStr) -> Option<PathBuf> {
    let dirs = env::split_paths(path).filter(|dir| !is_of_links(dir));
    find_program(SRUN, dirs.map(|dir| Path::new(".").join(dir)))
}

fn become_srun(arguments: &[OsString]) -> Result<std::convert::Infallible> {
    let environment = Environment::inherited();
    let path = environment.get("PATH").unwrap_or_default();
    let program = real_srun(path).context("Slurm's srun is not on this case's PATH; add it")?;
    let links = env::split_paths(path).find(|dir| is_of_links(dir) && dir.exists());
    let step = match (share_of(&environment)?, links) {
        (Some(share), Some(links)) => {
            Step::within(&share, arguments, &links.canonicalize()?.join(PROLOG))
        }
        _ => Step { arguments: arguments.into(), ..Step::default() },
    };

    let mut srun = Command::new(&program);
    srun.arg0(SRUN).args(&step.arguments);
    step.unset.iter().for_each(|name| _ = srun.env_remove(name));
    if !step.is_placed_by_farm {
        // The links are not on other nodes. This also ends the circle if the next `srun` on the
        // PATH is a site's wrapper that calls the first.
        srun.env("PATH", env::join_paths(env::split_paths(path).filter(|dir| !is_of_links(dir)))?);
    }
    srun.env(CPUS, Vec::from_iter(step.cpus.iter().map(usize::to_string)).join(","));
    srun.env(GPUS, String::from_iter(step.gpus.iter().map(|list| list.join(",") + ";")));
    srun.env(GPU_VARIABLE, gpus(&environment).0);
    Err(srun.exec()).with_context(|| format!("cannot start {}", program.display()))
}

/// What the calling case has of its node.
/// `None` if the caller is no longer a packed case, or lays its step out by a file.
fn share_of(environment: &Environment) -> Result<Option<Share>> {
    let applies = environment.is_packed_in_job() && environment.get("SLURM_HOSTFILE").is_none();
    let Some(node) = environment.text("SLURMD_NODENAME").filter(|_| applies) else {
        return Ok(None);
    };
    let on_node = |name| environment.number(name).unwrap_or(0) as usize;
    let gpus_on_node = on_node("SLURM_GPUS_ON_NODE");
    // farm's prolog would replace the user's own, and cannot be reached from inside a container.
    let in_the_way = ["SLURM_TASK_PROLOG", "SRUN_CONTAINER", "SRUN_CONTAINER_ID"];
    let takes_prolog = in_the_way.iter().all(|name| environment.get(name).is_none());
    let is_part = |count, of_node| takes_prolog && (1..of_node).contains(&count);
    let (variable, gpus) = gpus(environment);
    let has_none = takes_prolog && gpus_on_node > 0 && !variable.is_empty() && gpus.is_empty();
    Ok(Some(Share {
        job: environment.text("SLURM_JOB_ID").unwrap_or_default().into(),
        node: node.into(),
        cpus: Some(affinity::current()?)
            .filter(|it| is_part(it.len(), on_node("SLURM_CPUS_ON_NODE"))),
        gpus: Some(gpus).filter(|it| has_none || is_part(it.len(), gpus_on_node)),
        gpus_on_node,
        has_own_binding: environment.has_own_cpu_binding(),
    }))
}

/// Pins a task, and gives it its GPUs.
/// Slurm runs this just before it starts each task, and obeys the `export` lines that it prints.
fn narrow_task(task: &Environment) {
    let cpus = task.text(CPUS).unwrap_or_default().split(',').flat_map(str::parse);
    if let Some(pid) = task.number("SLURM_TASK_PID") {
        // This fails if there are no CPUs, or none that the step has. The task then runs unpinned.
        _ = affinity::set_of(Pid::from_raw(pid as i32), &Vec::from_iter(cpus));
    }
    let mut lists = task.text(GPUS).unwrap_or_default().split_terminator(';').cycle();
    let own = lists.nth(task.number("SLURM_LOCALID").unwrap_or(0) as usize);
    if let Some((variable, list)) = task.text(GPU_VARIABLE).zip(own) {
        println!("export {variable}={list}");
    }
}
