//! Loops that only start a program and wait for it, two at a time. Each returns cases a second.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, posix_spawn};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

pub fn on_one_thread(words: &[&str], cases: usize) -> Result<f64> {
    let (program, start) = (Program::new(words)?, Instant::now());
    for step in 0..cases + 2 {
        if step >= 2 {
            program.reap(None)?;
        }
        if step < cases {
            program.start()?;
        }
    }
    Ok(cases as f64 / start.elapsed().as_secs_f64())
}

/// `posix_spawn` blocks until the `exec`, so a thread for each slot is faster than one for both.
pub fn on_two_threads(words: &[&str], cases: usize) -> Result<f64> {
    let fill_slot = || {
        let program = Program::new(words)?;
        (0..cases / 2).try_for_each(|_| program.reap(Some(program.start()?)))
    };
    let start = Instant::now();
    thread::scope(|scope| {
        let other = scope.spawn(fill_slot);
        fill_slot().and(other.join().expect("it does not panic"))
    })?;
    Ok(cases as f64 / start.elapsed().as_secs_f64())
}

struct Program {
    words: Vec<CString>,
    environment: Vec<CString>,
    actions: PosixSpawnFileActions,
    attributes: PosixSpawnAttr,
}

impl Program {
    fn new(words: &[&str]) -> Result<Self> {
        let variables = std::env::vars_os()
            .map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()));
        Ok(Self {
            words: words.iter().map(|word| CString::new(*word)).collect::<Result<_, _>>()?,
            environment: variables.collect::<Result<_, _>>()?,
            actions: PosixSpawnFileActions::init()?,
            attributes: PosixSpawnAttr::init()?,
        })
    }

    fn start(&self) -> Result<Pid> {
        let Self { words, environment, actions, attributes } = self;
        Ok(posix_spawn(words[0].as_c_str(), actions, attributes, words, environment)?)
    }

    /// Waits for `child`, or else for any child.
    fn reap(&self, child: Option<Pid>) -> Result<()> {
        let status = waitpid(child, None)?;
        ensure!(matches!(status, WaitStatus::Exited(_, 0)), "{:?}: {status:?}", self.words);
        Ok(())
    }
}
