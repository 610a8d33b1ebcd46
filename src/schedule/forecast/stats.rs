//! Statistics of runtimes, in a form small enough for jobs to exchange.
//!
//! A [`Forecaster`](super::Forecaster) collects them and forecasts from them, and `store::stats`
//! carries them from job to job.

use std::time::Duration;

use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2Serializer};
use serde::{Deserialize, Serialize};

use super::curve::DataPoint;
use super::features::Features;
use super::{ForecastInput, logarithm};

/// A histogram of runtimes, in milliseconds and accurate to 1%.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Vec<u8>", try_from = "Vec<u8>")]
pub struct Runtimes(Histogram<u64>);

impl Default for Runtimes {
    fn default() -> Self {
        Self(Histogram::new(2).expect("two digits is a valid precision"))
    }
}

impl Runtimes {
    pub fn record(&mut self, runtime: Duration) {
        self.0 += runtime.as_millis().min(u32::MAX.into()) as u64;
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn merged(mut self, other: &Self) -> Self {
        self.0 += &other.0;
        self
    }

    pub fn mean(&self) -> Duration {
        Duration::from_secs_f64(self.0.mean() / 1000.0)
    }

    pub fn quantile(&self, quantile: f64) -> Duration {
        Duration::from_millis(self.0.value_at_quantile(quantile))
    }

    /// Returns the logarithm of each runtime with how often it was seen, in ascending order.
    pub(super) fn data_points(&self, is_exact: bool) -> impl Iterator<Item = DataPoint> {
        self.0.iter_recorded().map(move |step| {
            let value = logarithm(Duration::from_millis(step.value_iterated_to()));
            DataPoint { value, is_exact, count: step.count_at_value() }
        })
    }
}

impl From<Runtimes> for Vec<u8> {
    fn from(runtimes: Runtimes) -> Self {
        let mut bytes = Vec::new();
        V2Serializer::new().serialize(&runtimes.0, &mut bytes).expect("memory takes any histogram");
        bytes
    }
}

impl TryFrom<Vec<u8>> for Runtimes {
    type Error = hdrhistogram::serialization::DeserializeError;

    fn try_from(bytes: Vec<u8>) -> Result<Self, Self::Error> {
        let stored = Self(Deserializer::new().deserialize(&mut &bytes[..])?);
        // A histogram that has been read back would not grow for a longer runtime, but this copy
        // does.
        Ok(Self::default().merged(&stored))
    }
}

/// How long an attempt ran.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Seen {
    Finished(Duration),
    /// It is still running, or was interrupted.
    AtLeast(Duration),
}

/// An attempt's line, as numbers, with its runtime.
#[derive(Debug, Clone)]
pub struct Observation {
    pub features: Features,
    pub seen: Seen,
}

/// The runtimes of all attempts, and the lines of some.
#[derive(Debug, Default, Clone)]
pub struct RuntimeStats {
    pub finished: Runtimes,
    /// The times of the attempts that were interrupted or are running, which are lower bounds.
    pub unfinished: Runtimes,
    /// Some attempts of both kinds, with their lines.
    pub sample: Vec<Observation>,
}

impl RuntimeStats {
    pub fn count(&mut self, seen: Seen) {
        match seen {
            Seen::Finished(runtime) => self.finished.record(runtime),
            Seen::AtLeast(runtime) => self.unfinished.record(runtime),
        }
    }

    /// Adds an attempt to the sample, without counting it in the histograms.
    pub fn add_to_sample(&mut self, input: ForecastInput, seen: Seen) {
        self.sample.push(Observation { features: Features::of(input.case, input.line), seen });
    }

    pub fn merged(mut self, other: &Self) -> Self {
        self.sample.extend_from_slice(&other.sample);
        self.finished = self.finished.merged(&other.finished);
        self.unfinished = self.unfinished.merged(&other.unfinished);
        self
    }
}
