//! `farm completions` and `farm man`

use std::fs;
use std::io::{self, Write, stdout};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::draft::Made;
use crate::store::files::cannot_write;
use crate::store::fresh;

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
    write_pages(dir).with_context(|| cannot_write(dir))?;
    say!("Wrote the man pages to {}.", dir.display());
    Ok(())
}

/// No page is put in place until all have been written.
fn write_pages(dir: &Path) -> io::Result<()> {
    let made = Made::folder(dir)?;
    let drafts = tempfile::tempdir_in(dir)?;
    clap_mangen::generate_to(Cli::command(), &drafts)?;
    for name in fresh::list(drafts.path())? {
        fs::rename(drafts.path().join(&name), dir.join(name))?;
    }
    made.keep();
    Ok(())
}
