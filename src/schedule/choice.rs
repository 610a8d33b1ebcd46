//! Chooses from a shelf: long cases while they surely fit, and then short ones.
//!
//! Jobs can take only from the ends of a shelf. So whichever job first knows better arranges it,
//! with the longest cases at the near end and the shortest at the far end.

use std::time::Duration;

use super::Want;
use super::cutoff::{Cutoff, Prospect};
use super::forecast::Clue;
use super::shelf::{End, Shelf};
use crate::case::{CaseId, Stop};
use crate::time::Timestamp;

/// One case in so many is a random one, or a sorted table would show only one side of itself.
const PROBE_EVERY: usize = 5;
/// The quantile by which cases are ordered. A high one lets the doubtful go early.
const CAUTIOUS: f64 = 0.9;

/// A case of a round's list.
#[derive(Clone)]
pub struct Listed {
    pub case: CaseId,
    pub line: String,
    pub ran_for: Duration,
}

impl Listed {
    pub fn clue(&self) -> Clue<'_> {
        Clue { case: self.case, line: &self.line, ran_for: self.ran_for }
    }
}

/// Gives the cases at some places of the list, in that order.
pub type Reader<'a> = &'a dyn Fn(&[u64]) -> anyhow::Result<Vec<Listed>>;

pub enum Choice {
    Take(End, u64),
    /// Put this in the shelf's place, and choose again.
    Arrange(Shelf),
    /// Nothing at either end is worth starting in this job.
    Pass(Stop),
}

impl Cutoff {
    pub fn choose(
        &mut self,
        shelf: &Shelf,
        want: Want,
        read: Reader,
        now: Timestamp,
    ) -> anyhow::Result<Choice> {
        if !self.is_auto() || want.end == End::Far {
            return Ok(Choice::Take(want.end, want.at_most));
        }
        self.forecaster.revise(now);
        if self.minds_order(now)
            && shelf.len() > want.at_least
            && shelf.is_stale(self.forecaster.runtimes().count())
        {
            return self.arrange(shelf, read).map(Choice::Arrange);
        }

        let look = |end| -> anyhow::Result<Vec<_>> {
            let cases = read(&shelf.places(end, want.at_least))?;
            Ok(cases.iter().map(|case| self.prospect(case.clue(), now)).collect())
        };
        let leading = |prospects: &[Prospect], is_good: fn(&Prospect) -> bool| {
            prospects.iter().take_while(|prospect| is_good(prospect)).count() as u64
        };
        let near = look(End::Near)?;
        match leading(&near, Prospect::is_sure) {
            0 => {}
            // Short cases come by the batch. Each is looked at again before it starts.
            sure if sure == want.at_least => return Ok(Choice::Take(End::Near, want.at_most)),
            sure => return Ok(Choice::Take(End::Near, sure)),
        }
        let far = look(End::Far)?;
        // A fresh job is the best chance that a long case will get.
        let is_its_chance = self.is_fresh() && near[0].is_possible();
        let (end, prospects) = match far[0].chance > near[0].chance && !is_its_chance {
            true => (End::Far, far),
            false if near[0].chance == 0.0 && self.is_fresh() => (End::Far, far),
            false => (End::Near, near),
        };
        Ok(match leading(&prospects, |prospect| prospect.is_worthwhile) {
            0 if !self.is_fresh() => Choice::Pass(self.refusal(&prospects[0], now)),
            worthwhile => Choice::Take(end, worthwhile.max(1)),
        })
    }

    fn arrange(&mut self, shelf: &Shelf, read: Reader) -> anyhow::Result<Shelf> {
        let (mut places, mut hopeless) = (shelf.within_reach(), Vec::new());
        if self.forecaster.tells_lines_apart() {
            let mut ranked = Vec::new();
            // A few at a time, since lines can be long.
            for places in places.chunks(256) {
                for (case, place) in read(places)?.iter().zip(places) {
                    let Some(forecast) = self.forecaster.forecast(case.clue()) else { continue };
                    match self.could_fit_a_job(&forecast) {
                        true => ranked.push((forecast.quantile(CAUTIOUS), *place)),
                        false => hopeless.push(*place),
                    }
                }
            }
            ranked.sort_by_key(|(runtime, _)| std::cmp::Reverse(*runtime));
            places = ranked.into_iter().map(|(_, place)| place).collect();
        }
        let mut places = with_probes(places, &mut self.rng);
        // In the middle they block neither end.
        let middle = places.len().div_ceil(2);
        places.splice(middle..middle, hopeless);
        Ok(shelf.arranged(places, self.forecaster.runtimes().count()))
    }
}

/// Moves random cases forward, among the first half.
fn with_probes(places: Vec<u64>, rng: &mut fastrand::Rng) -> Vec<u64> {
    let (mut probes, rest): (Vec<_>, Vec<_>) =
        places.into_iter().partition(|_| rng.usize(..2 * PROBE_EVERY) == 0);
    rng.shuffle(&mut probes);
    let mut mixed = Vec::new();
    for run in rest.chunks(PROBE_EVERY - 1) {
        mixed.extend(run.iter().copied().chain(probes.pop()));
    }
    [mixed, probes].concat()
}
