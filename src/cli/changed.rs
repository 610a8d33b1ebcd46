//! Lets the user decide about cases whose lines changed after they had succeeded.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, bail};

use super::messages::ask;
use crate::lifecycle::prepare::Changed;
use crate::problem::Problem;

#[derive(clap::Args)]
#[group(id = "changed", multiple = false)]
pub struct Args {
    /// Run cases again whose lines were edited after they succeeded
    #[arg(long)]
    rerun_changed: bool,
    /// Keep the results of such cases
    #[arg(long)]
    keep_results: bool,
}

impl Args {
    pub fn choose(&self, message: &str) -> Result<Changed> {
        let answer = match self {
            Self { rerun_changed: true, .. } => return Ok(Changed::Rerun),
            Self { keep_results: true, .. } => return Ok(Changed::KeepResults),
            _ if stdin().is_terminal() => {
                ask(&format!("{message}. [r]un again, or [k]eep the results?"))?
            }
            _ => String::new(),
        };
        match answer.as_str() {
            "r" | "run" => Ok(Changed::Rerun),
            "k" | "keep" => Ok(Changed::KeepResults),
            _ => bail!(Problem::new(message, "choose with --rerun-changed or --keep-results")),
        }
    }
}
