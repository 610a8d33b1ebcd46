//! `farm init`

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::farm::init::init;
use crate::farm::profile::Profile;

#[derive(clap::Args)]
pub struct Args {
    /// Where to make the farm [default: here]
    #[arg(value_name = "DIR")]
    new_dir: Option<PathBuf>,
    /// The cluster's profile, such as trillium
    #[arg(long, value_name = "NAME", default_value = "generic")]
    cluster: String,
    /// The Slurm account to charge
    #[arg(long)]
    account: Option<String>,
}

pub fn run(here: &Path, args: &Args) -> Result<()> {
    let dir = here.join(args.new_dir.as_deref().unwrap_or(Path::new("")));
    let made = init(&dir, &Profile::named(&args.cluster)?, args.account.as_deref())?;
    if !made.written.is_empty() {
        say!("Wrote {}.", made.written.join(", "));
    }
    if !made.kept.is_empty() {
        say!("Kept your {}.", made.kept.join(", "));
    }
    let account = if made.needs_account { "your account, " } else { "" };
    let place =
        args.new_dir.as_ref().map(|dir| format!(", in {}", dir.display())).unwrap_or_default();
    say!("\nNext{place}:");
    say!("  1. Put your commands in table.dat, one a line.");
    say!("  2. Set {account}the time limit and any modules in job_script.sh.");
    say!("  3. Type `farm submit 4 -auto`, or `farm run` to run them here.");
    Ok(())
}
