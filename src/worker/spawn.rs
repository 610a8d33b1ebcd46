//! Starts a case's process. Nothing else in farm does.

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{STDERR_FILENO, STDOUT_FILENO};
use nix::unistd::Pid;
use tracing::warn;

use super::affinity::Pin;
use super::case_dirs::case_dir;
use super::case_variables::CaseVariables;
use super::direct::PlainLines;
use super::environment::entry;
use super::packing::mirror_of;
use super::srun::Links;
use super::{Assignment, Command, Environment, Saving, Setup, THREADS, Variables, exec, savers};
use crate::case::CaseId;
use crate::machine::node_name;
use crate::request::{CpusFrom, Request};
use crate::schedule::Host;
use crate::shell::failing_line;
use crate::store::files::if_new;

const BASH: &str = "/bin/bash";
/// Runs its arguments as they are.
const EXECUTE: &str = r#"exec -- "$@""#;

pub struct Spawner {
    dir: PathBuf,
    case_dirs: bool,
    /// Set if cases are packed.
    node_folder: Option<PathBuf>,
    host: Host,
    slots: Vec<Variables>,
    limits_memory: bool,
    saving: Option<Saving>,
    environment: Environment,
    usual: Surroundings,
    /// For a pushed case that asks for a part of a job in which the others each have all of it.
    packed: Option<Surroundings>,
    nothing: File,
}

/// What a case inherits.
struct Surroundings {
    entries: Vec<CString>,
    case_variables: CaseVariables,
    /// For each slot, the variable that keeps its `mpirun` out of the others' way.
    session_folders: Vec<Option<CString>>,
    _srun: Option<Links>,
    plain: PlainLines,
}

impl Surroundings {
    fn new(mut environment: Environment, host: Host) -> Self {
        let is_packed = environment.is_packed_in_job();
        let links = if is_packed { Links::add_to(&mut environment) } else { Ok(None) };
        let links = links.unwrap_or_else(|error| {
            warn!("a case's srun may leave its node and cores: {error:#}; set a writable TMPDIR");
            None
        });
        let case_variables = CaseVariables::add_to(&mut environment, host);
        let folder = |slot| environment.session_folder(slot).map(|(name, path)| entry(name, path));
        Self {
            entries: environment.entries(),
            case_variables,
            session_folders: (0..host.most_cases).map(folder).collect(),
            _srun: links,
            plain: PlainLines::new(environment),
        }
    }

    fn packed(mut environment: Environment, host: Host) -> Self {
        environment.unbind_ranks();
        environment.pack_on(&node_name(), host.cpus);
        environment.set(THREADS, "1");
        Self::new(environment, Host { usual: Request::ONE_CPU, ..host })
    }
}

impl Spawner {
    pub fn new(setup: &Setup) -> Result<Self> {
        enter(&setup.dir)?;
        Ok(Self {
            dir: setup.dir.clone(),
            case_dirs: setup.case_dirs,
            node_folder: setup.packing.as_ref().map(|it| it.node_folder().into()),
            host: setup.host,
            slots: setup.slots.clone(),
            limits_memory: setup.limits_memory,
            saving: setup.saving.clone(),
            environment: setup.environment.clone(),
            usual: Surroundings::new(setup.environment.clone(), setup.host),
            packed: None,
            nothing: File::open("/dev/null")?,
        })
    }

    /// The process leads a group of its own. `pipes` become its descriptors from 1 up.
    pub fn spawn(
        &mut self,
        assignment: &Assignment,
        slot: u32,
        pipes: Vec<OwnedFd>,
    ) -> Result<Pid> {
        let dir = self.make_dir_of(assignment.case, slot)?;
        // The worker moves there itself, and so learns why it cannot, as when a file is in the
        // folder's place. Only this case then fails.
        let refusal = self
            .case_dirs
            .then(|| enter(&dir).err())
            .flatten()
            .map(|error| Command::Line(failing_line(&format!("farm: {error:#}"), 126)));
        let command = refusal.as_ref().unwrap_or(&assignment.command);
        let mut own = self.variables(assignment, slot, &dir);
        let has_job = |request: Request| request.cpus_from == CpusFrom::Job;
        let surroundings = match has_job(self.host.usual) && !has_job(assignment.request) {
            true => (self.packed)
                .get_or_insert_with(|| Surroundings::packed(self.environment.clone(), self.host)),
            false => &mut self.usual,
        };
        let of_request = surroundings.case_variables.of(assignment);
        // What the workload has set itself stays.
        let is_unset = |(name, _): &&_| assignment.variables.iter().all(|(set, _)| set != name);
        own.extend(of_request.iter().filter(is_unset).map(|(name, value)| entry(name, value)));
        own.extend(surroundings.session_folders[slot as usize].clone());
        let direct = surroundings.plain.resolve(command);
        // bash sets `_` to the program's path, by which some programs find their own files.
        own.extend(direct.as_ref().map(|(program, _)| entry("_", program)));
        let inherited =
            surroundings.entries.iter().filter(|old| !own.iter().any(|new| same_name(new, old)));
        let environment: Vec<&CStr> = inherited.chain(&own).map(CString::as_c_str).collect();

        let pipes = above_their_targets(pipes)?;
        let mut descriptors = vec![self.nothing.as_raw_fd()];
        descriptors.extend(pipes.iter().map(AsRawFd::as_raw_fd));
        let execute = |program: &Path, words: &[&str]| -> Result<Pid> {
            let words: Vec<_> = words.iter().map(|w| CString::new(*w)).collect::<Result<_, _>>()?;
            let program = CString::new(program.as_os_str().as_bytes())?;
            Ok(exec::start(&program, &words, &environment, &descriptors)?)
        };

        let _pin = Pin::to(&assignment.cpus)?;
        let memory_limit =
            Some(assignment.request.memory).filter(|mb| self.limits_memory && *mb > 0);
        // If the direct start fails, bash takes over. It gives the usual message and exit code, or
        // runs a script that has no `#!` line.
        if memory_limit.is_none()
            && let Some((program, words)) = direct
            && let Ok(pid) = execute(&program, &words)
        {
            return Ok(pid);
        }
        let (script, arguments) = match command {
            Command::Line(line) => (line.as_str(), &[][..]),
            Command::Words(words) => (EXECUTE, &words[..]),
        };
        let limit = memory_limit.map(|mb| format!("ulimit -v {}; ", u64::from(mb) << 10));
        let script = limit.unwrap_or_default() + script;
        let mut words = vec!["bash", "-c", "--", &script, "bash"];
        words.extend(arguments.iter().map(String::as_str));
        execute(Path::new(BASH), &words)
            .with_context(|| format!("cannot start {BASH} for case {}", assignment.case))
    }

    /// Moves the worker out of a folder that will be deleted, where it could not run Slurm's commands.
    pub fn leave_packed_folder(&self) {
        _ = self.node_folder.as_deref().map(enter);
    }

    fn variables(&self, assignment: &Assignment, slot: u32, dir: &Path) -> Vec<CString> {
        let given = self.slots[slot as usize].iter().chain(&assignment.variables);
        let given = given.map(|(name, value)| entry(name, value));
        let mark =
            |it: &Saving| entry(savers::VARIABLE, format!("{}.{}", it.mark, assignment.case));
        let given = given.chain(self.saving.as_ref().map(mark));
        let pipes = assignment.pipe_forwards.iter().zip(STDERR_FILENO + 1..);
        let pipes = pipes.map(|(name, number)| entry(name, number.to_string()));
        given.chain(pipes).chain([entry("PWD", dir)]).collect()
    }

    fn make_dir_of(&self, case: CaseId, slot: u32) -> Result<PathBuf> {
        if let Some(node_folder) = &self.node_folder {
            return Ok(case_dir(&mirror_of(&self.dir, node_folder, slot), case));
        }
        if !self.case_dirs {
            return Ok(self.dir.clone());
        }
        let dir = case_dir(&self.dir, case);
        if_new(fs::create_dir(&dir)).with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(dir)
    }
}

fn same_name(one: &CStr, other: &CStr) -> bool {
    let pairs = one.to_bytes().iter().zip(other.to_bytes());
    pairs.take_while(|(a, b)| a == b).any(|(byte, _)| *byte == b'=')
}

/// Moves pipes above the descriptors that they will have in the case, so that placing one does not
/// close another. Those descriptors are low, since `sh` takes only one digit.
fn above_their_targets(pipes: Vec<OwnedFd>) -> Result<Vec<OwnedFd>> {
    let lowest = STDOUT_FILENO + pipes.len() as i32;
    let lift = |pipe: OwnedFd| {
        if pipe.as_raw_fd() >= lowest {
            return Ok(pipe);
        }
        let copy = fcntl(&pipe, FcntlArg::F_DUPFD_CLOEXEC(lowest))?;
        // SAFETY: the descriptor is new, and nothing else has it.
        Ok(unsafe { OwnedFd::from_raw_fd(copy) })
    };
    pipes.into_iter().map(lift).collect()
}

fn enter(dir: &Path) -> Result<()> {
    std::env::set_current_dir(dir).with_context(|| format!("cannot enter {}", dir.display()))
}
