//! Passes messages between ranks without ever blocking, since MPI's waits spin a core.

use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result};
use mpi::environment::Universe;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, MatchedReceiveVec, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bell::{Bell, BellName};
use crate::time::Timestamp;

/// The shortest pause between polls while a slot waits for a message.
pub const SHORT_PAUSE: Duration = Duration::from_micros(40);
/// The shortest pause between polls while every slot has cases queued.
pub const LONG_PAUSE: Duration = Duration::from_millis(2);
/// No pause is longer, since it can delay both a case's end and the next one's start.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

pub struct Link {
    world: SimpleCommunicator,
    /// The unfinished sends. Each owns a leaked buffer, since it outlives any scope that could lend
    /// one.
    sending: Vec<Request<'static, [u8]>>,
    last_traffic: Timestamp,
    /// Never sleep between polls, as in MPI's own waits.
    pub spins: bool,
    bell: Option<Bell>,
    /// Finalizes MPI when dropped, so it goes last.
    _universe: Universe,
}

impl Link {
    pub fn open() -> Result<Self> {
        let universe = mpi::initialize().context("MPI was already started")?;
        let (world, last_traffic) = (universe.world(), Timestamp::now());
        let (sending, bell) = (Vec::new(), None);
        Ok(Self { world, sending, last_traffic, spins: false, bell, _universe: universe })
    }

    /// From now on this rank wakes the others on its node when it sends to them, if they have done the
    /// same. The result is for its worker's [`crate::worker::Setup`].
    pub fn add_bell(&mut self) -> Option<OwnedFd> {
        // Without a bell, polling still finds every message.
        self.bell = Bell::open().ok();
        self.bell.as_ref()?.listener().ok()
    }

    /// How many ranks wake this one when they send to it, so that it need not poll for them.
    pub fn ranks_that_ring(&self) -> usize {
        self.bell.as_ref().map_or(0, Bell::in_reach)
    }

    pub fn rank(&self) -> usize {
        self.world.rank() as usize
    }

    pub fn size(&self) -> usize {
        self.world.size() as usize
    }

    pub fn send(&mut self, rank: usize, message: &impl Serialize) {
        let bell = self.bell.as_ref().map(|bell| bell.name);
        let bytes = postcard::to_stdvec(&(bell, message)).expect("memory takes any message");
        let bytes: &'static [u8] = Box::leak(bytes.into_boxed_slice());
        let to = self.world.process_at_rank(rank as i32);
        self.sending.push(to.immediate_send(StaticScope, bytes));
        self.bell.iter().for_each(|bell| bell.ring(rank));
        self.last_traffic = Timestamp::now();
    }

    pub fn try_receive<T: DeserializeOwned>(&mut self) -> Option<(usize, T)> {
        self.poll(None)
    }

    fn poll<T: DeserializeOwned>(&mut self, from: Option<usize>) -> Option<(usize, T)> {
        self.complete_sends();
        self.bell.iter().for_each(Bell::silence);
        // A probe that finds nothing is also what makes MPI read the network, so look twice.
        let probe = || match from {
            Some(rank) => self.world.process_at_rank(rank as i32).immediate_matched_probe(),
            None => self.world.any_process().immediate_matched_probe(),
        };
        let (bytes, status) = probe().or_else(probe)?.matched_receive_vec::<u8>();
        self.last_traffic = Timestamp::now();
        let (name, message): (Option<BellName>, T) =
            postcard::from_bytes(&bytes).expect("all ranks run the same program");
        let rank = status.source_rank() as usize;
        if let Some((bell, name)) = self.bell.as_mut().zip(name) {
            bell.learn(rank, name);
        }
        Some((rank, message))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> (usize, T) {
        self.wait_for(None)
    }

    /// Waits for a message from `rank`. Other ranks' messages stay queued, since they may already
    /// be of another type.
    pub fn receive_from<T: DeserializeOwned>(&mut self, rank: usize) -> T {
        self.wait_for(Some(rank)).1
    }

    fn wait_for<T: DeserializeOwned>(&mut self, from: Option<usize>) -> (usize, T) {
        loop {
            match self.poll(from) {
                Some(received) => return received,
                None => std::thread::sleep(self.pause(LONG_PAUSE)),
            }
        }
    }

    /// How long to sleep before the next poll: longer, the longer it has been quiet.
    pub fn pause(&self, shortest: Duration) -> Duration {
        let pause = ((Timestamp::now() - self.last_traffic) / 8).clamp(shortest, LONGEST_PAUSE);
        if self.spins { Duration::ZERO } else { pause }
    }

    /// Ends every rank. It is for a rank that cannot go on, since the others would wait for ever.
    pub fn abort(&self, error: &anyhow::Error) -> ! {
        tracing::error!("{error:#}");
        self.world.abort(1)
    }

    fn complete_sends(&mut self) {
        for request in std::mem::take(&mut self.sending) {
            match request.test_with_data() {
                // SAFETY: `send` leaked this box, and MPI has finished with it.
                Ok((_, bytes)) => {
                    drop(unsafe { Box::from_raw(std::ptr::from_ref(bytes).cast_mut()) })
                }
                Err(request) => self.sending.push(request),
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.sending.drain(..).for_each(Request::wait_without_status);
    }
}
