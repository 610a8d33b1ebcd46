//! Gives each case a folder on the node's own disk, and packs it when the case has ended.
//!
//! The folder lies in its slot's `mirror` of the farm directory, so that `../input` works. `filling`
//! gives it the files that the case goes on with. Afterwards the `packer` lists its `contents`,
//! writes them to the archive, and takes the `strays` that the case wrote beside it to the farm.
//! Filling and packing can take minutes, so they are done in threads, which send [`News`].

mod contents;
mod filling;
mod listings;
mod mirror;
mod node_disk;
mod outside_names;
mod packer;
mod strays;

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use nix::sched::{CloneFlags, unshare};
use nix::sys::eventfd::{EfdFlags, EventFd};
use tempfile::TempDir;

use self::filling::Filler;
use self::listings::Listings;
pub use self::listings::unlinked;
use self::mirror::Mirror;
pub use self::mirror::{mirror_of, mirrored_by};
use self::outside_names::outside_names;
use self::packer::{Order, Packer, Task};
use super::{Assignment, Command, Environment, case_dir};
use crate::case::{CaseId, RoundNumber};
use crate::machine::node_name;
use crate::problem::Problem;
use crate::store::archive::Brake;
use crate::store::journal::{Packed, Started};

/// Where on the shared file system a worker's packed files go.
#[derive(Clone)]
pub struct Places {
    pub farm: PathBuf,
    pub archives: PathBuf,
    /// The name of this worker's archive.
    pub archive: String,
    /// The round's folder of [`crate::store::kept`] lists, and this worker's name there.
    pub kept: PathBuf,
    pub worker: String,
    pub round: RoundNumber,
    /// The record of [`crate::store::extractions`].
    pub extractions: PathBuf,
}

#[derive(PartialEq)]
pub enum Folder {
    Ready,
    /// A [`News::Filled`] will follow.
    BeingFilled,
}

pub enum News {
    Filled {
        slot: u32,
        result: Result<()>,
    },
    /// An attempt's folder is in the archive. With `faults`, the attempt cannot count as a success.
    Written {
        slot: u32,
        packed: Packed,
        faults: Vec<String>,
    },
    /// All that has been written is safe.
    Synced,
    /// All that has not been synced is lost, and so is the folder in `slot`.
    Lost {
        slot: Option<u32>,
        error: anyhow::Error,
    },
}

/// Sends news from a thread, and wakes the worker.
#[derive(Clone)]
struct Messenger {
    /// The packer also returns the mirror that it was lent.
    sender: Sender<(News, Option<Mirror>)>,
    bell: Arc<EventFd>,
}

impl Messenger {
    fn send(&self, news: News, mirror: Option<Mirror>) {
        // These fail only if the worker has gone.
        _ = self.sender.send((news, mirror));
        _ = self.bell.write(1);
    }
}

pub struct Packing {
    farm: PathBuf,
    listings: Listings,
    /// The mirror of each slot that has been used, unless the packer has it.
    mirrors: HashMap<u32, Mirror>,
    /// The case in each slot, and the number of its attempt.
    cases: HashMap<u32, (CaseId, u32)>,
    filler: Arc<Filler>,
    packer: Sender<Order>,
    packer_brake: Brake,
    /// For how long after the worker's deadline it may go on.
    overtime: Duration,
    messenger: Messenger,
    news: Receiver<(News, Option<Mirror>)>,
    thread: Option<JoinHandle<()>>,
    node_folder: TempDir,
}

impl Packing {
    /// Call this with the worker's signals blocked, since its thread inherits that.
    pub fn open(places: Places, environment: &Environment, overtime: Duration) -> Result<Self> {
        let node_folder = node_disk::make_folder(&places.farm, environment)?;
        let ((sender, news), (packer, orders)) = (channel(), channel());
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
        let (messenger, packer_brake) = (Messenger { sender, bell: bell.into() }, Brake::default());
        let thread = Packer::new(places.clone(), messenger.clone(), packer_brake.clone());
        Ok(Self {
            farm: places.farm.clone(),
            listings: Listings::of(&places.farm),
            mirrors: HashMap::new(),
            cases: HashMap::new(),
            filler: Filler::new(places).into(),
            packer,
            packer_brake,
            overtime,
            messenger,
            news,
            thread: Some(thread::Builder::new().spawn(|| thread.serve(orders))?),
            node_folder,
        })
    }

    pub fn node_folder(&self) -> &Path {
        self.node_folder.path()
    }

    /// Becomes readable when there is news.
    pub(super) fn bell(&self) -> BorrowedFd<'_> {
        self.messenger.bell.as_fd()
    }

    pub(super) fn prepare(
        &mut self,
        assignment: &Assignment,
        slot: u32,
        resumes: bool,
    ) -> Result<Folder> {
        let (case, past) = (assignment.case, assignment.past);
        let new = || Mirror::new(&self.farm, self.node_folder.path(), slot);
        let mirror = self.mirrors.entry(slot).or_insert_with(new);
        self.listings.refresh();
        let named = outside_names(&line_of(assignment));
        mirror.prepare(case, &self.listings, &named).map_err(|error| {
            let (folder, node) = (self.node_folder.path().display(), node_name());
            Problem::new(format!("cannot write in {folder} on {node}: {error}"), node_disk::HELP)
        })?;
        self.cases.insert(slot, (case, past.attempts.saturating_add(1)));

        let has_inputs = self.listings.has_folder_of(case);
        if past.attempts == 0 && !has_inputs {
            return Ok(Folder::Ready);
        }
        let (filler, messenger) = (self.filler.clone(), self.messenger.clone());
        let dir = mirror.dir().to_owned();
        thread::Builder::new().spawn(move || {
            // With descriptors of its own, this thread's files stay out of the cases that are
            // starting. A program cannot be executed while one of those has it open for writing.
            _ = unshare(CloneFlags::CLONE_FILES);
            let result = filler.fill(&dir, case, past.attempts, resumes);
            messenger.send(News::Filled { slot, result }, None);
        })?;
        Ok(Folder::BeingFilled)
    }

    /// Removes the folder of a case that has not started after all.
    pub(super) fn discard(&mut self, slot: u32) -> Result<()> {
        let (mirror, (case, _)) = (&self.mirrors[&slot], self.cases[&slot]);
        Ok(fs::remove_dir_all(case_dir(mirror.dir(), case))?)
    }

    /// Has an attempt's folder packed. [`News::Written`] or [`News::Lost`] will follow.
    pub(super) fn pack(&mut self, start: &Started, has_succeeded: bool) {
        let mirror = self.mirrors.remove(&start.slot).expect("a case starts only once prepared");
        let (_, attempts) = self.cases[&start.slot];
        // By the time the packer gets to this folder, it may have made room.
        let disk_fault = node_disk::fault(self.node_folder());
        self.order(Order::Pack(Task {
            start: *start,
            attempts,
            has_succeeded,
            disk_fault,
            mirror,
        }));
    }

    pub(super) fn news(&mut self) -> Vec<News> {
        // It fails only if the bell has not rung.
        _ = self.messenger.bell.read();
        let keep_mirror = |(news, mirror): (News, Option<Mirror>)| {
            self.mirrors.extend(mirror.map(|mirror| (mirror.slot, mirror)));
            news
        };
        self.news.try_iter().map(keep_mirror).collect()
    }

    pub(super) fn sync_now(&self) {
        self.order(Order::Sync);
    }

    pub(super) fn stop_filling(&self) {
        self.filler.brake.pull();
    }

    /// Loses whatever has yet to be packed.
    pub(super) fn give_up(&self) {
        self.packer_brake.pull();
    }

    /// `None` once it has given up.
    pub(super) fn overtime(&self) -> Option<Duration> {
        Some(self.overtime).filter(|_| !self.packer_brake.is_pulled())
    }

    fn order(&self, order: Order) {
        self.packer.send(order).expect("the packer serves until it is told to leave");
    }
}

impl Drop for Packing {
    fn drop(&mut self) {
        self.stop_filling();
        self.give_up();
        _ = self.packer.send(Order::Leave);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Returns the case's command, with `$COMM` and `$ID` filled in.
fn line_of(Assignment { command, variables, .. }: &Assignment) -> String {
    let mut line = match command {
        Command::Line(line) => line.clone(),
        Command::Words(words) => words.join(" "),
    };
    for wanted in ["COMM", "ID"] {
        let Some((name, value)) = variables.iter().find(|(name, _)| name == wanted) else {
            continue;
        };
        // A script may take the line from the variable, so it counts even if the command lacks it.
        line = line.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
            + " ; "
            + value;
    }
    line
}
