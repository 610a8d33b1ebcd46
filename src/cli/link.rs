//! `farm link`

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::meta::NAMES;
use crate::draft::Made;
use crate::problem::Problem;
use crate::store::files::cannot_write;
use crate::wording::count;

#[derive(clap::Args)]
pub struct Args {
    /// Where to put the links [default: beside farm itself]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn run(here: &Path, args: &Args) -> Result<()> {
    let farm = std::env::current_exe().context("cannot find the farm program itself")?;
    let dir = args.folder.as_ref().map_or_else(|| farm.with_file_name(""), |dir| here.join(dir));
    let farm_mpi = Some(farm.with_file_name("farm-mpi")).filter(|path| path.exists());
    let links: Vec<_> = (NAMES.iter().map(|(name, _)| (dir.join(name), &farm)))
        .chain(farm_mpi.as_ref().map(|program| (dir.join("pegasus-mpi-cluster"), program)))
        .collect();

    // A link to another version of the same program may be replaced.
    let is_free = |(link, program): &&(PathBuf, &PathBuf)| match fs::read_link(link) {
        Ok(target) => target.file_name() == program.file_name(),
        Err(_) => !link.exists(),
    };
    if let Some((taken, _)) = links.iter().find(|link| !is_free(link)) {
        let message = format!("{} exists, and is not a link to farm", taken.display());
        bail!(Problem::new(message, "name another folder, and put it first on your PATH"));
    }
    let mut made = Made::folder(&dir).with_context(|| cannot_write(&dir))?;
    for (link, program) in &links {
        let is_new = fs::remove_file(link).is_err();
        symlink(program, link).with_context(|| cannot_write(link))?;
        if is_new {
            made.add(link.clone());
        }
    }
    made.keep();
    say!(
        "Linked {} in {}. Put that folder first on your PATH.",
        count(links.len(), "command"),
        dir.display()
    );
    Ok(())
}
