//! The last part of a [regression](super::regression): a tree with random thresholds, which predicts
//! what the trend and the factors miss.

use fastrand::Rng;

use super::features::Features;

const SMALLEST_SPLIT: usize = 8;
const DEEPEST: u32 = 24;

pub enum Tree {
    Leaf(f64),
    Split { column: usize, below: f32, sides: Box<[Tree; 2]> },
}

impl Tree {
    pub fn fit(rows: &mut [(&Features, f64)], columns: &[usize], rng: &mut Rng) -> Self {
        Self::grow(rows, columns, rng, DEEPEST)
    }

    fn grow(rows: &mut [(&Features, f64)], columns: &[usize], rng: &mut Rng, depth: u32) -> Self {
        let (count, sum) = (rows.len() as f64, rows.iter().map(|(_, target)| target).sum::<f64>());
        let try_column = |&column: &usize| {
            let [one, other] = [(); 2].map(|()| rows[rng.usize(..rows.len())].0.get(column));
            let first_other = || rows.iter().map(|(row, _)| row.get(column)).find(|v| *v != one);
            let other = if other == one { first_other()? } else { other };
            let below = one.midpoint(other);
            let low = rows.iter().filter(|(row, _)| row.get(column) < below);
            let (lows, low_sum) =
                low.fold((0.0, 0.0), |(n, sum), (_, target)| (n + 1.0, sum + target));
            let gain = low_sum.powi(2) / lows + (sum - low_sum).powi(2) / (count - lows);
            (lows > 0.0 && lows < count).then_some((gain, column, below))
        };
        let columns_to_try = if rows.len() < SMALLEST_SPLIT || depth == 0 { &[] } else { columns };
        let best = columns_to_try.iter().filter_map(try_column).max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, column, below)) = best else { return Self::Leaf(sum / count) };

        rows.sort_by_key(|(row, _)| row.get(column) >= below);
        let (low, high) =
            rows.split_at_mut(rows.partition_point(|(row, _)| row.get(column) < below));
        let sides = Box::new([low, high].map(|side| Self::grow(side, columns, rng, depth - 1)));
        Self::Split { column, below, sides }
    }

    pub fn at(&self, row: &Features) -> f64 {
        match self {
            Self::Leaf(value) => *value,
            Self::Split { column, below, sides } => {
                sides[usize::from(row.get(*column) >= *below)].at(row)
            }
        }
    }
}
