//! The first part of a [regression](super::regression): a sum of a few terms, each of one column.
//! Unlike a tree, it can predict beyond the values that were seen.
//!
//! It is fitted to the logarithm of the runtime, so each term multiplies the runtime: by a power of
//! a number, an exponential of one, or a constant for a word.

use super::features::Features;

/// A column with more words than this is left to the factors.
const MOST_WORDS: usize = 8;
const MOST_STEPS: usize = 60;
/// A new term must explain this many times what chance would.
const SIGNIFICANCE: f64 = 12.0;

#[derive(Clone, Copy)]
pub enum Term {
    /// The logarithm of a column's size, or of the given size if that is greater.
    Logarithm(usize, f32),
    /// A column's value.
    Value(usize),
    /// One if a column has this value, and otherwise zero.
    Is(usize, f32),
}

impl Term {
    /// Returns the terms that could tell the rows apart.
    pub fn candidates(rows: &[&Features], columns: &[usize]) -> Vec<Self> {
        let mut terms = Vec::new();
        for &column in columns {
            let mut values: Vec<_> = rows.iter().map(|row| row.get(column)).collect();
            values.sort_by(f32::total_cmp);
            values.dedup();
            if !Features::is_shape(column) {
                let sizes = values.iter().map(|value| value.abs()).filter(|size| *size > 0.0);
                let least = sizes.fold(f32::MAX, f32::min) / 2.0;
                terms.extend([Self::Logarithm(column, least), Self::Value(column)]);
            } else if values.len() <= MOST_WORDS {
                terms.extend(values.into_iter().map(|value| Self::Is(column, value)));
            }
        }
        terms
    }

    pub fn at(self, row: &Features) -> f64 {
        match self {
            Self::Logarithm(column, least) => f64::from(row.get(column).abs().max(least)).ln(),
            Self::Value(column) => row.get(column).into(),
            Self::Is(column, value) => f64::from(row.get(column) == value),
        }
    }
}

pub struct Trend {
    constant: f64,
    terms: Vec<(Term, f64)>,
}

impl Trend {
    /// Fits by least squares, a term at a time. `terms` has each one's value in every row.
    pub fn fit(terms: Vec<(Term, Vec<f64>)>, mut targets: Vec<f64>) -> Self {
        let (rows, mut constant) = (targets.len() as f64, centre(&mut targets));
        let mut unexplained = dot(&targets, &targets);
        let candidate = |(term, values)| TermFit::new(term, values, &targets);
        let mut candidates = Vec::from_iter(terms.into_iter().filter_map(candidate));

        for _ in 0..MOST_STEPS {
            let is_worth = |at: &usize| {
                let candidate = &candidates[*at];
                let (gain, is_in) = (candidate.gain(), !candidate.overlaps.is_empty());
                gain * rows > if is_in { 0.01 } else { SIGNIFICANCE } * (unexplained - gain)
            };
            // Of two equal terms the first wins, since a power is the safer guess beyond what was
            // seen.
            let by_gain =
                |a: &usize, b: &usize| candidates[*a].gain().total_cmp(&candidates[*b].gain());
            let Some(best) = (0..candidates.len()).rev().filter(is_worth).max_by(by_gain) else {
                break;
            };
            let mut overlaps = std::mem::take(&mut candidates[best].overlaps);
            let chosen = &candidates[best];
            if overlaps.is_empty() {
                overlaps.extend(candidates.iter().map(|other| dot(&other.values, &chosen.values)));
            }
            let step = chosen.pull / chosen.square;
            unexplained -= chosen.gain();
            for (other, overlap) in candidates.iter_mut().zip(&overlaps) {
                other.pull -= step * overlap;
            }
            candidates[best].weight += step;
            candidates[best].overlaps = overlaps;
            if unexplained < 1e-9 {
                break;
            }
        }

        candidates.retain(|candidate| candidate.weight != 0.0);
        constant -= candidates.iter().map(|chosen| chosen.weight * chosen.mean).sum::<f64>();
        let terms = candidates.iter().map(|chosen| (chosen.term, chosen.weight)).collect();
        Self { constant, terms }
    }

    pub fn at(&self, row: &Features) -> f64 {
        self.terms.iter().fold(self.constant, |sum, (term, weight)| sum + weight * term.at(row))
    }
}

/// A term while the trend is being fitted.
struct TermFit {
    term: Term,
    mean: f64,
    /// Its value in each row, less the mean.
    values: Vec<f64>,
    square: f64,
    /// Its product with what is still unexplained.
    pull: f64,
    weight: f64,
    /// Its product with each candidate, once it has been chosen.
    overlaps: Vec<f64>,
}

impl TermFit {
    fn new(term: Term, mut values: Vec<f64>, targets: &[f64]) -> Option<Self> {
        let varies = values.iter().any(|value| *value != values[0]);
        let mean = centre(&mut values);
        let (square, pull) = (dot(&values, &values), dot(&values, targets));
        let (weight, overlaps) = (0.0, Vec::new());
        varies.then_some(Self { term, mean, values, square, pull, weight, overlaps })
    }

    fn gain(&self) -> f64 {
        self.pull * self.pull / self.square
    }
}

/// Subtracts the mean, and returns it.
fn centre(values: &mut [f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    mean
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
