//! Says which time limit to use for cases that one was too short for.

use std::time::Duration;

use crate::schedule::{ForecastInput, Forecaster};
use crate::slurm::TimeLimit;
use crate::time::Rounded;

/// The quantile of a case's forecast for which a time limit is suggested.
const NEEDED: f64 = 0.95;
/// A forecast of less than this many times what a case has had only repeats that it was cut off.
const TELLING: f64 = 1.25;

/// How much time the longest of some cases needs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    UpTo(Duration),
    /// Its forecast is further out than `reach`, where nothing that was seen bears it out.
    Beyond {
        reach: Duration,
    },
    Unknown,
}

impl Need {
    /// `window` is the time that was too short for the cases.
    pub fn of<'a>(
        cases: impl Iterator<Item = ForecastInput<'a>>,
        window: Duration,
        forecaster: &Forecaster,
    ) -> Self {
        let needed = cases.filter_map(|case| Some(forecaster.forecast(case)?.quantile(NEEDED)));
        match needed.max().filter(|_| forecaster.tells_lines_apart()) {
            Some(needed) if needed < window.mul_f64(TELLING) => Self::Unknown,
            Some(needed) if needed <= forecaster.reach() => Self::UpTo(needed),
            Some(_) => Self::Beyond { reach: forecaster.reach() },
            None => Self::Unknown,
        }
    }
}

pub struct TimeLimits {
    /// The time limit that was too short.
    pub hit: Duration,
    /// The part of it that a job had for cases.
    pub window: Duration,
    /// The time limit that the latest round's jobs ask for.
    pub asked: Option<Duration>,
    /// The longest that the cluster allows.
    pub most: Option<Duration>,
}

pub fn advice(need: Need, TimeLimits { hit, window, asked, most }: TimeLimits) -> String {
    let (finding, verb, wanted) = match need {
        // A job loses a little to its start and its end, and more to a `time_reserve`.
        Need::UpTo(needed) => (
            format!("up to {} is needed", Rounded(needed)),
            "use",
            needed.mul_f64(1.1) + hit.saturating_sub(window),
        ),
        Need::Beyond { reach } => {
            (format!("at least {} is needed", Rounded(window)), "use", reach.max(2 * hit))
        }
        Need::Unknown => ("nothing tells how much is needed".into(), "try", 2 * hit),
    };
    let wanted = Duration::from_secs(wanted.as_secs().next_multiple_of(60));
    let (most, limit) = (most.unwrap_or(Duration::MAX), TimeLimit::Limited);
    let or_more = if matches!(need, Need::Beyond { .. }) { " or more" } else { "" };
    match asked {
        _ if hit >= most => format!("{finding}, and no job here may be longer, so split the work"),
        Some(asked) if asked >= wanted.min(most) => {
            format!("{finding}, and the latest round asks for {}", limit(asked))
        }
        _ if wanted >= most => format!("{finding}, so try --time={}, the most here", limit(most)),
        _ => format!("{finding}, so {verb} --time={}{or_more}", limit(wanted)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::CaseId;
    use crate::schedule::History;

    const WINDOW: Duration = Duration::from_secs(57);

    fn minutes(count: u64) -> Duration {
        Duration::from_secs(60 * count)
    }

    fn after_a_minute(need: Need, asked: u64, most: Option<u64>) -> String {
        let (asked, most) = (Some(minutes(asked)), most.map(minutes));
        advice(need, TimeLimits { hit: minutes(1), window: WINDOW, asked, most })
    }

    #[test]
    fn twelve_cases_of_seconds_are_no_ground_for_a_limit_of_days() {
        let epochs = |at: u64| 2 + at / 4 * 2;
        let line = |at| format!("./train --epochs {} --rate 0.{}", epochs(at), 1 + at % 4);
        let lines = Vec::from_iter((0..12).map(line));
        let long = ForecastInput {
            ran_for: WINDOW,
            ..ForecastInput::new(CaseId(12), "./train --epochs 130 --rate 0.1")
        };
        for seed in 0..20 {
            let (mut history, mut rng) = (History::default(), fastrand::Rng::with_seed(seed));
            for at in 0..12 {
                history
                    .record(CaseId(at), Duration::from_millis(1000 * epochs(at) + rng.u64(..300)));
            }
            let lines = history.sampled().map(|case| (case, &*lines[case.0 as usize])).collect();
            let stats = history.stats(&lines, &[long]);

            let need = Need::of([long].into_iter(), WINDOW, &Forecaster::given(stats));

            let advice = after_a_minute(need, 1, None);
            let limit = advice.split(['=', ' ']).find_map(|word| word.parse::<TimeLimit>().ok());
            assert!(limit.unwrap().as_duration() <= minutes(5), "{advice}");
        }
    }

    #[test]
    fn the_advice_suits_the_present_limit_and_the_cluster() {
        let beyond = Need::Beyond { reach: 4 * WINDOW };
        for (asked, most, advice) in [
            (1, None, "so use --time=0:04:00 or more"),
            (10, None, "and the latest round asks for 0:10:00"),
            (1, Some(3), "so try --time=0:03:00, the most here"),
            (1, Some(1), "and no job here may be longer, so split the work"),
        ] {
            let expected = format!("at least 57.0s is needed, {advice}");
            assert_eq!(after_a_minute(beyond, asked, most), expected);
        }
    }
}
