//! Refuses to start a case that would probably be killed at the time limit.

use std::time::Duration;

use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2Serializer};

use crate::case::Stop;
use crate::time::Timestamp;

/// Fewer runtimes than this say too little.
const FEWEST_SAMPLES: u64 = 8;

/// A histogram of runtimes, in milliseconds and accurate to 1%.
#[derive(Debug, Clone)]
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

    pub fn quantile(&self, quantile: f64) -> Duration {
        Duration::from_millis(self.0.value_at_quantile(quantile))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        V2Serializer::new().serialize(&self.0, &mut bytes).expect("memory takes any histogram");
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        Deserializer::new().deserialize(&mut bytes).ok().map(Self)
    }
}

/// The default admits everything.
#[derive(Default)]
pub struct Cutoff {
    rule: Option<Rule>,
    own: Runtimes,
    others: Runtimes,
    needed: Duration,
    /// The number of own runtimes at which `needed` is next worked out.
    revise_at: u64,
}

struct Rule {
    quantile: f64,
    deadline: Timestamp,
    /// A fresh job is a case's best chance, so its slots are always filled once.
    free_starts: u64,
}

impl Cutoff {
    pub fn at_quantile(quantile: f64, deadline: Timestamp, slots: u64) -> Self {
        Self { rule: Some(Rule { quantile, deadline, free_starts: slots }), ..Self::default() }
    }

    pub(super) fn own_runtimes(&self) -> &Runtimes {
        &self.own
    }

    pub(super) fn record(&mut self, runtime: Duration) {
        self.own.record(runtime);
        if self.own.count() >= self.revise_at {
            self.revise();
        }
    }

    pub(super) fn learn(&mut self, others: Runtimes) {
        self.others = others;
        self.revise();
    }

    pub(super) fn admit(&mut self, now: Timestamp) -> Result<(), Stop> {
        let Some(rule) = &mut self.rule else { return Ok(()) };
        let (left, needed) = (rule.deadline - now, self.needed);
        if rule.free_starts == 0 && left < needed {
            return Err(Stop::Cutoff { left, needed });
        }
        rule.free_starts = rule.free_starts.saturating_sub(1);
        Ok(())
    }

    fn revise(&mut self) {
        let all = self.others.clone().merged(&self.own);
        // Walking the histogram for every case would show in the rate of short ones.
        self.revise_at = self.own.count() + 1 + all.count() / 64;
        if let Some(rule) = &self.rule
            && all.count() >= FEWEST_SAMPLES
        {
            self.needed = all.quantile(rule.quantile);
        }
    }
}
