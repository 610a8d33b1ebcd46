//! Decides whether a job takes a case that another job of its round has cut off.
//!
//! A new round gives such a case the start of a job. Within a round it is on offer to jobs that are
//! half spent too, which could kill it again. They leave it to the successor that its first job
//! released, unless they have good reason to expect it to fit.

use super::Demand;
use super::choice::{Candidate, Choice, ListEntry, Unread};
use super::cutoff::Cutoff;
use super::range::End;
use crate::case::Stop;
use crate::time::Timestamp;

/// Without a forecast, a case needs this many times the time that it has had. All of its attempts
/// that are killed then add up to less than twice the last of them.
const GROWTH: u32 = 2;

impl Cutoff {
    /// Chooses from a range of cut-off cases, which has those that ran longest at its near end.
    pub(super) fn choose_restarts(
        &mut self,
        Candidate { range, ends, .. }: &Candidate,
        demand: Demand,
        now: Timestamp,
    ) -> Result<Choice, Unread> {
        self.forecaster.revise(now);
        for end in [End::Near, End::Far] {
            let entries = &ends[end as usize];
            if entries.is_empty() {
                return Err(Unread(end, range.places(end, demand.at_least)));
            }
            match entries.iter().take_while(|entry| self.may_restart(entry, now)).count() {
                0 => {}
                count => return Ok(Choice::Take(end, count as u64)),
            }
        }
        let left = self.deadline.unwrap_or(now) - now;
        Ok(Choice::Pass(Stop::Cutoff { left, needed: left }))
    }

    fn may_restart(&self, entry: &ListEntry, now: Timestamp) -> bool {
        let Some(deadline) = self.deadline else { return true };
        let (input, left) = (entry.forecast_input(), deadline - now);
        if left <= entry.ran_for {
            return false;
        }
        // No job will have more time for it than one that is still filling its slots.
        let prospect = self.prospect(input, now);
        if self.is_fresh() && !self.forecaster.has_seen_an_end() {
            return self.may_start(&prospect);
        }
        match self.is_auto() && self.forecaster.forecast(input).is_some() {
            true => prospect.is_sure(),
            false => prospect.is_worthwhile && left >= entry.ran_for * GROWTH,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::case::{CaseId, Outcome};
    use crate::schedule::{ClaimRange, ForecastInput, Rule, Segment};

    fn at(seconds: u64) -> Timestamp {
        Timestamp::default() + Duration::from_secs(seconds)
    }

    /// Whether a job of 1,000 seconds, which has finished `own` cases of 10 to 200 seconds, takes
    /// one that was cut off after `ran_for`.
    fn restarts(rule: Rule, own: u64, ran_for: u64, left: u64) -> bool {
        let mut cutoff = Cutoff::new(rule, at(0), Some(at(1000)), 4, 0);
        for case in (1..=own).map(CaseId) {
            cutoff.admit(ForecastInput::new(case, "solve"), 1, at(0)).unwrap();
            let runtime = Duration::from_secs(10 + case.0 * 70 % 200);
            cutoff.forecaster.ended(case, Outcome::Succeeded, runtime);
        }
        let (first, ran_for) = (Segment::CutOff(2).place(0), Duration::from_secs(ran_for));
        let entries = vec![ListEntry { ran_for, ..ListEntry::new(CaseId(0), "solve".into()) }];
        let (range, ends) = (ClaimRange::of(first..first + 1), [entries.clone(), entries]);
        let candidate = Candidate { range, ends, ..Candidate::default() };
        let demand = Demand::new(1, 1, End::Near);
        matches!(cutoff.choose(&candidate, demand, at(1000 - left)), Ok(Choice::Take(..)))
    }

    #[test]
    fn a_fresh_job_takes_any_case_to_which_it_can_give_more_time() {
        for rule in [Rule::Off, Rule::Quantile(0.875), Rule::Auto] {
            assert_eq!([900, 1500].map(|ran_for| restarts(rule, 0, ran_for, 1000)), [true, false]);
        }
    }

    #[test]
    fn without_a_forecast_a_half_spent_job_needs_twice_the_time_that_the_case_had() {
        for rule in [Rule::Off, Rule::Quantile(0.875), Rule::Auto] {
            assert_eq!([250, 300].map(|ran_for| restarts(rule, 2, ran_for, 500)), [true, false]);
        }
    }

    #[test]
    fn with_a_forecast_the_case_must_be_sure_to_fit() {
        assert_eq!([500, 150].map(|left| restarts(Rule::Auto, 20, 50, left)), [true, false]);
    }
}
