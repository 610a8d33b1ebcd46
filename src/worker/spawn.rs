//! Starts a case's process. Nothing else in farm does.

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::libc::{STDERR_FILENO, STDIN_FILENO, STDOUT_FILENO};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::environment::entry;
use super::plain::PlainLines;
use super::{Assignment, Setup};
use crate::case::CaseId;
use crate::store::files::if_new;

const BASH: &str = "/bin/bash";
const PER_CASE_VARIABLES: [&str; 5] = ["ID", "COMM", "FARM_SLOT", "METAJOB_ID", "PWD"];

pub fn case_dir(farm_dir: &Path, case: CaseId) -> PathBuf {
    farm_dir.join(format!("RUN{case}"))
}

pub struct Spawner {
    farm_dir: PathBuf,
    case_dirs: bool,
    metajob_ids: Vec<String>,
    environment: Vec<CString>,
    plain: PlainLines,
    attributes: PosixSpawnAttr,
    nothing: File,
}

impl Spawner {
    pub fn new(setup: &Setup) -> Result<Self> {
        let mut environment = setup.environment.clone();
        PER_CASE_VARIABLES.iter().for_each(|name| environment.remove(name));
        environment.set("FARM_DIR", &setup.farm_dir);
        enter(&setup.farm_dir)?;
        Ok(Self {
            farm_dir: setup.farm_dir.clone(),
            case_dirs: setup.case_dirs,
            metajob_ids: setup.metajob_ids.clone(),
            environment: environment.entries(),
            plain: PlainLines::new(environment),
            attributes: attributes()?,
            nothing: File::open("/dev/null")?,
        })
    }

    /// The process leads a group of its own, and writes to `stdout` and `stderr`.
    pub fn spawn(
        &mut self,
        Assignment { case, command }: &Assignment,
        slot: u32,
        [stdout, stderr]: [OwnedFd; 2],
    ) -> Result<Pid> {
        let dir = self.enter_dir_of(*case)?;
        let own = [
            entry("ID", case.to_string()),
            entry("COMM", command),
            entry("FARM_SLOT", slot.to_string()),
            entry("METAJOB_ID", &self.metajob_ids[slot as usize]),
            entry("PWD", dir),
        ];
        let environment: Vec<&CStr> = self.environment.iter().chain(&own).map(|e| &**e).collect();

        let mut actions = PosixSpawnFileActions::init()?;
        actions.add_dup2(self.nothing.as_raw_fd(), STDIN_FILENO)?;
        actions.add_dup2(stdout.as_raw_fd(), STDOUT_FILENO)?;
        actions.add_dup2(stderr.as_raw_fd(), STDERR_FILENO)?;
        let execute = |program: &Path, words: &[&str]| -> Result<Pid> {
            let words: Vec<_> = words.iter().map(|w| CString::new(*w)).collect::<Result<_, _>>()?;
            Ok(posix_spawn(program, &actions, &self.attributes, &words, &environment)?)
        };

        // Where that fails, bash has the answer: a message and an exit code, or, for a script
        // without a shebang, running it.
        if let Some((program, words)) = self.plain.split(command)
            && let Ok(pid) = execute(&program, &words)
        {
            return Ok(pid);
        }
        execute(Path::new(BASH), &["bash", "-c", "--", command])
            .with_context(|| format!("cannot start {BASH} for case {case}"))
    }

    /// The worker moves there itself, as the C library of older clusters cannot move the child.
    fn enter_dir_of(&self, case: CaseId) -> Result<PathBuf> {
        if !self.case_dirs {
            return Ok(self.farm_dir.clone());
        }
        let dir = case_dir(&self.farm_dir, case);
        if_new(fs::create_dir(&dir)).with_context(|| format!("cannot create {}", dir.display()))?;
        enter(&dir)?;
        Ok(dir)
    }
}

fn enter(dir: &Path) -> Result<()> {
    std::env::set_current_dir(dir).with_context(|| format!("cannot enter {}", dir.display()))
}

/// Undoes what the worker did to its own signals.
fn attributes() -> Result<PosixSpawnAttr> {
    use Signal::{SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ};
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_pgroup(Pid::from_raw(0))?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_sigdefault(&SigSet::from_iter([SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ]))?;
    attributes.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETPGROUP
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
    )?;
    Ok(attributes)
}
