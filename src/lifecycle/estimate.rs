//! Recommends a number of jobs and a time limit.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::farm::config::Config;
use crate::farm::ledger::{Ledger, State};
use crate::problem::Problem;
use crate::schedule::Forecaster;
use crate::slurm::TimeLimit;
use crate::time::Rounded;

/// Room for the error of the mean, and for what is lost at the ends of jobs. It is META-Farm's.
const MARGIN: f64 = 1.2;
/// In minutes. Clusters commonly favour jobs up to each of these.
const USUAL_LIMITS: [u64; 8] = [10, 30, 60, 180, 720, 1440, 4320, 10_080];
/// A job should hold this many average cases, and this many of the longest.
const CASES_PER_JOB: (u32, u32) = (20, 2);
const FORECASTS: usize = 2000;

/// The cases that are left.
pub struct Work {
    pub cases: u64,
    pub mean: Duration,
    pub longest: Duration,
}

impl Work {
    /// Also gives the number of runtimes that it rests on. `None` if there is none. With `cases`, it
    /// is so many that are like the whole table.
    pub fn left_in(ledger: &Ledger, cases: Option<u64>) -> Result<Option<(Self, u64)>> {
        let (table, evidence, counts) = (ledger.table()?, ledger.evidence()?, ledger.counts());
        let (seen, mut mean, mut longest) =
            (evidence.finished.count(), evidence.finished.mean(), evidence.finished.quantile(1.0));
        // Long cases run first, so those that are left may be unlike those that have run.
        let forecaster = Forecaster::given(evidence);
        if forecaster.tells_lines_apart() && !counts.all_succeeded() {
            let left = (0..ledger.len())
                .filter(|index| cases.is_some() || ledger.state(*index) != State::Succeeded);
            let sample = fastrand::Rng::with_seed(0).choose_multiple(left, FORECASTS);
            let forecasts = Vec::from_iter(
                sample.iter().filter_map(|index| forecaster.forecast(ledger.clue(table, *index))),
            );
            mean = forecasts.iter().map(|forecast| forecast.mean()).sum::<Duration>()
                / forecasts.len() as u32;
            longest =
                forecasts.iter().map(|forecast| forecast.quantile(0.9)).fold(mean, Duration::max);
        }
        let cases = cases.unwrap_or(counts.total - counts.succeeded);
        Ok((seen > 0).then_some((Self { cases, mean, longest }, seen)))
    }
}

#[derive(Debug, PartialEq)]
pub struct Estimate {
    pub jobs: u64,
    pub time: Duration,
    pub rounds: u64,
    /// With no wait in the queue.
    pub duration: Duration,
}

impl Estimate {
    /// A job runs `slots` cases at once.
    pub fn of(work: &Work, slots: u64, time: Option<Duration>, config: &Config) -> Result<Self> {
        let (waves, mean) = (work.cases.div_ceil(slots), work.mean.as_secs_f64());
        let time = time.unwrap_or_else(|| usual_limit(work, waves, config));
        let usable = time.saturating_sub(config.time_reserve).as_secs_f64();
        let longest_limit = config.max_time.unwrap_or(Duration::MAX);
        if time > longest_limit {
            let most = TimeLimit::Limited(longest_limit);
            let message = format!("a job on {} may last at most {most}", config.cluster);
            bail!(Problem::new(message, "give a shorter --time"));
        }
        if mean >= usable {
            bail!(Problem::new(
                format!(
                    "a case takes {}, which does not fit a time limit of {}",
                    Rounded(work.mean),
                    TimeLimit::Limited(time)
                ),
                match time < longest_limit {
                    true => "give a longer --time, or split the cases",
                    false => "that is the longest here, so split the cases",
                },
            ));
        }
        let by_time = (MARGIN * work.cases as f64 * mean / usable / slots as f64).ceil() as u64;
        let wanted = by_time.max(waves.div_ceil((usable / mean) as u64)).clamp(1, waves.max(1));
        let rounds = wanted.div_ceil(config.max_jobs.into());
        let jobs = wanted.div_ceil(rounds);
        let duration =
            Duration::from_secs_f64(waves.div_ceil(jobs) as f64 * mean).max(work.longest);
        Ok(Self { jobs, time, rounds, duration })
    }
}

fn usual_limit(work: &Work, waves: u64, config: &Config) -> Duration {
    let all = work.mean.mul_f64(MARGIN * waves.min(CASES_PER_JOB.0.into()) as f64);
    let in_one_round =
        MARGIN * waves.div_ceil(config.max_jobs.into()) as f64 * work.mean.as_secs_f64();
    let in_one_round = Duration::try_from_secs_f64(in_one_round).unwrap_or_default();
    let needed =
        all.min(work.mean * CASES_PER_JOB.0).max(work.longest * CASES_PER_JOB.1).max(in_one_round)
            + config.time_reserve;
    let limits = USUAL_LIMITS.map(|minutes| Duration::from_secs(60 * minutes));
    // Beyond a day, only what a single case needs is worth the longer wait in the queue.
    let needed = needed.min(limits[5].max(work.longest.mul_f64(MARGIN) + config.time_reserve));
    let limit = limits.into_iter().find(|limit| *limit >= needed).unwrap_or(needed);
    limit.max(config.min_time.unwrap_or_default()).min(config.max_time.unwrap_or(Duration::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(cases: u64, seconds: u64, slots: u64, hours: Option<u64>) -> (u64, u64, u64) {
        let (dir, mean) = (tempfile::tempdir().unwrap(), Duration::from_secs(seconds));
        let time = hours.map(|hours| Duration::from_secs(3600 * hours));
        let it = Estimate::of(
            &Work { cases, mean, longest: mean },
            slots,
            time,
            &Config::load(dir.path()).unwrap(),
        )
        .unwrap();
        (it.jobs, it.time.as_secs() / 60, it.rounds)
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
}
