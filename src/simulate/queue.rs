//! How long a simulated job waits for the cluster.
//!
//! Each job draws a wait of its own from a lognormal distribution. That is the plainest one that
//! is never negative, and in which most jobs start soon while a few wait many times the mean.

use std::time::Duration;

use fastrand::Rng;

/// The standard deviation of the wait's logarithm. The median wait is then 0.6 of the mean, and one
/// job in a hundred waits six times the mean.
const SIGMA: f64 = 1.0;

#[derive(Clone, Copy)]
pub struct Queue {
    mean_wait: Duration,
}

impl Queue {
    pub fn with_mean(mean_wait: Duration) -> Self {
        Self { mean_wait }
    }

    pub fn draw_wait(&self, rng: &mut Rng) -> Duration {
        self.mean_wait.mul_f64((SIGMA * normal(rng) - SIGMA.powi(2) / 2.0).exp())
    }
}

/// Draws from the standard normal distribution.
pub(super) fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_have_the_mean_that_was_asked_for() {
        let (queue, rng) = (Queue::with_mean(Duration::from_secs(100)), &mut Rng::with_seed(0));
        let mean = (0..20_000).map(|_| queue.draw_wait(rng)).sum::<Duration>() / 20_000;
        assert!((97..103).contains(&mean.as_secs()), "{mean:?}");
    }
}
