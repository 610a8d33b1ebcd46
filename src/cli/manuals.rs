//! `farm completions` and `farm man`

use std::fs;
use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::store::files::cannot_write;

pub fn completions(shell: Shell) -> Result<()> {
    // Written straight to stdout, a closed pipe would be a panic.
    let mut script = Vec::new();
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut shown = Command::new("farm").args(all.get_arguments()).subcommands(shown);
    clap_complete::generate(shell, &mut shown, "farm", &mut script);
    Ok(stdout().write_all(&script)?)
}

pub fn man_pages(dir: &Path) -> Result<()> {
    (fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(Cli::command(), dir)))
        .with_context(|| cannot_write(dir))?;
    say!("Wrote the man pages to {}.", dir.display());
    Ok(())
}
