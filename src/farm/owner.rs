//! Shows that a process is running or submitting a round, which Slurm's queue cannot.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use nix::sys::signal::{SigSet, SigmaskHow};
use serde::{Deserialize, Serialize};

use crate::store::{files, fresh};

const HEARTBEAT: Duration = Duration::from_secs(20);
/// Several beats, and room for a busy file server or for clocks that differ.
const SILENCE: Duration = Duration::from_secs(180);

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Slurm's name for this node, where there is one.
pub fn node_name() -> String {
    std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| host_name())
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub host: String,
    pub pid: u32,
    /// Tells the process from a later one with the same id.
    birth: Option<u64>,
}

impl Owner {
    /// The owner on record, if it is alive.
    pub fn living(path: &Path) -> Result<Option<Self>> {
        let beat = fresh::stamp(path).map(|file| file.modified).ok();
        Ok(files::read_json(path)?.filter(|owner: &Self| match owner.is_here() {
            true => birth_of(owner.pid).is_some_and(|birth| Some(birth) == owner.birth),
            false => beat.is_some_and(|beat| beat.elapsed().unwrap_or_default() < SILENCE),
        }))
    }

    pub fn is_here(&self) -> bool {
        self.host == host_name()
    }
}

fn process_id() -> u32 {
    seam!(process_id());
    std::process::id()
}

/// When a live process started, in clock ticks since boot. See proc_pid_stat(5).
fn birth_of(pid: u32) -> Option<u64> {
    seam!(birth_of(pid));
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18)?.parse().ok()
}

/// Keeps this process on record as the owner until it is dropped.
pub struct Ownership {
    path: PathBuf,
    me: Owner,
    _stops_heartbeat: mpsc::Sender<()>,
}

impl Ownership {
    /// Writes the record at `draft`, which the caller is about to move to `path`.
    pub(super) fn take(draft: &Path, path: PathBuf) -> Result<Self> {
        let pid = process_id();
        let me = Owner { host: host_name(), pid, birth: birth_of(pid) };
        files::write_json(draft, &me)?;
        let file = File::options().write(true).open(draft)?;
        let (sender, stopped) = mpsc::channel();

        // The thread must not take signals that are meant for a worker's loop.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let heartbeat = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                _ = file.set_modified(SystemTime::now());
            }
        });
        mask.thread_set_mask()?;
        heartbeat?;
        Ok(Self { path, me, _stops_heartbeat: sender })
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        // If this process lost the round's number, or gave it back, the record is another's.
        if files::read_json(&self.path).is_ok_and(|owner| owner.as_ref() == Some(&self.me)) {
            _ = files::remove(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_removes_its_own_record_and_not_that_of_a_successor() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("owner.json");
        drop(Ownership::take(&path, path.clone()).unwrap());
        assert!(!path.exists());

        let ownership = Ownership::take(&path, path.clone()).unwrap();
        files::write_json(&path, &Owner { host: "elsewhere".into(), pid: 1, birth: None }).unwrap();
        drop(ownership);
        assert!(path.exists());
    }
}
