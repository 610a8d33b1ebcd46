//! Finds the case at any place of a round, and writes the segment of the cases that a job cut off.

use std::cell::RefCell;
use std::ops::Range;

use anyhow::Result;

use crate::schedule::{ListEntry, Segment};
use crate::state::{Round, WorkerName};
use crate::store::files;
use crate::store::inbox::Inbox;
use crate::store::list::{self, Line, List};

/// A job's segment is numbered by its task and its restart, which Slurm keeps far below this.
const RESTARTS: u32 = 1000;

pub struct Segments<'a> {
    round: &'a Round,
    list: List,
    /// The list of cut-off cases that was read last.
    cut_off: RefCell<Option<(u32, List)>>,
}

impl<'a> Segments<'a> {
    pub fn of(round: &'a Round) -> Result<Self> {
        let list = List::open(&round.files.list())?;
        Ok(Self { round, list, cut_off: RefCell::default() })
    }

    /// Returns the entries at `places`, in that order. `inbox` must have read of the pushed ones.
    pub fn read(&self, places: &[u64], inbox: &Inbox) -> Result<Vec<ListEntry>> {
        let mut entries = Vec::with_capacity(places.len());
        for run in places.chunk_by(|a, b| a + 1 == *b) {
            let (segment, first) = Segment::of(run[0]);
            let indices = first..first + run.len() as u64;
            entries.extend(match segment {
                Segment::List => self.list.read_run(indices)?,
                Segment::Pushed => pushed(inbox, indices)?,
                Segment::CutOff(number) => self.cut_off(number, indices)?,
            });
        }
        Ok(entries)
    }

    /// Stores the cases that a job has cut off, and returns their places.
    pub fn add_cut_off(&self, job: WorkerName, cases: &[ListEntry]) -> Result<Vec<u64>> {
        anyhow::ensure!(job.restart < RESTARTS, "the job has been requeued too often");
        let number = job.task * RESTARTS + job.restart;
        let path = self.round.files.cut_off_list(number);
        files::create_folder(&path.with_file_name(""))?;
        list::write(&path, cases.iter().map(Line::from))?;
        Ok((0..cases.len() as u64).map(|index| Segment::CutOff(number).place(index)).collect())
    }

    fn cut_off(&self, number: u32, indices: Range<u64>) -> Result<Vec<ListEntry>> {
        let mut last = self.cut_off.borrow_mut();
        let list = match last.take().filter(|(open, _)| *open == number) {
            Some((_, list)) => list,
            None => List::open(&self.round.files.cut_off_list(number))?,
        };
        last.insert((number, list)).1.read_run(indices)
    }
}

fn pushed(inbox: &Inbox, indices: Range<u64>) -> Result<Vec<ListEntry>> {
    let cases = inbox.cases(indices)?.into_iter();
    Ok(cases.map(|(case, line)| ListEntry::new(case, line)).collect())
}
