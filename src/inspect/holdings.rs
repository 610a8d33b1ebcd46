//! What the cases that are left will hold, by their requests.

use std::time::Duration;

use anyhow::Result;

use crate::config::Config;
use crate::request::{Capacity, Room};
use crate::schedule::Forecaster;
use crate::state::{Ledger, State};

/// The most cases to weigh. Of more, a random sample is taken.
const SAMPLE: usize = 2000;

pub struct Holdings {
    /// The means of [`Room::amounts`], in which a long case counts for more than a short one.
    mean: [f64; 3],
    /// The least capacity that holds each case of the sample.
    pub largest: Capacity,
    /// The mean of the cases' promises, if each has made one.
    pub promised: Option<Duration>,
}

impl Holdings {
    /// Weighs the cases that have not succeeded, or all if there are none.
    pub fn of(ledger: &Ledger, config: &Config) -> Result<Self> {
        let (table, is_done) = (ledger.table()?, ledger.counts().all_succeeded());
        let is_left =
            |at: &usize| !matches!(ledger.state(*at), State::Succeeded | State::Withdrawn);
        let cases = (0..ledger.len()).filter(|at| is_done || is_left(at));
        let sample = fastrand::Rng::with_seed(0).choose_multiple(cases, SAMPLE);
        let forecaster = Forecaster::given(ledger.stats()?);
        let (mut sums, mut weights, mut largest) =
            ([0.0; 3], f64::MIN_POSITIVE, Capacity::default());
        let mut promised = Some(Duration::ZERO);
        for input in sample.iter().map(|index| ledger.forecast_input(table, *index)) {
            let need = config.need_of(input.line, ledger.past(input.case, Default::default()));
            let promise = Some(need.time).filter(|time| !time.is_zero());
            let forecast = forecaster.forecast(input).map(|forecast| forecast.mean());
            let weight = forecast.or(promise).map_or(1.0, |time| time.as_secs_f64());
            sums.iter_mut()
                .zip(need.room.amounts())
                .for_each(|(sum, it)| *sum += weight * it as f64);
            (weights, largest) = (weights + weight, largest.join(need));
            promised = promised.zip(promise).map(|(sum, time)| sum + time);
        }
        let promised = promised.and_then(|sum| sum.checked_div(sample.len() as u32));
        Ok(Self { mean: sums.map(|sum| sum / weights), largest, promised })
    }

    pub fn cpus(&self) -> f64 {
        self.mean[0]
    }

    /// How many of the cases a node runs at once on average, by what it has least of.
    pub fn at_once(&self, node: Room) -> f64 {
        let counts = node.amounts().into_iter().zip(self.mean).map(|(all, each)| all as f64 / each);
        counts.filter(|count| count.is_finite()).fold(f64::MAX, f64::min).max(1.0)
    }
}
