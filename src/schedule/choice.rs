//! Chooses from a shelf: long cases while they surely fit, and then short ones.
//!
//! Jobs can take only from the ends of a shelf. So whichever job first knows better arranges it,
//! with the longest cases at the near end and the shortest at the far end.

use std::time::Duration;

use super::Demand;
use super::cutoff::{Cutoff, Prospect};
use super::forecast::ForecastInput;
use super::range::{ClaimRange, End};
use crate::case::{CaseId, Stop};
use crate::time::Timestamp;

/// One case in so many is a random one, or a sorted table would show only one side of itself.
const PROBE_EVERY: usize = 5;
/// The quantile by which cases are ordered. A high one lets the doubtful go early.
const CAUTIOUS: f64 = 0.9;

/// A case of a round's list.
#[derive(Clone)]
pub struct ListEntry {
    pub case: CaseId,
    pub line: String,
    pub ran_for: Duration,
}

impl ListEntry {
    pub fn forecast_input(&self) -> ForecastInput<'_> {
        ForecastInput { case: self.case, line: &self.line, ran_for: self.ran_for }
    }
}

/// Gives the cases at some places of the list, in that order.
pub type Reader<'a> = &'a dyn Fn(&[u64]) -> anyhow::Result<Vec<ListEntry>>;

pub enum Choice {
    Take(End, u64),
    /// Put this in the shelf's place, and choose again.
    Arrange(ClaimRange),
    /// Nothing at either end is worth starting in this job.
    Pass(Stop),
}

impl Cutoff {
    pub fn choose(
        &mut self,
        range: &ClaimRange,
        demand: Demand,
        read: Reader,
        now: Timestamp,
    ) -> anyhow::Result<Choice> {
        if !self.is_auto() {
            return Ok(Choice::Take(demand.end, demand.at_most));
        }
        self.forecaster.revise(now);
        let may_arrange = self.minds_order(now) && range.len() > demand.at_least;
        if may_arrange
            && demand.end == End::Near
            && range.is_stale(self.forecaster.runtimes().count())
        {
            return self.arrange(range, read).map(Choice::Arrange);
        }

        let look = |end| -> anyhow::Result<Vec<_>> {
            let cases = read(&range.places(end, demand.at_least))?;
            Ok(cases.iter().map(|case| self.prospect(case.forecast_input(), now)).collect())
        };
        let leading = |prospects: &[Prospect], is_good: fn(&Prospect) -> bool| {
            prospects.iter().take_while(|prospect| is_good(prospect)).count() as u64
        };
        // A case that is taken only to be refused would be handed back and taken again, for ever.
        if demand.end == End::Far && (self.is_fresh() || look(End::Far)?[0].is_worthwhile) {
            return Ok(Choice::Take(End::Far, demand.at_most));
        }
        let near = look(End::Near)?;
        match leading(&near, Prospect::is_sure) {
            0 => {}
            // Short cases come by the batch. Each is looked at again before it starts.
            sure if sure == demand.at_least => return Ok(Choice::Take(End::Near, demand.at_most)),
            sure => return Ok(Choice::Take(End::Near, sure)),
        }
        let far = look(End::Far)?;
        // Once an end has worn down to the cases that fit no job, they hide the others.
        if may_arrange && range.taken() > 0 && self.has_one_hopeless_end(range, read)? {
            return self.arrange(range, read).map(Choice::Arrange);
        }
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

    fn has_one_hopeless_end(&self, range: &ClaimRange, read: Reader) -> anyhow::Result<bool> {
        let ends = read(&[End::Near, End::Far].map(|end| range.places(end, 1)).concat())?;
        let forecasts =
            ends.iter().filter_map(|case| self.forecaster.forecast(case.forecast_input()));
        let hopeless = forecasts.filter(|forecast| !self.could_fit_a_job(forecast)).count();
        Ok(hopeless == 1 && self.forecaster.tells_lines_apart())
    }

    fn arrange(&mut self, range: &ClaimRange, read: Reader) -> anyhow::Result<ClaimRange> {
        let (mut places, mut hopeless) = (range.within_reach(), Vec::new());
        if self.forecaster.tells_lines_apart() {
            let mut ranked = Vec::new();
            // A few at a time, since lines can be long.
            for places in places.chunks(256) {
                for (case, place) in read(places)?.iter().zip(places) {
                    let Some(forecast) = self.forecaster.forecast(case.forecast_input()) else {
                        continue;
                    };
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
        Ok(range.arranged(places, self.forecaster.runtimes().count()))
    }
}

/// Moves random cases forward into the first half. None moves back, where a long one would end late.
fn with_probes(mut places: Vec<u64>, rng: &mut fastrand::Rng) -> Vec<u64> {
    for slot in (PROBE_EVERY - 1..places.len() / 2).step_by(PROBE_EVERY) {
        let probe = rng.usize(slot..places.len());
        places[slot..=probe].rotate_right(1);
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::Rule;
    use crate::schedule::forecast::{RuntimeStats, Seen};

    fn at(seconds: u64) -> Timestamp {
        Timestamp::default() + Duration::from_secs(seconds)
    }

    fn listed(place: u64, size: u64) -> ListEntry {
        ListEntry { case: CaseId(place), line: format!("solve {size}"), ran_for: Duration::ZERO }
    }

    /// A job of 1,000 seconds, which has seen that a case runs for as long as its size.
    fn near_its_end(now: Timestamp) -> Cutoff {
        let mut stats = RuntimeStats::default();
        for size in 1..100 {
            let seen = Seen::Finished(Duration::from_secs(size));
            stats.count(seen);
            stats.add_to_sample(listed(0, size).forecast_input(), seen);
        }
        let mut cutoff = Cutoff::new(Rule::Auto, at(0), Some(at(1000)), 1, 0);
        cutoff.forecaster.learn(stats);
        cutoff.admit(|| ForecastInput::new(CaseId(0), "solve 1"), 1, now).unwrap();
        cutoff
    }

    /// The sizes that such a job takes at `now`.
    fn taken(sizes: &[u64], end: End, now: Timestamp) -> Vec<u64> {
        let mut cutoff = near_its_end(now);
        let read = |places: &[u64]| {
            Ok(places.iter().map(|place| listed(*place, sizes[*place as usize])).collect())
        };
        let (mut range, mut taken) = (ClaimRange::of(0..sizes.len() as u64), Vec::new());
        while !range.is_empty() {
            match cutoff
                .choose(&range, Demand { at_least: 1, at_most: 1, end }, &read, now)
                .unwrap()
            {
                Choice::Take(end, count) => {
                    taken.extend(range.places(end, count).iter().map(|at| sizes[*at as usize]));
                    range = range.without(end, count);
                }
                Choice::Arrange(arranged) => range = arranged,
                Choice::Pass(_) => break,
            }
        }
        taken
    }

    #[test]
    fn a_suspect_host_is_given_no_case_that_it_would_refuse() {
        assert_eq!(taken(&[10, 20, 500, 30], End::Far, at(900)), [30, 10, 20]);
    }

    #[test]
    fn cases_that_fit_no_job_hide_none_that_fit_this_one() {
        let sizes = [vec![500; 3], vec![10; 20], vec![5000; 200]].concat();
        assert_eq!(taken(&sizes, End::Near, at(900)), [10; 20]);
    }

    #[test]
    fn a_refusal_names_no_runtime_far_beyond_what_was_seen() {
        let refusal = |size: u64| {
            let (cutoff, line) = (near_its_end(at(900)), format!("solve {size}"));
            let prospect = cutoff.prospect(ForecastInput::new(CaseId(0), &line), at(900));
            cutoff.refusal(&prospect, at(900)).to_string()
        };
        assert!(refusal(200).contains("likely to need 3m 2"), "{}", refusal(200));
        assert!(refusal(90_000).ends_with("likely to need at least the 1m 40s left"));
    }

    #[test]
    fn probes_leave_the_far_half_in_order() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for count in 0..100 {
            let places = with_probes((0..count).collect(), rng);
            assert_eq!(places.len(), count as usize);
            assert!(places[places.len() / 2..].is_sorted(), "{places:?}");
        }
    }
}
