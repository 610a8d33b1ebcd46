//! A row for each case: as text, CSV or JSON.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write, stdout};

use anyhow::Result;
use chrono::SecondsFormat;
use serde::Serialize;

use crate::case::{CaseId, Outcome, RoundNumber};
use crate::cli::messages::printable;
use crate::rounds::snapshot::Snapshot;
use crate::state::attempt::Attempt;
use crate::state::ledger::{State, WorkerLog};
use crate::time::Timestamp;

/// Of the attempt that decides the case.
#[derive(Serialize)]
pub struct Row<'a> {
    id: CaseId,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
    state: &'static str,
    attempts: u16,
    exit_code: Option<i32>,
    signal: Option<i32>,
    cause: Option<String>,
    seconds: Option<f64>,
    cpu_seconds: Option<f64>,
    peak_memory_mb: Option<f64>,
    started: Option<String>,
    round: Option<RoundNumber>,
    host: Option<Cow<'a, str>>,
    command: Cow<'a, str>,
}

/// Small, since there may be millions.
#[derive(Default, Clone, Copy)]
struct Digest<'a> {
    attempts: u16,
    start: Option<(&'a WorkerLog, Timestamp)>,
    outcome: Option<Outcome>,
    /// The microseconds of runtime and of CPU, and the peak KiB.
    use_of: [u64; 3],
}

/// In the table's order, and made one at a time.
pub fn rows(Snapshot { ledger, blocked, .. }: &Snapshot) -> Result<impl Iterator<Item = Row<'_>>> {
    let (table, mut digests) = (ledger.table()?, vec![Digest::default(); ledger.len()]);
    Attempt::visit(
        ledger,
        ledger.workers(),
        |Attempt { index, worker, start, ended, decides }| {
            let digest = &mut digests[index];
            digest.attempts = digest.attempts.saturating_add(1);
            if decides {
                digest.start = (!worker.is_imported()).then_some((worker, start.at));
                digest.outcome = ended.as_ref().map(|ended| ended.outcome);
                digest.use_of = ended.map_or([0; 3], |it| {
                    [it.runtime().as_micros() as u64, it.cpu_micros, it.peak_memory_kib]
                });
            }
        },
    )?;
    Ok(digests.into_iter().enumerate().map(|(index, digest)| {
        let Digest { attempts, start, outcome, use_of } = digest;
        let is_blocked = blocked.binary_search(&index).is_ok();
        let of_success = (outcome == Some(Outcome::Succeeded)).then_some(0);
        let failure =
            if let Some(Outcome::Failed(failure)) = outcome { Some(failure) } else { None };
        let measured =
            |which: usize, unit: f64| start.and(outcome).map(|_| use_of[which] as f64 / unit);
        Row {
            id: table.get(index).id,
            name: table.name(index).map(Into::into),
            state: if is_blocked { "blocked" } else { ledger.state(index).name() },
            attempts,
            exit_code: failure.map_or(of_success, |failure| failure.exit_code()),
            signal: failure.and_then(|failure| failure.signal()),
            cause: failure.map(|failure| failure.to_string()),
            seconds: measured(0, 1e6),
            cpu_seconds: measured(1, 1e6),
            peak_memory_mb: measured(2, 1024.0),
            started: start.map(|(_, at)| at.local().to_rfc3339_opts(SecondsFormat::Millis, false)),
            round: start.map(|(worker, _)| worker.round),
            host: start.and_then(|(worker, _)| Some(worker.opened.as_ref()?.host.as_str().into())),
            command: table.command(index).into(),
        }
    }))
}

/// A runtime a line, as in META's `times`.
pub fn print_times(snapshot: &Snapshot) -> Result<()> {
    let mut out = BufWriter::new(stdout().lock());
    for row in rows(snapshot)?.filter(|row| row.state == State::Succeeded.name()) {
        row.seconds.map(|seconds| writeln!(out, "{seconds:.3}")).transpose()?;
    }
    Ok(out.flush()?)
}

pub fn print_csv(snapshot: &Snapshot) -> Result<()> {
    let mut out = csv::Writer::from_writer(stdout().lock());
    for mut row in rows(snapshot)? {
        // A spreadsheet would run such a cell as a formula.
        let texts =
            [Some(&mut row.command), row.name.as_mut(), row.host.as_mut()].into_iter().flatten();
        texts
            .filter(|text| text.starts_with(['=', '+', '-', '@']))
            .for_each(|text| text.to_mut().insert(0, '\''));
        out.serialize(row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
    }
    Ok(out.flush()?)
}

pub fn print(snapshot: &Snapshot) -> Result<()> {
    let mut out = BufWriter::new(stdout().lock());
    writeln!(out, "      ID  STATE      ATTEMPTS    EXIT     SECONDS  HOST        COMMAND")?;
    for Row { id, name, state, attempts, exit_code, signal, seconds, host, command, .. } in
        rows(snapshot)?
    {
        let exit = exit_code.map(|code| code.to_string()).or(signal.map(|n| format!("SIG{n}")));
        let seconds = seconds.map(|seconds| format!("{seconds:.3}"));
        let [exit, seconds, host] =
            [exit.as_deref(), seconds.as_deref(), host.as_deref()].map(|s| s.unwrap_or("-"));
        let command =
            printable(&name.map_or(command.to_string(), |name| format!("{name}: {command}")));
        writeln!(
            out,
            "{id:>8}  {state:<9}  {attempts:>8}  {exit:>6}  {seconds:>10}  {host:<10}  {command}"
        )?;
    }
    writeln!(out)?;
    Ok(out.flush()?)
}
