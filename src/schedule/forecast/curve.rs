//! Estimates a distribution from values of which some are only lower bounds, by the Kaplan-Meier
//! method.
//!
//! Forecasts use it for the farm's runtimes, and for the errors of a [regression](super::regression).

const POINTS: usize = 256;

/// A value that was seen `count` times. Unless it is exact, it is a lower bound.
#[derive(Clone, Copy)]
pub struct DataPoint {
    pub value: f64,
    pub is_exact: bool,
    pub count: u64,
}

/// Equally likely values, in ascending order.
pub struct Curve(pub Vec<f64>);

impl Curve {
    /// Estimates the distribution. `readings` must not be empty.
    pub fn of(mut data_points: Vec<DataPoint>) -> Self {
        data_points.sort_by(|a, b| a.value.total_cmp(&b.value).then(b.is_exact.cmp(&a.is_exact)));
        let total = data_points.iter().map(|datum| datum.count).sum::<u64>() as f64;
        let share_above = |point: usize| 1.0 - (point as f64 + 0.5) / POINTS as f64;

        // One more value is at risk than were seen, since the next value may well be the largest yet.
        let (mut at_risk, mut surviving, mut points) = (total + 1.0, 1.0, Vec::new());
        for DataPoint { value, is_exact, count } in &data_points {
            if *is_exact {
                surviving *= 1.0 - *count as f64 / at_risk;
            }
            at_risk -= *count as f64;
            while points.len() < POINTS && share_above(points.len()) >= surviving {
                points.push(*value);
            }
        }

        // The remaining chance forms a tail beyond the largest reading. The more remains, the
        // longer it is.
        let largest = data_points[data_points.len() - 1].value;
        let median = points.get(POINTS / 2).copied().unwrap_or(largest);
        let width = ((largest - median) / (total + 1.0).ln()).max(surviving.powi(2));
        let tail = (points.len()..POINTS).map(|point| (surviving / share_above(point)).ln());
        points.extend(tail.map(|depth| largest + width * depth));
        Self(points)
    }

    pub fn quantile(&self, share: f64) -> f64 {
        self.0[((share * POINTS as f64) as usize).min(POINTS - 1)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lower_bounds_undo_the_bias_of_what_has_finished() {
        // Of values spread evenly up to 100, half were watched only until 40.
        let data_points = (0..2000).map(|n| {
            let value = f64::from(n / 2) / 10.0;
            let is_exact = n % 2 == 0 || value < 40.0;
            DataPoint { value: if is_exact { value } else { 40.0 }, is_exact, count: 1 }
        });
        let curve = Curve::of(data_points.collect());
        for share in [0.2, 0.5, 0.9] {
            assert!((curve.quantile(share) - 100.0 * share).abs() < 1.0, "at {share}");
        }
    }
}
