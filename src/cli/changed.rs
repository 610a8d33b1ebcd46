//! Lets the user decide about cases that were changed after they had succeeded.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, bail};

use super::messages::ask;
use crate::farm::edits::{Changed, Question};
use crate::problem::Problem;

#[derive(clap::Args)]
#[group(id = "changed", multiple = false)]
pub struct Args {
    /// Run cases again whose lines, parents or inputs changed after they succeeded
    #[arg(long)]
    rerun_changed: bool,
    /// Keep the results of such cases, and leave every RUN<id>/ in place
    #[arg(long)]
    keep_results: bool,
}

impl Args {
    pub fn choose(&self, question: Question) -> Result<Changed> {
        let message = match question {
            _ if self.rerun_changed => return Ok(Changed::Rerun),
            _ if self.keep_results => return Ok(Changed::KeepResults),
            Question::WithDefault(answer) => return Ok(answer),
            Question::Open(message) => message,
        };
        let answer = match stdin().is_terminal() {
            true => ask(&format!("{message}. [r]un again, or [k]eep the results?"))?,
            false => String::new(),
        };
        match answer.as_str() {
            "r" | "run" => Ok(Changed::Rerun),
            "k" | "keep" => Ok(Changed::KeepResults),
            _ => bail!(Problem::new(message, "choose with --rerun-changed or --keep-results")),
        }
    }
}
