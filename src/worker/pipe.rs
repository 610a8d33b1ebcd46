//! The worker's end of a pipe from a case.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::epoll::{Epoll, EpollEvent, EpollFlags};
use nix::unistd::pipe2;

/// Reading from it never waits.
pub struct Pipe {
    file: File,
    epoll: Rc<Epoll>,
}

impl Pipe {
    /// Returns this end, and the case's.
    pub(super) fn open(epoll: &Rc<Epoll>) -> nix::Result<(Self, OwnedFd)> {
        let (reader, writer) = pipe2(OFlag::O_CLOEXEC)?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((Self { file: reader.into(), epoll: epoll.clone() }, writer))
    }

    /// Has epoll report `key` whenever the pipe can be read.
    pub(super) fn watch(&self, key: u64) -> nix::Result<()> {
        self.epoll.add(&self.file, EpollEvent::new(EpollFlags::EPOLLIN, key))
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Drop for Pipe {
    /// epoll would go on reporting the pipe while a case that is slow to start has a copy of it.
    fn drop(&mut self) {
        _ = self.epoll.delete(&self.file);
    }
}
