//! `farm report`: one self-contained page on what a farm did and what it cost. Its size does not
//! grow with the farm.
//!
//! `figures` reads the journals, `charts` draws them and `advice` interprets them. This file puts
//! the results into `templates/report.html`.

mod advice;
mod charts;
mod figures;

use anyhow::Result;
use indicatif::HumanCount;
use minijinja::{AutoEscape, Environment, Value, context};

use self::figures::Figures;
use super::failures;
use crate::rounds::Snapshot;
use crate::schedule::Rule;
use crate::time::{Rounded, Timestamp};

const PAGE: &str = include_str!("../../../templates/report.html");
const MOST_ROWS: usize = 15;
const LONGEST_COMMAND: usize = 300;

pub fn page(snapshot: &Snapshot) -> Result<String> {
    let (figures, table) = (Figures::of(snapshot)?, snapshot.ledger.table()?);
    let groups = failures::group(&snapshot.ledger)?;
    let causes = groups.iter().take(MOST_ROWS).map(|group| {
        let command = table.index_of(group.cases[0]).map_or("", |index| table.command(index));
        context! {
            count => HumanCount(group.cases.len() as u64).to_string(),
            cause => group.failure.to_string(),
            cases => table.list(&group.cases),
            command => String::from_iter(command.chars().take(LONGEST_COMMAND)),
            stderr => group.stderr.as_str(),
        }
    });
    let nodes = figures.failing_nodes().into_iter().take(MOST_ROWS).map(|(name, tally)| {
        context! { name, failed => tally.failed, ended => tally.ended, percent => 100 * tally.failed / tally.ended }
    });
    let quantile = match snapshot.round().map(|round| round.plan.config.cutoff) {
        Some(Rule::Quantile(quantile)) => quantile,
        _ => 0.875,
    };
    let (counts, usage) = (snapshot.counts, figures.usage);
    let svg = |chart: Result<Option<String>>| anyhow::Ok(chart?.map(Value::from_safe_string));
    let (succeeded, total) = (HumanCount(counts.succeeded), HumanCount(counts.total));
    let useful = 100.0 * usage.spent.useful / usage.held().max(f64::MIN_POSITIVE);
    let mut tiles = vec![
        (format!("{succeeded} of {total}"), "cases succeeded"),
        (HumanCount(counts.failed).to_string(), "failed"),
        (Rounded(figures.span).to_string(), "from first job to last"),
        (charts::amount(usage.held()), "core-hours held"),
        (format!("{useful:.0}%"), "of them useful"),
    ];
    if counts.withdrawn > 0 {
        tiles.insert(2, (HumanCount(counts.withdrawn).to_string(), "withdrawn"));
    }
    let values = context! {
        name => snapshot.farm.dir.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        now => Timestamp::now().to_string(),
        rounds => snapshot.round().map_or(0, |round| round.number.0),
        is_live => !snapshot.activity.is_over(),
        tiles => Vec::from_iter(tiles.into_iter().map(|(figure, label)| context! { figure, label })),
        advice => advice::for_next_run(snapshot, &figures, &groups),
        progress => svg(charts::progress(&figures, counts.total))?,
        runtimes => svg(charts::runtimes(&figures, quantile))?,
        timeline => svg(charts::timeline(&figures))?,
        core_hours => svg(charts::core_hours(&usage))?,
        memory => svg(charts::memory(&figures))?,
        workers_per_row => figures.workers_per_row,
        causes => Vec::from_iter(causes),
        more_causes => groups.len().saturating_sub(MOST_ROWS),
        hosts => Vec::from_iter(nodes),
    };
    let mut engine = Environment::new();
    engine.set_auto_escape_callback(|_| AutoEscape::Html);
    Ok(engine.render_str(PAGE, values)?)
}
