//! `farm init`

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::compat::meta;
use crate::config::{Profile, Starter};
use crate::problem;
use crate::slurm::Site;
use crate::submit::checks;
use crate::upkeep::init::init;
use crate::workload::load_config;

#[derive(clap::Args)]
pub struct Args {
    /// Where to make the farm [default: here]
    #[arg(value_name = "DIR")]
    new_dir: Option<PathBuf>,
    /// The cluster's profile, such as trillium, or a .toml file [default: by Slurm's name for it]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The Slurm account to charge
    #[arg(long)]
    account: Option<String>,
    /// Write META-Farm's files instead, as farm_init.run does
    #[arg(long, conflicts_with = "cluster")]
    meta: bool,
}

pub fn run(here: &Path, args: &Args) -> Result<()> {
    let dir = here.join(args.new_dir.as_deref().unwrap_or(Path::new("")));
    let profile = match &args.cluster {
        // In farm.toml, a relative path would start at the farm.
        Some(file) if file.ends_with(".toml") => {
            Profile::named(&std::path::absolute(here.join(file))?.to_string_lossy(), here)?
        }
        Some(name) => Profile::named(name, here)?,
        None => Profile::detected(Site::ask().name.as_deref())?,
    };
    let starter = if args.meta { &meta::STARTER } else { &Starter::NATIVE };
    let made = init(&dir, starter, &profile, args.account.as_deref())?;
    if let Ok(config) = load_config(&dir, Some(&profile.name))
        && let Err(error) = checks::place(&dir.canonicalize()?, &config)
    {
        tracing::warn!("{}", problem::explain(&error));
    }
    if args.cluster.is_none() && !profile.is_fallback {
        say!("This cluster is {}.", profile.name);
    }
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
    if let Some(workflow) = made.workflow {
        say!("  1. Check the tasks in {}, which this farm will run.", workflow.file().display());
    } else {
        say!("  1. Put your commands in table.dat, one a line.");
    }
    say!("  2. Set {account}the time limit and any modules in job_script.sh.");
    let submit = if args.meta { "submit.run" } else { "farm submit" };
    say!("  3. Type `{submit} 4 -auto`, or `farm run` to run them here.");
    Ok(())
}
