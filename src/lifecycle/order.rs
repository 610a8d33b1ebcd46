//! Puts the cases that have not succeeded in running order, and stores them for a round.

use anyhow::Result;

use crate::case::RoundNumber;
use crate::farm::ledger::{Ledger, State};
use crate::farm::plan::{Plan, Sections};
use crate::farm::round::RoundFiles;
use crate::farm::setbacks::Setbacks;
use crate::store::list;
use crate::store::runtimes::SharedRuntimes;

/// Places in the frozen table, in the sections of [`Sections`].
#[derive(Default)]
pub struct Order {
    never_tried: Vec<u32>,
    interrupted: Vec<u32>,
    failed: Vec<u32>,
    apart: Vec<u32>,
}

impl Order {
    /// Leaves out what has been set aside since `origin`.
    pub fn of(ledger: &Ledger, origin: RoundNumber) -> Self {
        let (mut order, setbacks) = (Self::default(), Setbacks::of(ledger));
        for index in 0..ledger.table.len() {
            let section = match ledger.state(index) {
                State::Succeeded => continue,
                State::NeverTried => &mut order.never_tried,
                State::Failed => &mut order.failed,
                _ if setbacks.is_set_aside(index, origin) => continue,
                _ if setbacks.runs_apart(index) => &mut order.apart,
                State::Interrupted | State::Running => &mut order.interrupted,
            };
            section.push(index as u32);
        }
        order
    }

    pub fn sections(&self) -> Sections {
        let [never_tried, interrupted, failed, apart] = self.parts().map(|part| part.len() as u64);
        Sections { never_tried, interrupted, failed, apart }
    }

    /// Gives other cases a turn, when those at the front have used up a round for nothing.
    pub fn shuffle(&mut self) {
        fastrand::shuffle(&mut self.never_tried);
        fastrand::shuffle(&mut self.interrupted);
    }

    /// Writes all that the round's workers read.
    pub fn store(&self, ledger: &Ledger, plan: &Plan, files: &RoundFiles) -> Result<()> {
        let cases = self.parts().into_iter().flatten().map(|at| ledger.table.get(*at as usize));
        list::write(&files.list(), cases.map(|case| (case.id, case.command)))?;
        if let Some(lanes) = plan.lanes() {
            lanes.create_tokens(&files.claims())?;
            SharedRuntimes::create(files.runtimes(), &ledger.runtimes)?;
        }
        Ok(())
    }

    fn parts(&self) -> [&[u32]; 4] {
        [&self.never_tried, &self.interrupted, &self.failed, &self.apart]
    }
}
