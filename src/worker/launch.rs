//! The steps that a case's new process takes, up to executing its program.
//!
//! Every step that touches a file is here, so a slow or hung file system holds up only that case.
//! The process still shares the worker's memory (see [`super::exec`]). So no step may allocate, lock,
//! panic or call the C library, and the worker prepares all that they need in a [`Launch`].

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::os::fd::RawFd;
use std::ptr::null;
use std::rc::Rc;

use nix::errno::Errno;
use nix::libc::{self, AT_FDCWD};
use nix::sched::CpuSet;

use super::syscall::call;

pub const BASH: &str = "/bin/bash";
const BASH_FILE: &CStr = c"/bin/bash";
/// The size of the kernel's sets of signals.
const SIGNAL_SET: usize = 8;

pub struct Launch {
    /// These become the process's 0, 1, 2 and so on, in turn. So none may be a number that an earlier
    /// one replaces.
    pub descriptors: Vec<RawFd>,
    /// One of the worker's descriptors, which a start that hangs must not keep open.
    pub to_close: RawFd,
    /// The signals to give their default action.
    pub to_reset: Rc<[c_int]>,
    pub cpus: Option<CpuSet>,
    /// The folder to work in, and whether to make it first.
    pub dir: Option<(CString, bool)>,
    pub direct: Option<Direct>,
    /// Runs the command if it is not `direct`. It also takes over from a direct start that fails, to
    /// give its usual message and exit code, or to run a script that has no `#!` line.
    pub bash: Bash,
}

/// How to execute the program without bash.
pub struct Direct {
    pub redirections: Vec<Redirect>,
    /// The files that may be the program, in turn, each after `_=`. bash sets that variable, and some
    /// programs find their own files by it.
    pub programs: Rc<[CString]>,
    pub words: Strings,
    /// The first is a placeholder for `_`.
    pub environment: Strings,
}

pub struct Redirect {
    pub descriptors: &'static [RawFd],
    pub to: RedirectTo,
    /// The length of its text in [`Bash::script`].
    pub length: usize,
}

pub enum RedirectTo {
    /// A path, and the flags for opening it.
    File(CString, c_int),
    Descriptor(RawFd),
}

pub struct Bash {
    /// Begins with the direct start's redirections, so that those that are done can be cut off.
    script: CString,
    words: Strings,
    environment: Strings,
}

/// A list of strings as `execve` takes it.
pub struct Strings {
    pointers: Vec<Cell<*const c_char>>,
    _owners: (Vec<CString>, Option<Rc<[CString]>>),
}

/// A step that can fail, and end the process.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Prepare,
    Pin,
    MakeDir,
    EnterDir,
    StartBash,
}

impl Launch {
    /// Takes the steps, and returns only if one fails. `program` is set to the place in
    /// [`Direct::programs`] of the file that has been executed.
    pub fn run(&self, program: &Cell<Option<usize>>) -> Result<(), (Step, Errno)> {
        let during = |step| move |error| (step, error);
        self.prepare().map_err(during(Step::Prepare))?;
        // SAFETY: each pointer is to a value of the type that its call expects.
        unsafe {
            if let Some(cpus) = &self.cpus {
                call(libc::SYS_sched_setaffinity, [0, size_of::<CpuSet>(), address(cpus), 0])
                    .map_err(during(Step::Pin))?;
            }
            if let Some((dir, is_to_make)) = &self.dir {
                let (here, dir) = (AT_FDCWD as usize, dir.as_ptr() as usize);
                if *is_to_make
                    && let Err(error) = call(libc::SYS_mkdirat, [here, dir, 0o777, 0])
                    && error != Errno::EEXIST
                {
                    return Err((Step::MakeDir, error));
                }
                call(libc::SYS_chdir, [dir, 0, 0, 0]).map_err(during(Step::EnterDir))?;
            }
        }
        let done = self.direct.as_ref().map_or(0, |direct| direct.run(program));
        self.bash.words.replace(Bash::SCRIPT_AT, self.bash.script.as_ptr().wrapping_add(done));
        execute(BASH_FILE.as_ptr(), &self.bash.words, &self.bash.environment)
            .map_err(during(Step::StartBash))
    }

    /// Makes the process the leader of a group, with its descriptors, and ready for signals.
    fn prepare(&self) -> nix::Result<()> {
        // SAFETY: both pointers are to values as large as the kernel's.
        unsafe {
            call(libc::SYS_setpgid, [0; 4])?;
            call(libc::SYS_close, [self.to_close as usize, 0, 0, 0])?;
            self.descriptors.iter().zip(0..).try_for_each(|(from, to)| duplicate(*from, to))?;
            // Zeroes are the kernel's `sigaction` for the default.
            let default = [0_usize; 4];
            for signal in self.to_reset.iter() {
                call(libc::SYS_rt_sigaction, [*signal as usize, address(&default), 0, SIGNAL_SET])?;
            }
            let (how, none) = (libc::SIG_SETMASK as usize, 0_u64);
            call(libc::SYS_rt_sigprocmask, [how, address(&none), 0, SIGNAL_SET]).map(drop)
        }
    }
}

impl Direct {
    /// Returns only if a step fails, with the offset in [`Bash::script`] from which bash must go on.
    fn run(&self, program: &Cell<Option<usize>>) -> usize {
        let mut done = 0;
        for redirection in &self.redirections {
            if redirection.apply().is_err() {
                return done;
            }
            done += redirection.length;
        }
        let path = |entry: &CString| entry.as_ptr().wrapping_add("_=".len());
        let may_execute = |entry: &CString| {
            let arguments = [AT_FDCWD as usize, path(entry) as usize, libc::X_OK as usize, 0];
            // SAFETY: the path ends in a zero.
            self.programs.len() == 1 || unsafe { call(libc::SYS_faccessat, arguments) }.is_ok()
        };
        if let Some((at, entry)) = self.programs.iter().enumerate().find(|it| may_execute(it.1)) {
            self.environment.replace(0, entry.as_ptr());
            program.set(Some(at));
            _ = execute(path(entry), &self.words, &self.environment);
            program.set(None);
        }
        done
    }
}

impl Redirect {
    fn apply(&self) -> nix::Result<()> {
        let source = match &self.to {
            RedirectTo::Descriptor(number) => *number,
            RedirectTo::File(path, flags) => {
                let flags = (flags | libc::O_CLOEXEC) as usize;
                let arguments = [AT_FDCWD as usize, path.as_ptr() as usize, flags, 0o666];
                // SAFETY: the path ends in a zero.
                unsafe { call(libc::SYS_openat, arguments)? as RawFd }
            }
        };
        self.descriptors.iter().try_for_each(|to| duplicate(source, *to))
    }
}

impl Bash {
    const SCRIPT_AT: usize = 3;

    pub fn new(script: CString, arguments: Vec<CString>, environment: Strings) -> Self {
        let words = [c"bash", c"-c", c"--", c"", c"bash"].map(CString::from);
        Self {
            script,
            words: Strings::new(words.into_iter().chain(arguments).collect()),
            environment,
        }
    }
}

impl Strings {
    pub fn new(strings: Vec<CString>) -> Self {
        Self { pointers: pointers(strings.iter()), _owners: (strings, None) }
    }

    /// An environment, whose entries are each `NAME=value`. Of two with one name, an `own` wins over
    /// a `shared`, and a later over an earlier.
    pub fn environment(own: Vec<CString>, shared: &Rc<[CString]>) -> Self {
        let is_among =
            |entry: &CStr, others: &[CString]| others.iter().any(|it| same_name(it, entry));
        let latest = own.iter().enumerate().filter(|(at, it)| !is_among(it, &own[at + 1..]));
        let entries = latest.map(|it| it.1).chain(shared.iter().filter(|it| !is_among(it, &own)));
        Self { pointers: pointers(entries), _owners: (own, Some(shared.clone())) }
    }

    fn replace(&self, at: usize, string: *const c_char) {
        self.pointers.get(at).inspect(|pointer| pointer.set(string));
    }
}

fn pointers<'a>(strings: impl Iterator<Item = &'a CString>) -> Vec<Cell<*const c_char>> {
    strings.map(|string| string.as_ptr()).chain([null()]).map(Cell::new).collect()
}

fn same_name(one: &CStr, other: &CStr) -> bool {
    let pairs = one.to_bytes().iter().zip(other.to_bytes());
    pairs.take_while(|(a, b)| a == b).any(|(byte, _)| *byte == b'=')
}

fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value) as usize
}

fn duplicate(from: RawFd, to: RawFd) -> nix::Result<()> {
    if from == to {
        return Ok(());
    }
    // SAFETY: the descriptors are the new process's own.
    unsafe { call(libc::SYS_dup3, [from as usize, to as usize, 0, 0]) }.map(drop)
}

fn execute(path: *const c_char, words: &Strings, environment: &Strings) -> nix::Result<()> {
    let [words, environment] = [words, environment].map(|list| list.pointers.as_ptr() as usize);
    // SAFETY: both lists end in null, and all strings in a zero.
    unsafe { call(libc::SYS_execve, [path as usize, words, environment, 0]) }.map(drop)
}
