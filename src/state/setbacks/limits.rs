//! Finds the cases that the farm's own limits hold back: the size of its jobs, and `max_resumes`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Setback, Setbacks};
use crate::case::RoundNumber;
use crate::request::{Capacity, Past};
use crate::state::{Ledger, Round, State};

/// Cases that no job can hold.
pub struct Misfits {
    /// Their places in the table, in ascending order.
    pub cases: Vec<usize>,
    /// The least capacity that holds each of them.
    pub need: Capacity,
    /// The most that a job has.
    pub capacity: Capacity,
}

impl Misfits {
    /// Keeps the cases for whose needs `capacity` is too little. Returns `None` if it holds all.
    pub fn among(
        needs: impl Iterator<Item = (usize, Capacity)>,
        capacity: Capacity,
    ) -> Option<Self> {
        Self::of(needs.filter(|(_, need)| !capacity.holds(*need)), capacity)
    }

    fn of(needs: impl Iterator<Item = (usize, Capacity)>, capacity: Capacity) -> Option<Self> {
        let mut this = Self { cases: Vec::new(), need: Capacity::default(), capacity };
        for (index, need) in needs {
            this.cases.push(index);
            this.need = this.need.join(need);
        }
        this.cases.sort_unstable();
        (!this.cases.is_empty()).then_some(this)
    }
}

impl Setbacks {
    /// Adds the cases that the limits of `round`, the latest, hold back.
    pub fn add_limits(&mut self, ledger: &Ledger, round: &Round) -> Result<()> {
        let (config, origin) = (&round.plan.config, round.plan.origin);
        let carried =
            ledger.carried().filter_map(|case| Some((ledger.index_for(case, round.number)?, case)));
        let carried =
            Vec::from_iter(carried.filter(|(at, _)| ledger.state(*at) == State::Interrupted));
        for &(index, case) in &carried {
            let resumes = ledger.past(case, origin).resumes;
            if config.checkpoints.is_some_and(|it| resumes > it.max_resumes) {
                self.0.insert(index, Setback::OutOfResumes);
            }
        }

        // Any line may have a request, but while jobs are live, a larger one may yet come.
        let cases = match ledger.may_have_requests(config)
            && ledger.workers().all(|worker| !worker.alive)
        {
            true => Vec::from_iter(ledger.left()),
            false => Vec::from_iter(carried.iter().map(|(index, _)| *index)),
        };
        let capacities = capacities(ledger, origin);
        if cases.is_empty() || capacities.is_empty() {
            return Ok(());
        }
        let fits = |need| capacities.iter().any(|capacity| capacity.holds(need));
        let (table, has_failed) = (ledger.table()?, ledger.failed_since(origin));
        for index in cases {
            let (case, state) = (table.get(index), ledger.state(index));
            let is_owed = matches!(state, State::NeverTried | State::Interrupted)
                || (state == State::Failed && !has_failed[index]);
            let need = config.need_of(case.command, ledger.past(case.id, origin));
            if is_owed
                && !fits(need)
                && round.plan.includes_at(index, table)
                && !self.is_hopeless(index, origin)
            {
                let is_raised = fits(config.need_of(case.command, Past::default()));
                self.0.insert(index, Setback::TooLarge { need, is_raised });
            }
        }
        Ok(())
    }

    /// Whether a larger job would not help the case either.
    fn is_hopeless(&self, index: usize, origin: RoundNumber) -> bool {
        matches!(self.0.get(&index), Some(Setback::Killer(_) | Setback::OutOfResumes))
            && self.is_set_aside(index, origin)
    }

    pub fn is_too_large(&self, index: usize) -> bool {
        matches!(self.0.get(&index), Some(Setback::TooLarge { .. }))
    }

    /// Some of the cases that are too large. `is_wanted` is given a case's need, whether a retry has
    /// raised that, and the most that a job has.
    pub fn misfits(
        &self,
        ledger: &Ledger,
        origin: RoundNumber,
        is_wanted: impl Fn(Capacity, bool, Capacity) -> bool,
    ) -> Option<Misfits> {
        let mut needs = (self.0.iter())
            .filter_map(|(index, setback)| match *setback {
                Setback::TooLarge { need, is_raised } => Some((*index, need, is_raised)),
                _ => None,
            })
            .peekable();
        needs.peek()?;
        let capacity = capacities(ledger, origin).pop_last()?;
        let wanted = needs.filter(|(_, need, is_raised)| is_wanted(*need, *is_raised, capacity));
        Misfits::of(wanted.map(|(index, need, _)| (index, need)), capacity)
    }
}

/// What the workers have offered in the jobs that the user asked for.
fn capacities(ledger: &Ledger, origin: RoundNumber) -> BTreeSet<Capacity> {
    let offers = ledger.workers().filter(|it| it.round >= origin).filter_map(|it| it.offer);
    offers.filter(|offer| !offer.is_enlarged).map(|offer| offer.capacity).collect()
}
