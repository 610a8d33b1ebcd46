//! The rules by which a round's jobs share its list: how the list is cut into ranges, which range a
//! job tries first, and how long a job waits for cases that another holds.
//!
//! `store::claims` keeps the ranges in files, and `simulate` in memory. Once either has found a
//! range, [`super::choice`] decides what to take from it.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

use super::range::End;
use super::{Demand, Segment};
use crate::time::Timestamp;

/// Gives enough ranges that few jobs contend for each, and few enough to list quickly.
pub(super) const JOBS_PER_RANGE: u64 = 16;
/// How long an idle job waits for cases that another holds, and may yet hand back.
const PATIENCE: Duration = Duration::from_secs(6);
/// How many of the list's sections there are up to the end of its never-tried cases, and up to the
/// end of those that run again.
const NEVER_TRIED_END: usize = 2;
const AGAIN_END: usize = 3;

/// How a list is cut into ranges. All the jobs of a round derive the same layout from its plan.
#[derive(Default, Clone)]
pub struct ListLayout {
    /// Parts of the list, to be claimed one after the other.
    pub sections: Vec<Range<u64>>,
    pub jobs: u64,
    /// Whether the cases that a job has cut off go before those that have never been tried.
    pub are_cut_off_first: bool,
}

impl ListLayout {
    /// Returns the ranges with which the round starts.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let per_section = self.jobs.div_ceil(JOBS_PER_RANGE);
        self.sections.iter().flat_map(move |section| {
            let width = (section.end - section.start).div_ceil(per_section).max(1);
            let starts = section.clone().step_by(width as usize);
            starts.map(move |start| start..section.end.min(start + width))
        })
    }

    /// Returns the handles of the `open` ranges whose turn is the earliest, in the order in
    /// which to try them. The order is random, to spread the jobs out, unless the far end is wanted.
    /// A job that is choosing begins with the cases that have been passed over before.
    pub fn to_try<T>(
        &self,
        mut open: Vec<(Range<u64>, T)>,
        is_returned: impl Fn(&T) -> bool,
        demand: Demand,
        rng: &mut Rng,
    ) -> Vec<T> {
        let first = open.iter().map(|(range, _)| self.turn_of(range)).min();
        rng.shuffle(&mut open);
        open.retain(|(range, _)| Some(self.turn_of(range)) == first);
        if demand.end == End::Far {
            open.sort_by_key(|(range, _)| Reverse(range.end));
        } else if demand.is_for_choosing {
            open.sort_by_key(|(_, handle)| !is_returned(handle));
        }
        open.into_iter().map(|(_, handle)| handle).collect()
    }

    /// Returns how many sections of the list come before a range, and whether it lies in the list.
    /// Cut-off cases go where `prepare::order` would put them in a new round.
    fn turn_of(&self, range: &Range<u64>) -> (usize, bool) {
        match Segment::of(range.start).0 {
            Segment::List => (self.sections.partition_point(|it| it.end <= range.start), true),
            Segment::CutOff(_) if self.are_cut_off_first => (0, false),
            Segment::CutOff(_) => (NEVER_TRIED_END, false),
            Segment::Pushed => (AGAIN_END, false),
        }
    }
}

/// Times a job's wait for cases that other jobs hold.
#[derive(Default)]
pub struct HolderWait(Option<Timestamp>);

impl HolderWait {
    /// Whether the job has waited long enough. The wait begins at the first call.
    pub fn is_over(&mut self, now: Timestamp) -> bool {
        now - *self.0.get_or_insert(now) >= PATIENCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_earliest_section_is_tried_and_a_suspect_host_starts_at_its_far_end() {
        let layout =
            ListLayout { sections: vec![0..30, 30..40], jobs: 48, are_cut_off_first: false };
        let open = vec![(30..34, "later"), (5..10, "near"), (20..30, "far"), (12..20, "middle")];
        let order =
            layout.to_try(open, |_| false, Demand::new(1, 1, End::Far), &mut Rng::with_seed(0));
        assert_eq!(order, ["far", "middle", "near"]);
    }

    #[test]
    fn pushed_and_cut_off_cases_take_their_turns_among_the_sections() {
        let turns = |are_cut_off_first| {
            let sections = Vec::from_iter((0..5).map(|at| at..at + 1));
            let names = ["long", "new", "again", "apart", "failed", "pushed", "cut"];
            let later = [Segment::Pushed, Segment::CutOff(2)].map(|it| it.place(0)..it.place(1));
            let mut open = Vec::from_iter(sections.iter().cloned().chain(later).zip(names));
            let layout = ListLayout { sections, jobs: 1, are_cut_off_first };
            let in_turn = names.map(|_| {
                let next = layout.to_try(
                    open.clone(),
                    |_| false,
                    Demand::new(1, 1, End::Near),
                    &mut Rng::with_seed(0),
                );
                open.retain(|(_, name)| !next.contains(name));
                next.concat()
            });
            in_turn.join(" ")
        };
        assert_eq!(turns(true), "cut long new again pushed apart failed");
        assert_eq!(turns(false), "long new cut again pushed apart failed");
    }
}
