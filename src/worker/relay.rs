//! Carries Slurm's signals from the process that gets them to the worker.
//!
//! With cgroups, Slurm signals only the processes that it started itself. The worker lies an
//! unknown way below one of them, behind shells, pipes or an MPI launcher. So that process runs a
//! relay, which listens on a socket of the node, and the worker follows it there. The end of the
//! connection tells the worker to stop, so it also stops if the relay is killed.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal::{self, SIGCONT, SIGTERM};
use nix::sys::signal::kill;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{Pid, getuid};

use super::Signals;

/// A message is one byte: one of these, or the number of a signal that is a warning.
const UP_TO_DATE: u8 = 0;
const CONTINUED: u8 = u8::MAX;

/// What a relay has passed on, or noticed.
#[derive(Clone, Copy)]
pub enum Notice {
    Stop,
    Warning(Signal),
    Suspended,
    Resumed,
}

pub struct Relay {
    listener: Option<UnixListener>,
    signals: Signals,
    followers: Vec<(UnixStream, Pid)>,
    /// The warnings so far, as messages.
    warnings: Vec<u8>,
    is_stopping: bool,
}

impl Relay {
    pub fn new_name() -> String {
        format!("farm-{:016x}", fastrand::u64(..))
    }

    /// If the node already has a relay of that name, workers follow that one.
    pub fn open(name: &str, signals: Signals) -> Result<Self> {
        let listener = match UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => None,
            bound => Some(bound?),
        };
        listener.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        Ok(Self { listener, signals, followers: vec![], warnings: vec![], is_stopping: false })
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// Runs the command, and returns once it and every follower have ended.
    ///
    /// The relay itself sends the command no signal. `on_notice` may: it gets the command's
    /// process, unless that has ended or is a follower.
    pub fn run(
        &mut self,
        mut command: Command,
        mut on_notice: impl FnMut(Notice, Option<Pid>),
    ) -> io::Result<ExitStatus> {
        Signals::restore_for(&mut command);
        // SAFETY: this is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(set_pdeathsig(SIGTERM)?)) };
        let mut child = command.spawn()?;
        // It holds the child's ends of any pipes.
        drop(command);
        let pid = Pid::from_raw(child.id() as i32);
        loop {
            self.admit_followers();
            let notices = self.pass_on_signals().map_err(io::Error::other)?;
            let status = child.try_wait()?;
            let is_follower = self.followers.iter().any(|(_, it)| *it == pid);
            let to_tell = (status.is_none() && !is_follower).then_some(pid);
            notices.into_iter().for_each(|notice| on_notice(notice, to_tell));
            match status {
                Some(status) if self.followers.is_empty() => return Ok(status),
                // A script's trap may end it at a warning, and a warning must end no case.
                Some(_) if self.warnings.is_empty() => self.stop_followers(),
                _ => {}
            }
            self.sleep()?;
        }
    }

    fn admit_followers(&mut self) {
        while let Some(Ok((stream, _))) = self.listener.as_ref().map(UnixListener::accept) {
            let Some(pid) = own_process_at(&stream) else { continue };
            _ = (&stream).write_all(&self.warnings);
            _ = match self.is_stopping {
                true => stream.shutdown(Shutdown::Write),
                false => (&stream).write_all(&[UP_TO_DATE]),
            };
            self.followers.push((stream, pid));
        }
    }

    fn pass_on_signals(&mut self) -> Result<Vec<Notice>> {
        let (arrived, mut notices) = (self.signals.take()?, Vec::new());
        notices.extend(arrived.suspended.then_some(Notice::Suspended));
        if arrived.continued {
            self.send(CONTINUED);
            notices.push(Notice::Resumed);
        }
        for signal in arrived.warnings {
            self.warnings.push(signal as u8);
            self.send(signal as u8);
            notices.push(Notice::Warning(signal));
        }
        if arrived.stop.is_some() && !self.is_stopping {
            self.is_stopping = true;
            self.stop_followers();
            notices.push(Notice::Stop);
        }
        Ok(notices)
    }

    fn send(&self, message: u8) {
        self.followers.iter().for_each(|(stream, _)| drop((&*stream).write_all(&[message])));
    }

    fn stop_followers(&self) {
        self.followers.iter().for_each(|(stream, _)| drop(stream.shutdown(Shutdown::Write)));
    }

    /// Waits for a signal, or for a follower to come or go.
    fn sleep(&mut self) -> io::Result<()> {
        let followers = self.followers.iter().map(|(stream, _)| stream.as_fd());
        let others = self.listener.iter().map(AsFd::as_fd).chain([self.signals.as_fd()]);
        let watch = |descriptor| PollFd::new(descriptor, PollFlags::POLLIN);
        let mut watched = Vec::from_iter(followers.chain(others).map(watch));
        match poll(&mut watched, PollTimeout::NONE) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        // A follower writes nothing, so any event is its end.
        let mut has_ended =
            Vec::from_iter(watched.iter().map(|it| it.any() == Some(true))).into_iter();
        self.followers.retain(|_| has_ended.next() != Some(true));
        Ok(())
    }
}

/// Makes what the relay passes on arrive among `signals`, beginning with what it already has.
/// Returns false if there is no such relay within reach.
pub fn follow(name: &str, signals: &Signals) -> Result<bool> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).ok();
    let Some(stream) = stream.filter(|stream| own_process_at(stream).is_some()) else {
        return Ok(false);
    };
    // It stays open until this process ends, which is what the relay waits for.
    let mut stream: &UnixStream = Box::leak(Box::new(stream));
    let (warn, raise) = (signals.warner(), |signal| _ = kill(Pid::this(), signal));
    let mut catch_up = move || {
        let mut message = [0];
        while stream.read_exact(&mut message).is_ok() {
            match message[0] {
                UP_TO_DATE => return,
                CONTINUED => raise(SIGCONT),
                number => Signal::try_from(i32::from(number)).into_iter().for_each(&warn),
            }
        }
        raise(SIGTERM);
    };
    catch_up();
    std::thread::Builder::new().spawn(catch_up)?;
    Ok(true)
}

/// The process at the other end, if it is this user's. Any user can reach an abstract socket.
fn own_process_at(stream: &UnixStream) -> Option<Pid> {
    let peer = getsockopt(stream, PeerCredentials).ok()?;
    (peer.uid() == getuid().as_raw()).then(|| Pid::from_raw(peer.pid()))
}
