//! `farm status --json`. Scripts rely on these names, so fields are only ever added.

use std::cell::RefCell;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::Args;
use super::rows::{Row, rows};
use crate::case::CaseId;
use crate::farm::failures::{self, Group};
use crate::farm::ledger::Counts;
use crate::farm::usage::Usage;
use crate::lifecycle::queued::Queued;
use crate::lifecycle::standing::Standing;

#[derive(Serialize)]
struct Status<'a> {
    cases: Cases,
    rounds: u32,
    /// `null` when Slurm does not answer.
    live: Option<bool>,
    complete: bool,
    cases_per_second: Option<f64>,
    seconds_left: Option<u64>,
    core_hours: Usage,
    /// A sentence for each kind of case that cannot finish.
    stuck: &'a [String],
    /// A sentence on the cases that run one at a time, if any do.
    apart: Option<String>,
    queued: Vec<Queued>,
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failures: Option<Vec<Failures>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<Rows<'a>>,
}

#[derive(Serialize)]
struct Cases {
    #[serde(flatten)]
    counts: Counts,
    /// Of the pending ones, in a DAG.
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked: Option<usize>,
}

#[derive(Serialize)]
struct Failures {
    cause: String,
    exit_code: Option<i32>,
    signal: Option<i32>,
    ids: Vec<CaseId>,
    stderr: String,
}

impl From<Group> for Failures {
    fn from(Group { failure, cases, stderr }: Group) -> Self {
        let (exit_code, signal) = (failure.exit_code(), failure.signal());
        Self { cause: failure.to_string(), exit_code, signal, ids: cases, stderr }
    }
}

/// Serialized as they are made.
struct Rows<'a>(RefCell<Box<dyn Iterator<Item = Row<'a>> + 'a>>);

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

pub fn print(standing: &Standing, args: &Args) -> Result<()> {
    let groups = args.failed.then(|| failures::group(&standing.ledger)).transpose()?;
    let rows = args.all.then(|| rows(standing)).transpose()?;
    let status = Status {
        cases: Cases {
            counts: standing.counts,
            blocked: standing.is_workflow()?.then_some(standing.blocked.len()),
        },
        rounds: standing.round().map_or(0, |round| round.number.0),
        live: standing.activity.unknown.is_none().then(|| !standing.activity.is_over()),
        complete: standing.is_complete(),
        cases_per_second: standing.rate(),
        seconds_left: standing.time_left().map(|left| left.as_secs()),
        core_hours: Usage::of(standing.ledger.workers()),
        stuck: &standing.stuck_cases,
        apart: standing.cases_apart()?,
        queued: Queued::in_farm(&standing.activity),
        next: standing.next_command(),
        failures: groups.map(|groups| groups.into_iter().map(Failures::from).collect()),
        rows: rows.map(|rows| Rows(RefCell::new(Box::new(rows)))),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut out, &status).map_err(io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}
