//! Starts a case's process. Nothing else in farm does.
//!
//! This file prepares a [`Launch`], and reads afterwards how it went. `direct` says whether a line
//! needs bash, `exec` makes the process, and `launch` has the steps that the process takes.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ffi::{CString, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::rc::Rc;

use anyhow::{Context, Error, Result};
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{STDERR_FILENO, STDOUT_FILENO};
use nix::unistd::Pid;

use super::case_dirs::case_dir;
use super::direct::{self, Expanded};
use super::environment::entry;
use super::exec::{Child, Launched};
use super::launch::{BASH, Bash, Direct, Launch, Step, Strings};
use super::packing::mirror_of;
use super::process::Remark;
use super::programs::{Programs, Search};
use super::surroundings::Surroundings;
use super::{
    Assignment, Command, Environment, Saving, Setup, Variables, affinity, killed, savers, signals,
};
use crate::case::CaseId;
use crate::request::{CpusFrom, Request};
use crate::schedule::Host;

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
    programs: Programs,
    nothing: File,
    guardians_pipe: RawFd,
    signals_to_reset: Rc<[c_int]>,
    unreaped: HashMap<Pid, Unreaped>,
}

struct Unreaped {
    child: Child,
    case: CaseId,
    /// Set if it was meant to start directly.
    search: Option<Search>,
    /// Set if it has redirections. bash would then have stayed, to report a death by a signal.
    redirected_line: Option<String>,
}

impl Spawner {
    /// Cases without a folder of their own run where the worker is.
    pub fn new(setup: &Setup, guardians_pipe: RawFd) -> Result<Self> {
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
            programs: Programs::default(),
            nothing: File::open("/dev/null")?,
            guardians_pipe,
            signals_to_reset: signals::not_for_cases().collect(),
            unreaped: HashMap::new(),
        })
    }

    /// The process leads a group of its own. `pipes` become its descriptors from 1 up.
    pub fn spawn(
        &mut self,
        assignment: &Assignment,
        slot: u32,
        pipes: Vec<OwnedFd>,
    ) -> Result<Pid> {
        let Assignment { case, command, request, .. } = assignment;
        let dir = self.dir_of(*case, slot);
        let mut own = self.variables(assignment, slot, &dir);
        let has_job = |request: Request| request.cpus_from == CpusFrom::Job;
        let surroundings = match has_job(self.host.usual) && !has_job(*request) {
            true => (self.packed)
                .get_or_insert_with(|| Surroundings::packed(self.environment.clone(), self.host)),
            false => &mut self.usual,
        };
        let of_request = surroundings.case_variables.of(assignment);
        // What the workload has set itself stays.
        let is_unset = |(name, _): &&_| assignment.variables.iter().all(|(set, _)| set != name);
        own.extend(of_request.iter().filter(is_unset).map(|(name, value)| entry(name, value)));
        own.extend(surroundings.session_folders[slot as usize].clone());

        let memory_limit = Some(request.memory).filter(|mb| self.limits_memory && *mb > 0);
        let (direct, script, search) = match memory_limit {
            None => direct_start(command, surroundings, &own, &self.programs)?,
            Some(mb) => {
                (None, format!("ulimit -v {}; {}", u64::from(mb) << 10, script(command)), None)
            }
        };
        let is_redirected = direct.as_ref().is_some_and(|it| !it.redirections.is_empty());
        let redirected_line = is_redirected.then(|| script.clone());
        let environment = Strings::environment(own, &surroundings.entries);
        let bash = Bash::new(CString::new(script)?, arguments(command)?, environment);

        let pipes = above_their_targets(pipes)?;
        let mut descriptors = vec![self.nothing.as_raw_fd()];
        descriptors.extend(pipes.iter().map(AsRawFd::as_raw_fd));
        let cpus = Some(&assignment.cpus).filter(|cpus| !cpus.is_empty());
        let cpus = cpus.map(|cpus| affinity::set_from(cpus)).transpose()?;
        let dir = CString::new(dir.as_os_str().as_bytes())?;
        let dir = self.case_dirs.then_some((dir, self.node_folder.is_none()));
        let (to_close, to_reset) = (self.guardians_pipe, self.signals_to_reset.clone());
        let launch = Launch { descriptors, to_close, to_reset, cpus, dir, direct, bash };
        let child = Child::start(launch).with_context(|| cannot_start(*case))?;
        let pid = child.pid;
        self.unreaped.insert(pid, Unreaped { child, case: *case, search, redirected_line });
        Ok(pid)
    }

    /// Returns the status that a case ends with, and anything that the worker must add to that.
    ///
    /// # Safety
    ///
    /// The process must have ended.
    pub unsafe fn reaped(&mut self, pid: Pid, status: ExitStatus) -> (ExitStatus, Option<Remark>) {
        let Some(Unreaped { child, case, search, redirected_line }) = self.unreaped.remove(&pid)
        else {
            return (status, None);
        };
        // SAFETY: the caller has seen it end.
        let Launched { launch, program, fault } = unsafe { child.finish() };
        if let Some((search, direct)) = search.zip(launch.direct) {
            self.programs.learn(search, program.map(|at| &direct.programs[at]));
        }
        let Some((step, error)) = fault else {
            let (status, message) = match redirected_line {
                Some(line) => killed::as_bash_reports(status, pid, &line),
                None => (status, None),
            };
            return (status, message.map(Remark::Stderr));
        };
        let dir = launch.dir.map(|(dir, _)| dir).unwrap_or_default();
        let (dir, error) = (dir.to_string_lossy(), io::Error::from(error));
        let what = match step {
            // Only this case fails, as when a file is in its folder's place.
            Step::EnterDir => {
                let line = format!("farm: cannot enter {dir}: {error}");
                return (status, Some(Remark::Stderr(line)));
            }
            Step::MakeDir => format!("cannot create {dir}"),
            Step::Pin => "cannot set the CPU affinity".into(),
            Step::Prepare | Step::StartBash => cannot_start(case),
        };
        (status, Some(Remark::NoStart(Error::new(error).context(what))))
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

    fn dir_of(&self, case: CaseId, slot: u32) -> PathBuf {
        match &self.node_folder {
            Some(node_folder) => case_dir(&mirror_of(&self.dir, node_folder, slot), case),
            None if self.case_dirs => case_dir(&self.dir, case),
            None => self.dir.clone(),
        }
    }
}

/// Returns the direct start if there can be one, the script for bash, and what program is sought.
fn direct_start(
    command: &Command,
    surroundings: &mut Surroundings,
    own: &[CString],
    programs: &Programs,
) -> Result<(Option<Direct>, String, Option<Search>)> {
    let expanded = match command {
        Command::Line(line) => surroundings
            .startup()
            .and_then(|(startup, entries)| Some((direct::expand(line, startup, own)?, entries))),
        Command::Words(words) => {
            let path = surroundings.environment.get("PATH").unwrap_or_default().as_bytes();
            let search = Search::new(words.first().map_or(b"", |name| name.as_bytes()), path);
            let (assignments, redirections) = Default::default();
            let (words, script) = (arguments(command)?, EXECUTE.into());
            Some((
                Expanded { search, words, assignments, redirections, script },
                &surroundings.entries,
            ))
        }
    };
    let Some((Expanded { search, words, assignments, redirections, script }, shared)) = expanded
    else {
        return Ok((None, script(command).into(), None));
    };
    let own = [c"_=".into()].into_iter().chain(own.iter().cloned()).chain(assignments);
    let (words, environment) = (Strings::new(words), Strings::environment(own.collect(), shared));
    let direct =
        Direct { redirections, programs: programs.candidates(&search), words, environment };
    Ok((Some(direct), script, Some(search)))
}

fn script(command: &Command) -> &str {
    match command {
        Command::Line(line) => line,
        Command::Words(_) => EXECUTE,
    }
}

fn arguments(command: &Command) -> Result<Vec<CString>> {
    let Command::Words(words) = command else { return Ok(Vec::new()) };
    Ok(words.iter().map(|word| CString::new(word.as_str())).collect::<Result<_, _>>()?)
}

fn cannot_start(case: CaseId) -> String {
    format!("cannot start {BASH} for case {case}")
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
