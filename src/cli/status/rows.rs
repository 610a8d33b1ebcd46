//! A row for each case, for `farm status --all`.

use std::io::{BufWriter, Write, stdout};

use anyhow::Result;
use serde::Serialize;

use crate::case::{CaseId, Outcome};
use crate::cli::messages::printable;
use crate::farm::attempt::Attempt;
use crate::farm::ledger::State;
use crate::lifecycle::standing::Standing;

#[derive(Serialize)]
pub struct Row<'a> {
    id: CaseId,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    state: &'static str,
    attempts: u16,
    exit_code: Option<i32>,
    signal: Option<i32>,
    seconds: Option<f64>,
    host: Option<&'a str>,
    command: &'a str,
}

/// In the table's order, and made one at a time since there may be millions.
pub fn rows(Standing { ledger, blocked, .. }: &Standing) -> Result<impl Iterator<Item = Row<'_>>> {
    let (table, mut summaries) = (ledger.table()?, vec![(0_u16, None, None); ledger.len()]);
    Attempt::visit(ledger, ledger.workers(), |attempt| {
        let (attempts, opened, ending) = &mut summaries[attempt.index];
        *attempts = attempts.saturating_add(1);
        if attempt.decides {
            *opened = attempt.worker.opened.as_ref();
            *ending = attempt
                .ended
                .map(|ended| (ended.outcome, opened.map(|_| ended.runtime().as_secs_f64())));
        }
    })?;
    Ok(table.iter().zip(summaries).enumerate().map(
        |(index, (case, (attempts, opened, ending)))| {
            let (exit_code, signal) = match ending.map(|(outcome, _)| outcome) {
                Some(Outcome::Succeeded) => (Some(0), None),
                Some(Outcome::Failed(failure)) => (failure.exit_code(), failure.signal()),
                Some(Outcome::Interrupted) | None => (None, None),
            };

            Row {
                id: case.id,
                name: table.name(index),
                state: if blocked.binary_search(&index).is_ok() {
                    "blocked"
                } else {
                    ledger.state(index).name()
                },
                attempts,
                exit_code,
                signal,
                seconds: ending.and_then(|(_, seconds)| seconds),
                host: opened.map(|opened| opened.host.as_str()),
                command: case.command,
            }
        },
    ))
}

/// A runtime a line, as in META's `times`.
pub fn print_times(standing: &Standing) -> Result<()> {
    let mut out = BufWriter::new(stdout().lock());
    for row in rows(standing)?.filter(|row| row.state == State::Succeeded.name()) {
        row.seconds.map(|seconds| writeln!(out, "{seconds:.3}")).transpose()?;
    }
    Ok(out.flush()?)
}

pub fn print(standing: &Standing) -> Result<()> {
    let mut out = BufWriter::new(stdout().lock());
    writeln!(out, "      ID  STATE      ATTEMPTS    EXIT     SECONDS  HOST        COMMAND")?;
    for Row { id, state, attempts, exit_code, signal, seconds, host, command, .. } in
        rows(standing)?
    {
        let exit = exit_code.map(|code| code.to_string()).or(signal.map(|n| format!("SIG{n}")));
        let seconds = seconds.map(|seconds| format!("{seconds:.3}"));
        let [exit, seconds, host] =
            [exit.as_deref(), seconds.as_deref(), host].map(|s| s.unwrap_or("-"));
        let command = printable(command);
        writeln!(
            out,
            "{id:>8}  {state:<9}  {attempts:>8}  {exit:>6}  {seconds:>10}  {host:<10}  {command}"
        )?;
    }
    writeln!(out)?;
    Ok(out.flush()?)
}
