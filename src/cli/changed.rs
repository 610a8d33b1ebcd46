//! Lets the user decide about cases that were changed after they had succeeded.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, bail};

use super::messages::ask;
use crate::problem::Problem;
use crate::workload::{Changed, EditPolicy};

#[derive(clap::Args)]
#[group(id = "changed", multiple = false)]
pub struct Args {
    /// Run cases again whose lines, parents or inputs changed after they succeeded
    #[arg(long)]
    rerun_changed: bool,
    /// Keep the results of such cases, and leave every RUN<id>/ in place
    #[arg(long)]
    keep_results: bool,
    /// What the META-Farm command that was called does with such cases. It never moves a folder.
    #[arg(skip)]
    pub as_in_meta: Option<Changed>,
}

impl Args {
    pub fn policy(&self) -> EditPolicy {
        let rerun = self.rerun_changed.then_some(Changed::Rerun);
        EditPolicy {
            flag: rerun.or(self.keep_results.then_some(Changed::KeepResults)),
            ask: match self.as_in_meta {
                Some(Changed::Rerun) => |_| Ok(Changed::Rerun),
                Some(Changed::KeepResults) => |_| Ok(Changed::KeepResults),
                None => ask_user,
            },
            keeps_folders: self.as_in_meta.is_some(),
        }
    }
}

fn ask_user(doubt: &str) -> Result<Changed> {
    let answer = match stdin().is_terminal() {
        true => ask(&format!("{doubt}. [r]un again, or [k]eep the results?"))?,
        false => String::new(),
    };
    match answer.as_str() {
        "r" | "run" => Ok(Changed::Rerun),
        "k" | "keep" => Ok(Changed::KeepResults),
        _ => bail!(Problem::new(doubt, "choose with --rerun-changed or --keep-results")),
    }
}
