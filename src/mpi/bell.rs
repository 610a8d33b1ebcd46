//! Wakes a sleeping rank on the same node when a message has been sent to it. MPI cannot do that.
//!
//! A bell is a Unix socket with a random name and no file. It carries no data, so a ring that is lost
//! only leaves the message to the next poll.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

pub type BellName = u64;

pub struct Bell {
    pub name: BellName,
    socket: UnixDatagram,
    /// The bell of each rank that has been heard from, unless it is out of reach.
    others: HashMap<usize, Option<SocketAddr>>,
    in_reach: usize,
}

impl Bell {
    pub fn open() -> io::Result<Self> {
        let name = fastrand::u64(..);
        let socket = UnixDatagram::bind_addr(&address(name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { name, socket, others: HashMap::new(), in_reach: 0 })
    }

    /// A descriptor that becomes readable when this bell rings.
    pub fn listener(&self) -> io::Result<OwnedFd> {
        self.socket.try_clone().map(OwnedFd::from)
    }

    pub fn learn(&mut self, rank: usize, name: BellName) {
        self.others.entry(rank).or_insert_with(|| {
            let reached = address(name).ok().filter(|address| ring(&self.socket, address));
            self.in_reach += usize::from(reached.is_some());
            reached
        });
    }

    /// How many ranks this one can wake. Those can wake it too.
    pub fn in_reach(&self) -> usize {
        self.in_reach
    }

    pub fn ring(&self, rank: usize) {
        if let Some(Some(address)) = self.others.get(&rank) {
            ring(&self.socket, address);
        }
    }

    pub fn silence(&self) {
        while self.socket.recv(&mut [0]).is_ok() {}
    }
}

fn address(name: BellName) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("farm-bell-{name:016x}"))
}

/// Returns whether there is such a bell on this node. One that is full has been rung already.
fn ring(socket: &UnixDatagram, address: &SocketAddr) -> bool {
    let error = socket.send_to_addr(&[0], address).err();
    error.is_none_or(|error| error.kind() == ErrorKind::WouldBlock)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bell_on_this_node_is_rung() {
        let (mut ours, theirs) = (Bell::open().unwrap(), Bell::open().unwrap());
        for _ in 0..2 {
            ours.learn(1, theirs.name);
            ours.learn(2, !theirs.name);
        }
        assert_eq!(ours.in_reach(), 1);

        let has_rung = || theirs.socket.recv(&mut [0]).is_ok();
        theirs.silence();
        ours.ring(2);
        assert!(!has_rung());
        ours.ring(1);
        assert!(has_rung());
    }
}
