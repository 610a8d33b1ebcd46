//! The second part of a [regression](super::regression): a factor for each value of a column. It
//! suits values that name things, such as input files or numbered methods.

use std::collections::BTreeMap;

use super::features::Features;

const MOST_COLUMNS: usize = 3;
/// Values must explain this many times what chance would, and this much more if they are few.
const SIGNIFICANCE: (f64, f64) = (2.0, 12.0);

/// Maps the bits of each of a column's values to the logarithm of its factor.
type ByValue = BTreeMap<u32, f64>;

/// The chosen columns, with their factors.
pub struct Factors(Vec<(usize, ByValue)>);

impl Factors {
    pub fn fit(mut rows: Vec<(&Features, f64)>, columns: &[usize]) -> Self {
        let mut chosen = Vec::new();
        while chosen.len() < MOST_COLUMNS
            && let Some((_, column, factors)) = (columns.iter())
                .filter_map(|column| try_column(&rows, *column))
                .max_by(|a, b| a.0.total_cmp(&b.0))
        {
            rows.iter_mut().for_each(|(row, rest)| *rest -= factors[&row.get(column).to_bits()]);
            chosen.push((column, factors));
        }
        Self(chosen)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the logarithm of a row's factors, or `None` if it has a value that was not seen.
    pub fn at(&self, row: &Features) -> Option<f64> {
        self.0.iter().map(|(column, factors)| factors.get(&row.get(*column).to_bits())).sum()
    }
}

/// Returns what a column explains beyond chance, the column and its factors, by an analysis of
/// variance.
fn try_column(rows: &[(&Features, f64)], column: usize) -> Option<(f64, usize, ByValue)> {
    let mut groups = BTreeMap::<u32, (f64, f64)>::new();
    for (row, target) in rows {
        let (count, sum) = groups.entry(row.get(column).to_bits()).or_default();
        (*count, *sum) = (*count + 1.0, *sum + target);
    }
    let (values, repeats) = (groups.len() as f64, (rows.len() - groups.len()) as f64);
    let explained: f64 = groups.values().map(|(count, sum)| sum * sum / count).sum();
    let total: f64 = rows.iter().map(|(_, target)| target * target).sum();
    let noise = ((total - explained) / repeats).max(1e-6);
    let gain = explained - noise * (SIGNIFICANCE.0 * values + SIGNIFICANCE.1);
    // Few repeats say too little about the noise.
    (repeats >= SIGNIFICANCE.1 && gain > 0.0).then(|| {
        // A value that was seldom seen is drawn towards the others.
        let doubt = noise * rows.len() as f64 / explained;
        let factors =
            groups.into_iter().map(|(value, (count, sum))| (value, sum / (count + doubt)));
        (gain, column, factors.collect())
    })
}
