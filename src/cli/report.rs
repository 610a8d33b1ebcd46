//! `farm report`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::farm::Farm;
use crate::lifecycle::standing::Standing;
use crate::problem::Problem;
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
    let is_page = path.extension().is_some_and(|ending| ending == "html" || ending == "htm");
    if !is_page && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        bail!(Problem::new(
            format!("{} exists, and is no web page", args.output.display()),
            "give a name that ends in .html"
        ));
    }
    fs::write(&path, page).with_context(|| cannot_write(&path))?;
    say!(
        "Wrote {}. It needs no other file, so copy it anywhere and open it in a browser.",
        args.output.display()
    );
    Ok(())
}
