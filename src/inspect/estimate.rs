//! Recommends a number of jobs and a time limit.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::config::Config;
use crate::problem::Problem;
use crate::schedule::rolling::{self, Backlog, room_for_successors};
use crate::schedule::{ForecastInput, Forecaster};
use crate::slurm::TimeLimit;
use crate::state::{Ledger, State};
use crate::time::Rounded;

/// META-Farm's factor for the error of the mean, and for what is lost at the ends of jobs.
const MARGIN: f64 = 1.2;
/// The time limits to choose from, in minutes. Clusters commonly favour jobs up to each of these.
const USUAL_LIMITS: [u64; 8] = [10, 30, 60, 180, 720, 1440, 4320, 10_080];
/// A job should hold this many average cases, and this many of the longest.
const CASES_PER_JOB: (u32, u32) = (20, 2);
/// The most cases to forecast. Of more, a random sample is taken.
const FORECASTS: usize = 2000;

/// The cases that are left: how many, and how long they take.
pub struct CasesLeft {
    pub cases: u64,
    pub mean: Duration,
    pub longest: Duration,
    /// Whether the times are only lower bounds, because a case looks far longer than any finished.
    pub is_lower_bound: bool,
}

impl CasesLeft {
    /// Describes `cases` cases that each take `runtime`.
    pub fn even(cases: u64, runtime: Duration) -> Self {
        Self { cases, mean: runtime, longest: runtime, is_lower_bound: false }
    }

    /// Estimates the cases that are left or, with `cases`, that many like those of the whole table.
    /// It also returns how many runtimes the estimate rests on, and `None` if there are none.
    pub fn in_ledger(ledger: &Ledger, cases: Option<u64>) -> Result<Option<(Self, u64)>> {
        let (table, stats, counts) = (ledger.table()?, ledger.stats()?, ledger.counts());
        let (seen, longest_cut_off) = (stats.finished.count(), stats.unfinished.quantile(1.0));
        if seen == 0 {
            return Ok(None);
        }
        let mut left = Self {
            longest: stats.finished.quantile(1.0),
            ..Self::even(cases.unwrap_or(counts.total - counts.succeeded), stats.finished.mean())
        };
        // Long cases run first, so those that are left may be unlike those that have run.
        if !counts.all_succeeded() {
            let indexes = (0..ledger.len())
                .filter(|index| cases.is_some() || ledger.state(*index) != State::Succeeded);
            let sample = fastrand::Rng::with_seed(0).choose_multiple(indexes, FORECASTS);
            let inputs = sample.into_iter().map(|index| ledger.forecast_input(table, index));
            let outlasts_all = longest_cut_off > left.longest;
            left = left.forecast_from(inputs, &Forecaster::given(stats));
            // The sample may have missed that case.
            left.is_lower_bound |= outlasts_all;
            left.longest = left.longest.max(longest_cut_off);
        }
        Ok(Some((left, seen)))
    }

    /// Replaces the finished cases' mean and longest runtime with forecasts for `sample`.
    fn forecast_from<'a>(
        &self,
        sample: impl Iterator<Item = ForecastInput<'a>>,
        forecaster: &Forecaster,
    ) -> Self {
        let at_least = |runtime| Self { is_lower_bound: true, ..Self::even(1, runtime) };
        let each = Vec::from_iter(sample.map(|input| {
            let forecast = forecaster.forecast(input).filter(|_| forecaster.tells_lines_apart());
            match forecast.map(|it| (it.quantile(0.1), it.mean(), it.quantile(0.9))) {
                _ if input.ran_for > self.longest => at_least(input.ran_for),
                None => Self { mean: self.mean.max(input.ran_for), ..*self },
                Some((_, mean, longest)) if mean.max(longest) <= forecaster.reach() => {
                    Self { longest, ..Self::even(1, mean) }
                }
                Some((least, ..)) => at_least(least.min(forecaster.longest_seen())),
            }
        }));
        let mean = each.iter().map(|one| one.mean).sum::<Duration>() / each.len() as u32;
        Self {
            cases: self.cases,
            mean,
            longest: each.iter().map(|one| one.longest).fold(mean, Duration::max),
            is_lower_bound: each.iter().any(|one| one.is_lower_bound),
        }
    }

    /// The words to put before each figure that follows from the runtimes.
    pub fn qualifier(&self) -> &'static str {
        if self.is_lower_bound { "at least " } else { "" }
    }
}

#[derive(Debug, PartialEq)]
pub struct Estimate {
    /// The jobs that run at once.
    pub jobs: u64,
    /// The jobs of a round that wait to take over from those.
    pub successors: u64,
    pub time: Duration,
    pub rounds: u64,
    /// The time until the last case ends, with no wait in the queue.
    pub duration: Duration,
}

impl Estimate {
    /// Sizes the farm for jobs that each run `slots` cases at once. Without `time`, it chooses one.
    pub fn of(
        left: &CasesLeft,
        slots: u64,
        time: Option<Duration>,
        config: &Config,
    ) -> Result<Self> {
        let (waves, mean) = (left.cases.div_ceil(slots), left.mean.as_secs_f64());
        let time = time.unwrap_or_else(|| usual_limit(left, waves, config));
        let usable = time.saturating_sub(config.reserve()).as_secs_f64();
        let longest_limit = config.max_time.unwrap_or(Duration::MAX);
        if time > longest_limit {
            let most = TimeLimit::Limited(longest_limit);
            let message = format!("a job on {} may last at most {most}", config.cluster);
            bail!(Problem::new(message, "give a shorter --time"));
        }
        if config.checkpoints.is_some() && mean >= usable && usable > 0.0 {
            // Each case takes several jobs, one after the other.
            let pieces = (mean / usable).floor() as u32 + 1;
            let first = Self::of(
                &CasesLeft::even(left.cases, left.mean / pieces),
                slots,
                Some(time),
                config,
            )?;
            let rounds =
                (first.rounds * u64::from(pieces)).div_ceil(1 + first.successors / first.jobs);
            return Ok(Self {
                rounds,
                duration: (first.duration * pieces).max(left.longest),
                ..first
            });
        }
        if mean >= usable {
            let (qualifier, mean) = (left.qualifier(), Rounded(left.mean));
            let limit = TimeLimit::Limited(time);
            let message = format!(
                "a case takes {qualifier}{mean}, which does not fit a time limit of {limit}"
            );
            let help = match time < longest_limit {
                true => "give a longer --time, or split the cases",
                false => "that is the longest here, so split the cases",
            };
            bail!(Problem::new(message, help));
        }
        let by_time = (MARGIN * left.cases as f64 * mean / usable / slots as f64).ceil() as u64;
        let waves_per_job = (usable / mean) as u64;
        let wanted = by_time.max(waves.div_ceil(waves_per_job)).clamp(1, waves.max(1));
        let jobs = jobs_at_once(wanted, config.max_jobs.into());
        let window = Some(Duration::from_secs_f64(usable));
        let backlog = Backlog { cases: left.cases, slots, mean: Some(left.mean), window };
        let successors = rolling::successors(jobs, Some(backlog))
            .min(room_for_successors(jobs, config.max_jobs.into()));
        let rounds = wanted.div_ceil(jobs + successors);
        let in_a_row = waves_in_a_row(waves, waves_per_job, jobs, successors);
        let duration = Duration::from_secs_f64(in_a_row as f64 * mean).max(left.longest);
        Ok(Self { jobs, successors, time, rounds, duration })
    }
}

/// How many of the `wanted` jobs should run at once. If not all can, they leave room for successors.
fn jobs_at_once(wanted: u64, max_jobs: u64) -> u64 {
    if wanted <= max_jobs {
        return wanted;
    }
    let most = (1..max_jobs).rev().find(|jobs| room_for_successors(*jobs, max_jobs) > 0);
    wanted.div_ceil(wanted.div_ceil(most.unwrap_or(max_jobs)))
}

/// How many waves of cases run one after another, if a job has time for `per_job` of them. A
/// successor starts as soon as a job has ended, and a round when the last successor has.
fn waves_in_a_row(mut waves: u64, per_job: u64, jobs: u64, successors: u64) -> u64 {
    let per_round = per_job.saturating_mul(jobs + successors);
    let mut in_a_row = waves / per_round * per_job * (jobs + successors).div_ceil(jobs);
    waves %= per_round;
    let mut unstarted = jobs + successors;
    while waves > 0 {
        let running = unstarted.min(jobs);
        let step = waves.div_ceil(running).min(per_job);
        (in_a_row, unstarted) = (in_a_row + step, unstarted - running);
        waves = waves.saturating_sub(step * running);
    }
    in_a_row
}

fn usual_limit(left: &CasesLeft, waves: u64, config: &Config) -> Duration {
    let all = left.mean.mul_f64(MARGIN * waves.min(CASES_PER_JOB.0.into()) as f64);
    let in_one_round =
        MARGIN * waves.div_ceil(config.max_jobs.into()) as f64 * left.mean.as_secs_f64();
    let in_one_round = Duration::try_from_secs_f64(in_one_round).unwrap_or_default();
    let needed =
        all.min(left.mean * CASES_PER_JOB.0).max(left.longest * CASES_PER_JOB.1).max(in_one_round)
            + config.reserve();
    let limits = USUAL_LIMITS.map(|minutes| Duration::from_secs(60 * minutes));
    // Beyond a day, only what a single case needs is worth the longer wait in the queue.
    let one_case = if config.checkpoints.is_some() { Duration::ZERO } else { left.longest };
    let needed = needed.min(limits[5].max(one_case.mul_f64(MARGIN) + config.reserve()));
    let limit = limits.into_iter().find(|limit| *limit >= needed).unwrap_or(needed);
    limit.max(config.min_time.unwrap_or_default()).min(config.max_time.unwrap_or(Duration::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::CaseId;
    use crate::schedule::History;

    fn estimate(cases: u64, seconds: u64, slots: u64, hours: Option<u64>) -> (u64, u64, u64) {
        let (dir, mean) = (tempfile::tempdir().unwrap(), Duration::from_secs(seconds));
        let time = hours.map(|hours| Duration::from_secs(3600 * hours));
        let it = Estimate::of(
            &CasesLeft::even(cases, mean),
            slots,
            time,
            &crate::workload::load_config(dir.path(), None).unwrap(),
        )
        .unwrap();
        (it.jobs, it.time.as_secs() / 60, it.rounds)
    }

    /// What is left of a sweep in which a case takes a second for each epoch.
    fn left_of_sweep(epochs: u64, cut_off_after: u64) -> CasesLeft {
        let lines = Vec::from_iter((0..12).map(|at| format!("train --epochs {}", 2 + at % 3 * 2)));
        let mut history = History::default();
        (0..12).for_each(|at| history.record(CaseId(at), Duration::from_secs(2 + at % 3 * 2)));
        let line = format!("train --epochs {epochs}");
        let left = ForecastInput {
            ran_for: Duration::from_secs(cut_off_after),
            ..ForecastInput::new(CaseId(12), &line)
        };
        let cut_off = (cut_off_after > 0).then_some(left);
        let lines = history.sampled().map(|case| (case, &*lines[case.0 as usize])).collect();
        let stats = history.stats(&lines, cut_off.as_slice());
        let finished = CasesLeft {
            longest: Duration::from_secs(6),
            ..CasesLeft::even(1, Duration::from_secs(4))
        };
        finished.forecast_from([left].into_iter(), &Forecaster::given(stats))
    }

    #[test]
    fn a_case_far_beyond_the_others_counts_only_with_what_was_seen() {
        let told = |left: CasesLeft| format!("{}{}", left.qualifier(), left.longest.as_secs());
        assert_eq!(told(left_of_sweep(130, 57)), "at least 57");
        assert_eq!(told(left_of_sweep(130, 0)), "at least 6");
        assert_eq!(told(left_of_sweep(4, 0)), "4");
    }

    #[test]
    fn jobs_cover_the_work_with_a_margin_and_within_the_limits() {
        assert_eq!(estimate(1000, 95, 1, Some(3)), (11, 180, 1));
        assert_eq!(estimate(1000, 95, 1, None), (32, 60, 1));
        assert_eq!(estimate(100_000, 3600, 192, None), (27, 1440, 1));
        // Only one such case fits a job.
        assert_eq!(estimate(50, 7000, 1, Some(3)), (50, 180, 1));
        assert_eq!(estimate(10_000_000, 60, 1, Some(24)), (926, 1440, 9));
        assert_eq!(estimate(1_000_000, 1, 1, None), (667, 30, 1));
        assert_eq!(estimate(3, 1, 1, None), (1, 10, 1));
    }

    #[test]
    fn jobs_that_cannot_all_run_at_once_leave_room_for_successors() {
        assert_eq!([10, 11, 20, 80].map(|wanted| jobs_at_once(wanted, 10)), [10, 6, 7, 8]);
        assert_eq!([1, 2, 3].map(|max_jobs| jobs_at_once(6, max_jobs)), [1, 2, 1]);
    }

    #[test]
    fn successors_follow_their_jobs_at_once_and_a_round_follows_its_successors() {
        let in_a_row = |waves| waves_in_a_row(waves, 10, 6, 2);
        assert_eq!([0, 6, 60, 62, 80, 86].map(in_a_row), [0, 1, 10, 11, 20, 21]);
    }
}
