//! `farm report`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::farm::Farm;
use crate::lifecycle::standing::Standing;
use crate::report;
use crate::store::files::cannot_write;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it; - is stdout
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
}

pub fn run(farm: &Farm, here: &Path, args: &Args) -> Result<()> {
    let page = report::page(&Standing::of(farm)?)?;
    if args.output == Path::new("-") {
        say!("{page}");
        return Ok(());
    }
    let path = here.join(&args.output);
    fs::write(&path, page).with_context(|| cannot_write(&path))?;
    say!(
        "Wrote {}. It needs no other file, so copy it anywhere and open it in a browser.",
        args.output.display()
    );
    Ok(())
}
