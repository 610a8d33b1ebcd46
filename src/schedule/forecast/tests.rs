use proptest::prelude::*;

use super::*;
use crate::case::Failure;

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

fn taught(cases: impl IntoIterator<Item = (String, Seen)>) -> Forecaster {
    let mut stats = RuntimeStats::default();
    for ((line, seen), id) in cases.into_iter().zip(1..) {
        stats.count(seen);
        stats.add_to_sample(ForecastInput::new(CaseId(id), &line), seen);
    }
    Forecaster::given(stats)
}

fn median(forecaster: &Forecaster, line: &str) -> f64 {
    forecaster.forecast(ForecastInput::new(CaseId(1), line)).unwrap().quantile(0.5).as_secs_f64()
}

#[test]
fn a_power_law_is_followed_beyond_what_was_seen() {
    let case = |n: u32| {
        let size = f64::from(1 + n * 7 % 10);
        (format!("./solve --size={size} --seed {n}"), Seen::Finished(seconds(size * size)))
    };
    let guess = median(&taught((0..30).map(case)), "./solve --size=100 --seed 3");
    assert!((9000.0..11_000.0).contains(&guess), "{guess}");
}

#[test]
fn a_word_can_decide_alone() {
    let case = |n: usize| {
        let (word, runtime) = [("fast", 2.0), ("exact", 90.0), ("fast", 2.0)][n % 3];
        (format!("./solve {word}"), Seen::Finished(seconds(runtime)))
    };
    let forecaster = taught((0..30).map(case));
    assert_eq!(
        ["fast", "exact"].map(|word| median(&forecaster, &format!("./solve {word}")).round()),
        [2.0, 90.0]
    );
}

#[test]
fn each_of_many_inputs_has_its_own_cost_whether_named_or_numbered() {
    let cost = |input: u64| 30.0_f64.powf(fastrand::Rng::with_seed(input).f64());
    let named =
        |input: u64| String::from_iter([input / 10, input % 10].map(|n| (97 + n as u8) as char));
    for name in [named, |input: u64| format!("in_{input}.dat")] {
        let line = |input, seed| format!("./solve {} {seed}", name(input));
        let case = |n: u64| (line(n % 100, n / 100), Seen::Finished(seconds(cost(n % 100))));
        let forecaster = taught((0..800).map(case));
        for input in 0..100 {
            let ratio = median(&forecaster, &line(input, 3)) / cost(input);
            assert!((0.7..1.4).contains(&ratio), "{}: {ratio}", name(input));
        }
    }
}

#[test]
fn cases_that_have_not_finished_tell_too() {
    let quick = (0..20).map(|n| (format!("./solve 1 {}", n % 7), Seen::Finished(seconds(1.0))));
    let slow = (0..20).map(|n| (format!("./solve 2 {}", n % 7), Seen::AtLeast(seconds(500.0))));
    let mixed = quick.zip(slow).flat_map(|(quick, slow)| [quick, slow]);
    assert!(median(&taught(mixed), "./solve 2 3") >= 500.0);
}

#[test]
fn lines_that_tell_nothing_get_the_farms_quantiles_above_their_own_past() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let case = |_| (format!("./solve {}", rng.u16(..)), Seen::Finished(seconds(100.0 * rng.f64())));
    let forecaster = taught((0..500).map(case));
    assert!(!forecaster.tells_lines_apart());
    assert!((45.0..55.0).contains(&median(&forecaster, "./solve 1")));
    for floor in [seconds(80.0), seconds(5000.0)] {
        let forecast = forecaster
            .forecast(ForecastInput { ran_for: floor, ..ForecastInput::new(CaseId(1), "") })
            .unwrap();
        assert_eq!(forecast.chance_within(floor.mul_f64(0.999)), 0.0);
        assert_eq!(forecast.chance_within(floor * 2), 1.0);
    }
}

#[test]
fn history_keeps_a_bounded_sample_and_every_runtime() {
    let mut history = History::default();
    (1..=50_000).for_each(|id| history.record(CaseId(id), seconds(1.0)));
    let stats = history.stats(&history.sampled().map(|case| (case, "true")).collect(), &[]);
    assert_eq!(stats.finished.count(), 50_000);
    assert!((400..=1024).contains(&stats.sample.len()));
}

#[test]
fn lines_are_trusted_only_if_few_cases_far_outrun_their_prediction() {
    let is_trusted = |one_in: u32| {
        let case = |n: u32| {
            let (size, hangs) =
                (1 + n * 7 % 30, fastrand::Rng::with_seed(n.into()).u32(..one_in) == 0);
            let runtime = if hangs { 30_000 } else { size.pow(3) };
            (format!("./solve {size}"), Seen::Finished(seconds(runtime.into())))
        };
        taught((0..600).map(case)).trusts_lines()
    };
    assert_eq!([100, 6].map(is_trusted), [true, false]);
}

#[test]
fn a_noisy_sweep_gives_advice_at_once_and_earns_trust_with_a_longer_record() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let mut case = |n: i32| {
        let runtime = -2_f64.powi(n % 12) * (1.0 - rng.f64()).ln();
        (format!("./solve {}", n % 12), Seen::Finished(seconds(runtime)))
    };
    let [early, later] = [60, 600].map(|count| taught((0..count).map(&mut case)));
    assert!(early.tells_lines_apart() && !early.trusts_lines());
    assert!(later.trusts_lines());
}

#[test]
fn of_earlier_failures_only_those_count_that_outlasted_the_mean_success() {
    let (mut history, mut stats) = (History::default(), RuntimeStats::default());
    history.record(CaseId(1), seconds(60.0));
    let failure = |runtime| (ForecastInput::new(CaseId(2), "solve"), seconds(runtime));
    history.add_failures(&mut stats, [1.0, 30.0, 600.0].into_iter().map(failure));
    assert_eq!(stats.finished.count(), 1);
    assert_eq!(stats.sample[0].seen, Seen::Finished(seconds(600.0)));
}

#[test]
fn only_the_auto_cutoff_learns_from_failures_and_not_from_those_that_come_at_once() {
    let learnt = |is_auto| {
        let mut forecaster = Forecaster::new(Duration::ZERO, is_auto, 0);
        for runtime in [1.0, 3600.0] {
            forecaster.ended(CaseId(1), Outcome::Failed(Failure::Timeout), seconds(runtime));
        }
        forecaster.stats(Timestamp::default()).finished.count()
    };
    assert_eq!([true, false].map(learnt), [1, 0]);
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_lines_and_runtimes_give_a_forecast(
        cases in prop::collection::vec(("[ a-cé0-9.eE=+-]{0,20}", 0..4_000_000_000u64, any::<bool>()), 30..60),
        line in "(1e38|-0|9{50}|[ a-c0-9.e-]){0,9}",
    ) {
        let seen = |(at, (line, millis, is_bound)): (usize, (String, u64, bool))| {
            let time = Duration::from_millis(millis >> (line.len() * 3 / 2).min(40));
            (line, if is_bound && at >= 8 { Seen::AtLeast(time) } else { Seen::Finished(time) })
        };
        let forecaster = taught(cases.into_iter().enumerate().map(seen));
        let forecast = forecaster.forecast(ForecastInput::new(CaseId(u64::MAX), &line)).unwrap();
        prop_assert!(forecast.quantile(0.1) <= forecast.quantile(0.9));
    }
}
