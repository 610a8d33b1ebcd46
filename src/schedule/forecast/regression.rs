//! Predicts the logarithm of a runtime from the [`Features`] of a case's line.
//!
//! Several members are each fitted to half of the sample: a [`Trend`], then [`Factors`], then a
//! [`Tree`] for what is left. Their mean is the prediction, and their disagreement widens it. Their
//! errors on the cases that they have not seen give the shape of the uncertainty, and say whether
//! lines tell anything, and whether the regression can be trusted.

use fastrand::Rng;

use super::curve::{Curve, DataPoint};
use super::factors::Factors;
use super::features::Features;
use super::stats::{Observation, Seen};
use super::tree::Tree;
use super::trend::{Term, Trend};
use super::{FEWEST_RUNTIMES, logarithm};

/// The number of members. They come in pairs, which split the sample between them.
const MEMBERS: usize = 12;
/// Lines tell something if the regression leaves less than this share of the variance.
const MOST_UNEXPLAINED: f64 = 0.7;
/// A case that takes more than this many times its prediction is an overrun.
const OVERRUN: f64 = 8.0;
/// A record of fewer attempts than this can hold few overruns by luck, so a smaller factor counts.
const SHORT_RECORD: usize = 100;
const OVERRUN_IN_SHORT_RECORD: f64 = 2.0;
/// A regression is trusted if at most this share of its record are overruns. With more, its errors
/// differ from line to line, and its chances are far too hopeful for the cases that look short.
const MOST_OVERRUNS: f64 = 0.05;
/// Runtimes that differ by less than about this share are all alike.
const LEAST_NOISE: f64 = 0.02;

pub struct Regression {
    members: Vec<Member>,
    noise: f64,
    /// The distribution of its errors, in units of a prediction's scale.
    pub errors: Curve,
    /// Whether its record is good enough to decide which cases start.
    pub is_trusted: bool,
}

struct Member {
    trend: Trend,
    /// What predicts the part that the trend misses, for a line whose values have been seen.
    known: Option<(Factors, Tree)>,
    /// What predicts that part for any other line.
    unknown: Tree,
}

impl Member {
    fn at(&self, row: &Features) -> f64 {
        let known =
            self.known.as_ref().and_then(|(factors, tree)| Some(factors.at(row)? + tree.at(row)));
        self.trend.at(row) + known.unwrap_or_else(|| self.unknown.at(row))
    }
}

/// The sample, prepared for fitting. `targets` are the logarithms of its runtimes.
struct Data<'a> {
    rows: Vec<&'a Features>,
    targets: Vec<f64>,
    columns: Vec<usize>,
    terms: Vec<(Term, Vec<f64>)>,
}

impl<'a> Data<'a> {
    fn of(sample: &[&'a Observation]) -> Self {
        let rows: Vec<_> = sample.iter().map(|observation| &observation.features).collect();
        let target = |observation: &&Observation| match observation.seen {
            Seen::Finished(runtime) | Seen::AtLeast(runtime) => logarithm(runtime),
        };
        let varies =
            |column: &usize| rows.iter().any(|row| row.get(*column) != rows[0].get(*column));
        let widest = rows.iter().map(|row| row.columns()).max().unwrap_or_default();
        // The id comes last, so that an argument wins where the two say the same.
        let columns: Vec<_> = (1..widest).chain([0]).filter(varies).collect();
        let values = |term: Term| (term, rows.iter().map(|row| term.at(row)).collect());
        let terms = Term::candidates(&rows, &columns).into_iter().map(values).collect();
        Self { targets: sample.iter().map(target).collect(), rows, columns, terms }
    }

    fn fit(&self, chosen: &[usize], rng: &mut Rng) -> Member {
        let pick = |values: &[f64]| chosen.iter().map(|at| values[*at]).collect();
        let less = |part: &dyn Fn(&Features) -> f64| {
            let rest = |at: &usize| (self.rows[*at], self.targets[*at] - part(self.rows[*at]));
            Vec::from_iter(chosen.iter().map(rest))
        };
        let fit_to = |targets| {
            let terms = self.terms.iter().map(|(term, values)| (*term, pick(values))).collect();
            let trend = Trend::fit(terms, targets);
            let factors = Factors::fit(less(&|row| trend.at(row)), &self.columns);
            (trend, factors)
        };
        let (mut trend, mut factors) = fit_to(pick(&self.targets));
        if !factors.is_empty() {
            // The first trend has explained by chance some of what the factors do.
            let rest = less(&|row| factors.at(row).unwrap_or_default());
            (trend, factors) = fit_to(rest.into_iter().map(|(_, target)| target).collect());
        }
        let mut tree =
            |part: &dyn Fn(&Features) -> f64| Tree::fit(&mut less(part), &self.columns, rng);
        let unknown = tree(&|row| trend.at(row));
        let rest = (!factors.is_empty())
            .then(|| tree(&|row| trend.at(row) + factors.at(row).unwrap_or_default()));
        Member { trend, known: rest.map(|rest| (factors, rest)), unknown }
    }
}

impl Regression {
    /// Fits a regression to the sample. Returns `None` where the lines tell too little.
    pub fn fit(sample: &[&Observation]) -> Option<Self> {
        let is_exact = |at: usize| matches!(sample[at].seen, Seen::Finished(_));
        let mut used: Vec<_> = (0..sample.len()).filter(|at| is_exact(*at)).collect();
        if used.len() < FEWEST_RUNTIMES as usize {
            return None;
        }
        let (data, rng) = (Data::of(sample), &mut Rng::with_seed(sample.len() as u64));
        // A lower bound is news only where it is above what the finished cases suggest.
        let first_guess = data.fit(&used, rng);
        let is_news =
            |at: &usize| !is_exact(*at) && data.targets[*at] > first_guess.at(data.rows[*at]);
        used.extend((0..sample.len()).filter(is_news));
        let (_, variance) = moments(used.iter().map(|at| data.targets[*at]));
        if variance < LEAST_NOISE.powi(2) {
            return None;
        }

        let (mut members, mut unseen) = (Vec::new(), vec![Vec::new(); sample.len()]);
        while members.len() < MEMBERS {
            rng.shuffle(&mut used);
            for half in used.chunks(used.len().div_ceil(2)) {
                let (member, mut has_seen) = (data.fit(half, rng), vec![false; sample.len()]);
                half.iter().for_each(|at| has_seen[*at] = true);
                for at in (0..sample.len()).filter(|at| !has_seen[*at]) {
                    unseen[at].push(member.at(data.rows[at]));
                }
                members.push(member);
            }
        }
        let guesses: Vec<_> =
            unseen.iter().map(|guesses| moments(guesses.iter().copied())).collect();
        let error = |at: usize| data.targets[at] - guesses[at].0;
        let overrun = if used.len() < SHORT_RECORD { OVERRUN_IN_SHORT_RECORD } else { OVERRUN };
        let overruns = used.iter().filter(|at| error(**at) > overrun.ln()).count();
        let is_trusted = overruns as f64 <= MOST_OVERRUNS * used.len() as f64;
        let mut squares: Vec<_> = used.iter().map(|at| error(*at).powi(2)).collect();
        if squares.iter().sum::<f64>() > MOST_UNEXPLAINED * variance * used.len() as f64 {
            return None;
        }
        // Two thirds of normal errors are within one deviation, and a few wild ones do not move that.
        let typical = *squares.select_nth_unstable_by(used.len() * 2 / 3, f64::total_cmp).1;
        let noise = typical.max(LEAST_NOISE.powi(2));
        let datum = |at| DataPoint {
            value: error(at) / (noise + guesses[at].1).sqrt(),
            is_exact: is_exact(at),
            count: 1,
        };
        let errors = Curve::of((0..sample.len()).map(datum).collect());
        Some(Self { members, noise, errors, is_trusted })
    }

    /// Returns the prediction, and the scale of its error.
    pub fn at(&self, row: &Features) -> (f64, f64) {
        let (mean, disagreement) = moments(self.members.iter().map(|member| member.at(row)));
        (mean, (self.noise + disagreement).sqrt())
    }
}

/// Returns the mean and the variance.
fn moments(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let add =
        |(count, sum, squares), value: f64| (count + 1.0, sum + value, squares + value * value);
    let (count, sum, squares): (f64, f64, f64) = values.fold((0.0, 0.0, 0.0), add);
    (sum / count, (squares / count - (sum / count).powi(2)).max(0.0))
}
