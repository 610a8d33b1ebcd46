//! Runs a call of a Python function as a case, in an interpreter that has run earlier calls.
//!
//! Starting Python and importing numpy take longer than many calls do. So the case's own process,
//! `farm call`, only hands the call to its slot's `keeper`, waits, and exits with the call's code. The
//! keeper has an `interpreter`, which joins the case's process group and writes to the case's pipes
//! until the call is over. The worker therefore ends, suspends and records a call like any case.

mod interpreter;
pub mod keeper;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{Pid, getuid};
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::worker::{WORKER_MARK, affinity};

/// A keeper may leave just as a call comes, so the call tries more than once.
const TRIES: usize = 5;

/// What a case sends to its keeper. The keeper answers with one byte when it has taken the call,
/// and then with the exit code.
#[derive(Serialize, Deserialize)]
struct Call {
    python: PathBuf,
    /// Where the interpreter finds the function and its arguments: a file, a colon, and more.
    address: String,
    variables: BTreeMap<OsString, OsString>,
    cpus: Vec<usize>,
}

/// Runs the call, and returns its exit code. As in a shell, that is 128 plus the signal if the
/// interpreter was killed.
pub fn run(python: PathBuf, address: String) -> Result<u8> {
    let (Ok(worker), Ok(slot)) = (env::var(WORKER_MARK), env::var("FARM_SLOT")) else {
        bail!(Problem::new("a call runs only as a case", "submit it with slurm_farm.Executor"));
    };
    let name = SocketAddr::from_abstract_name(format!("farm-calls-{worker}.{slot}"))?;
    let call =
        Call { python, address, variables: env::vars_os().collect(), cpus: affinity::current()? };
    let message = postcard::to_stdvec(&call)?;
    let mut tries = 1;
    let mut keeper = loop {
        match hand_over(&message, &name, &worker) {
            Err(_) if tries < TRIES => tries += 1,
            result => break result.context("cannot reach the process that keeps Python")?,
        }
    };
    read_byte(&mut keeper).context("the process that keeps Python was killed during the call")
}

/// Returns the connection to a keeper that has taken the call.
fn hand_over(message: &[u8], name: &SocketAddr, worker: &str) -> io::Result<UnixStream> {
    let mut stream = match UnixStream::connect_addr(name) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            keeper::start(UnixListener::bind_addr(name)?, worker)?;
            UnixStream::connect_addr(name)
        }
        stream => stream,
    }?;
    own_peer(&stream)?;
    stream.write_all(message)?;
    stream.shutdown(Shutdown::Write)?;
    read_byte(&mut stream).map(|_| stream)
}

/// The process at the other end, unless it is another user's. Anyone on the node can use the
/// socket's name.
fn own_peer(stream: &UnixStream) -> io::Result<Pid> {
    let peer = getsockopt(stream, PeerCredentials)?;
    match peer.uid() == getuid().as_raw() {
        true => Ok(Pid::from_raw(peer.pid())),
        false => Err(io::Error::new(ErrorKind::PermissionDenied, "another user has its socket")),
    }
}

fn read_byte(stream: &mut UnixStream) -> io::Result<u8> {
    let mut byte = [0];
    stream.read_exact(&mut byte).map(|()| byte[0])
}
