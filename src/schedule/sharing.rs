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
use crate::time::Timestamp;

/// Gives enough ranges that few jobs contend for each, and few enough to list quickly.
pub(super) const JOBS_PER_RANGE: u64 = 16;
/// How long an idle job waits for cases that another holds, and may yet hand back.
const PATIENCE: Duration = Duration::from_secs(6);

/// How a list is cut into ranges. All the jobs of a round derive the same layout from its plan.
#[derive(Default, Clone)]
pub struct ListLayout {
    /// Parts of the list, to be claimed one after the other.
    pub sections: Vec<Range<u64>>,
    pub jobs: u64,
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

    /// Returns the handles of the `open` ranges that lie in the earliest section, in the order in
    /// which to try them. The order is random, to spread the jobs out, unless the far end is wanted.
    pub fn to_try<T>(&self, mut open: Vec<(Range<u64>, T)>, end: End, rng: &mut Rng) -> Vec<T> {
        let section = |range: &Range<u64>| self.sections.partition_point(|s| s.end <= range.start);
        let first = open.iter().map(|(range, _)| section(range)).min();
        rng.shuffle(&mut open);
        open.retain(|(range, _)| Some(section(range)) == first);
        if end == End::Far {
            open.sort_by_key(|(range, _)| Reverse(range.end));
        }
        open.into_iter().map(|(_, handle)| handle).collect()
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
        let layout = ListLayout { sections: vec![0..30, 30..40], jobs: 48 };
        let open = vec![(30..34, "later"), (5..10, "near"), (20..30, "far"), (12..20, "middle")];
        let order = layout.to_try(open, End::Far, &mut Rng::with_seed(0));
        assert_eq!(order, ["far", "middle", "near"]);
    }
}
