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

/// Writes all pages into a temporary folder first, so that a failure leaves none in place.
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

#[cfg(test)]
mod tests {
    use super::*;

    /// clap prints `{n}` as a line break.
    #[test]
    fn every_help_text_is_printed_as_it_is_written() {
        let all = Cli::command();
        for command in all.get_subcommands().chain([&all]) {
            let of_arguments =
                command.get_arguments().flat_map(|it| [it.get_help(), it.get_long_help()]);
            let own = [command.get_about(), command.get_long_about(), command.get_after_help()];
            let printed = command.clone().render_long_help().to_string();
            for text in of_arguments.chain(own).flatten().map(ToString::to_string) {
                assert!(!text.contains("{n}"), "{text}");
            }
            let example = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(printed.contains(&example), "{printed}");
        }
    }
}
