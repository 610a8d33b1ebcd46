//! Decides what a job takes from a range: long cases while they surely fit, and then short ones.
//!
//! Jobs can take only from the ends of a range. So the first job that has good forecasts arranges
//! it, with the longest cases at the near end and the shortest at the far end. `executor::claim`
//! reads what these decisions need, and carries them out.

use std::cmp::Reverse;
use std::time::Duration;

use super::cutoff::{Cutoff, Prospect};
use super::forecast::{FEWEST_RUNTIMES, ForecastInput};
use super::range::{ClaimRange, End};
use super::sharing::JOBS_PER_RANGE;
use super::{Demand, Segment};
use crate::case::{CaseId, Stop};
use crate::request::Past;
use crate::time::Timestamp;

/// One case in so many is a random one. Otherwise the forecasts would learn only of the longest.
const PROBE_EVERY: usize = 5;
/// The quantile by which cases are ordered. A high one lets cases of uncertain length go early.
const CAUTIOUS: f64 = 0.9;
/// A batch shrinks by at most this factor, as a smaller one saves less time than its claim costs.
const MOST_SHRINKING: u64 = 8;

/// A case of a round's list.
#[derive(Clone)]
pub struct ListEntry {
    pub case: CaseId,
    pub line: String,
    /// The longest of its interrupted attempts.
    pub ran_for: Duration,
    pub past: Past,
    /// See [`ForecastInput::promise`]. Whoever reads the list works it out from the line.
    pub promise: Option<Duration>,
}

impl ListEntry {
    /// The entry of a case that has never been tried.
    pub fn new(case: CaseId, line: String) -> Self {
        Self { case, line, ran_for: Duration::ZERO, past: Past::default(), promise: None }
    }

    pub fn forecast_input(&self) -> ForecastInput<'_> {
        let Self { case, ref line, ran_for, promise, .. } = *self;
        ForecastInput { case, line, ran_for, promise }
    }
}

/// The result of looking for a range to claim from.
pub enum Found {
    Range(Candidate),
    /// The job has passed on every range, for this reason.
    NothingFits(Stop),
    /// No range was seen, but one may have been missed, or another job may hand cases back.
    NothingYet,
    /// Every case of the list has started.
    NothingLeft,
}

/// A range that is not empty, and all else that has been read to decide on it.
#[derive(Default)]
pub struct Candidate {
    pub range: ClaimRange,
    /// How many jobs share the list. Zero if the range is this job's own.
    pub jobs: u64,
    /// Whether the range holds cases that a job has handed back.
    pub is_returned: bool,
    /// The number of cases in all ranges, or zero if that is unknown.
    pub on_offer: u64,
    /// For each [`End`], the entries from there inwards. Empty until they have been read.
    pub ends: [Vec<ListEntry>; 2],
}

impl Candidate {
    /// Returns the most cases to take. It falls as the list runs out, so that jobs finish together.
    fn fair_share(&self, demand: Demand) -> u64 {
        if demand.is_for_choosing {
            let share = self.on_offer.max(self.range.len()).div_ceil(self.jobs.max(1));
            return share.clamp(demand.at_least, demand.at_most);
        }
        let share = self.range.len() / (1 + self.jobs.min(JOBS_PER_RANGE));
        let share = share.max(self.on_offer / (1 + self.jobs));
        // Cases that were handed back may be far longer than those that this job knows.
        let smallest = if self.is_returned { 0 } else { demand.at_most / MOST_SHRINKING };
        share.max(smallest).clamp(demand.at_least, demand.at_most)
    }
}

/// What to do with a range.
pub enum Choice {
    /// Take up to so many cases from this end.
    Take(End, u64),
    /// Reorder the range with [`Cutoff::arrange`], which needs the runtimes at these places.
    Arrange(Vec<u64>),
    /// Leave the range, since nothing at either end is worth starting in this job.
    Pass(Stop),
}

/// The choice depends on the entries at these places, which belong in [`Candidate::ends`].
pub struct Unread(pub End, pub Vec<u64>);

impl Cutoff {
    /// Chooses what to do with a range, or says which entries must be read first.
    pub fn choose(
        &mut self,
        candidate: &Candidate,
        demand: Demand,
        now: Timestamp,
    ) -> Result<Choice, Unread> {
        let (Candidate { range, ends, .. }, batch) = (candidate, candidate.fair_share(demand));
        if matches!(Segment::of(range.positions.start).0, Segment::CutOff(_)) {
            return self.choose_restarts(candidate, demand, now);
        }
        if !self.is_auto() {
            return Ok(Choice::Take(demand.end, batch));
        }
        let sharers = candidate.jobs.clamp(1, JOBS_PER_RANGE);
        self.cases_for_each_job = range.len().saturating_sub(batch) / sharers;
        self.forecaster.revise(now);
        self.has_promises |= ends.iter().flatten().any(|entry| entry.promise.is_some());
        // Cases that have been passed over for their size keep their order, the largest first.
        let is_passed_over = demand.is_for_choosing && candidate.is_returned;
        let may_arrange = !is_passed_over && self.minds_order(now) && range.len() > demand.at_least;
        let is_stale = range.is_stale(self.evidence());
        if may_arrange && demand.end == End::Near && is_stale {
            return Ok(self.arranging(range));
        }

        let prospects_at = |end| match &ends[end as usize][..] {
            [] => Err(Unread(end, range.places(end, demand.at_least))),
            read => {
                Ok(Vec::from_iter(read.iter().map(|it| self.prospect(it.forecast_input(), now))))
            }
        };
        let leading = |prospects: &[Prospect], is_good: fn(&Prospect) -> bool| {
            prospects.iter().take_while(|prospect| is_good(prospect)).count() as u64
        };
        // A case that is taken only to be refused would be handed back and taken again, for ever.
        if demand.end == End::Far && self.may_start(&prospects_at(End::Far)?[0]) {
            return Ok(Choice::Take(End::Far, batch));
        }
        let near = prospects_at(End::Near)?;
        match leading(&near, Prospect::is_sure) {
            0 => {}
            // Short cases come by the batch. Each is looked at again before it starts.
            sure if sure == demand.at_least => return Ok(Choice::Take(End::Near, batch)),
            sure => return Ok(Choice::Take(End::Near, sure)),
        }
        let far = prospects_at(End::Far)?;
        // Once an end has worn down to the cases that fit no job, they hide the others.
        let fits_no_job = |end: End| self.runtime_of(&ends[end as usize][0]).is_none();
        if may_arrange
            && range.taken() > 0
            && self.tells_lines_apart()
            && fits_no_job(End::Near) != fits_no_job(End::Far)
        {
            return Ok(self.arranging(range));
        }
        // A fresh job is the best chance that a long case will get.
        let is_its_chance = self.is_fresh() && near[0].is_possible();
        let (end, prospects) = match far[0].chance > near[0].chance && !is_its_chance {
            true => (End::Far, far),
            false if near[0].chance == 0.0 && self.is_fresh() => (End::Far, far),
            false => (End::Near, near),
        };
        Ok(match leading(&prospects, |prospect| prospect.is_worthwhile) {
            0 if !self.may_start(&prospects[0]) => Choice::Pass(self.refusal(&prospects[0], now)),
            worthwhile => Choice::Take(end, worthwhile.max(1)),
        })
    }

    /// Chooses to arrange the range. It asks for no runtimes if the lines tell nothing about them.
    fn arranging(&self, range: &ClaimRange) -> Choice {
        Choice::Arrange(if self.tells_lines_apart() { range.within_reach() } else { Vec::new() })
    }

    pub(super) fn tells_lines_apart(&self) -> bool {
        self.forecaster.tells_lines_apart() || self.orders_by_promises()
    }

    /// Returns the runtime by which a case is ordered, or `None` if it is unlikely to fit any job.
    pub fn runtime_of(&self, entry: &ListEntry) -> Option<Duration> {
        if entry.promise.is_some() {
            return entry.promise;
        }
        let forecast = self.forecaster.forecast(entry.forecast_input())?;
        self.could_fit_a_job(&forecast).then(|| forecast.quantile(CAUTIOUS))
    }

    /// Reorders a range, given [`Self::runtime_of`] each place that [`Choice::Arrange`] named.
    pub fn arrange(&mut self, range: &ClaimRange, runtimes: Vec<Option<Duration>>) -> ClaimRange {
        let (mut places, mut fit_no_job) = (range.within_reach(), Vec::new());
        if !runtimes.is_empty() {
            let mut sorted = Vec::from_iter(runtimes.into_iter().zip(places));
            sorted.sort_by_key(|(runtime, _)| Reverse(*runtime));
            places = sorted.iter().map(|(_, place)| *place).collect();
            fit_no_job = places.split_off(sorted.partition_point(|(runtime, _)| runtime.is_some()));
        }
        let mut places = with_probes(places, &mut self.rng);
        // The cases that fit no job go in the middle, where they block neither end.
        let middle = places.len().div_ceil(2);
        places.splice(middle..middle, fit_no_job);
        range.arranged(places, self.evidence())
    }

    /// The number of runtimes on which an arrangement rests. One that rests on promises alone lasts
    /// until there are forecasts.
    fn evidence(&self) -> u64 {
        self.forecaster.runtimes().count().max(FEWEST_RUNTIMES / 2)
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
        ListEntry::new(CaseId(place), format!("solve {size}"))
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
        cutoff.admit(ForecastInput::new(CaseId(0), "solve 1"), 1, now).unwrap();
        cutoff
    }

    /// The sizes that such a job takes at `now`.
    fn taken(sizes: &[u64], end: End, now: Timestamp) -> Vec<u64> {
        let mut cutoff = near_its_end(now);
        let read = |places: Vec<u64>| {
            Vec::from_iter(places.into_iter().map(|place| listed(place, sizes[place as usize])))
        };
        let of = |range| Candidate { range, ..Candidate::default() };
        let (mut candidate, mut taken) = (of(ClaimRange::of(0..sizes.len() as u64)), Vec::new());
        while !candidate.range.is_empty() {
            let range = &candidate.range;
            match cutoff.choose(&candidate, Demand::new(1, 1, end), now) {
                Err(Unread(end, places)) => candidate.ends[end as usize] = read(places),
                Ok(Choice::Take(end, count)) => {
                    taken.extend(range.places(end, count).iter().map(|at| sizes[*at as usize]));
                    candidate = of(range.without(end, count));
                }
                Ok(Choice::Arrange(places)) => {
                    let runtimes = read(places).iter().map(|it| cutoff.runtime_of(it)).collect();
                    candidate = of(cutoff.arrange(range, runtimes));
                }
                Ok(Choice::Pass(_)) => break,
            }
        }
        taken
    }

    #[test]
    fn the_far_end_is_read_only_if_the_near_end_is_in_doubt() {
        let asks_for_far_end = |size| {
            let ends = [vec![listed(0, size)], Vec::new()];
            let candidate = Candidate { range: ClaimRange::of(0..1), ends, ..Candidate::default() };
            let demand = Demand::new(1, 1, End::Near);
            let choice = near_its_end(at(900)).choose(&candidate, demand, at(900));
            matches!(choice, Err(Unread(End::Far, _)))
        };
        assert_eq!([10, 500].map(asks_for_far_end), [false, true]);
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
