//! Finds, before anything is submitted, what in a farm does not suit its cluster.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use nix::unistd::{AccessFlags, access};

use crate::farm::config::Config;
use crate::farm::job_script::JobScript;
use crate::problem::Problem;

/// Where a node keeps files that no other node sees.
const NODE_LOCAL: [&str; 4] = ["TMPDIR", "/tmp", "/dev/shm", "/localscratch"];

/// Refuses a farm in which jobs could not write.
pub fn place(dir: &Path, config: &Config) -> Result<()> {
    let roots: Vec<_> = config.scratch.iter().filter_map(|root| resolve(root)).collect();
    if let Some(first) = roots.first()
        && !roots.iter().any(|root| dir.starts_with(root))
    {
        bail!(Problem::new(
            format!(
                "on {}, jobs can write only to scratch, and {} is not there",
                config.cluster,
                dir.display()
            ),
            format!(
                "move the farm below {}; if jobs can write here, set scratch = \"\" in farm.toml",
                first.display()
            ),
        ));
    }
    if let Err(error) = access(dir, AccessFlags::W_OK) {
        bail!(Problem::new(
            format!("cannot write in {}: {}", dir.display(), error.desc()),
            "copy the farm to a directory of your own, such as one in scratch",
        ));
    }
    Ok(())
}

/// `None` for a folder that this machine knows nothing of.
fn resolve(root: &str) -> Option<PathBuf> {
    let Some(rest) = root.strip_prefix('$') else { return Path::new(root).canonicalize().ok() };
    let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
    let value = env::var_os(name.trim_matches(['{', '}'])).filter(|value| !value.is_empty())?;
    let path = Path::new(&value).join(below);
    Some(path.canonicalize().unwrap_or(path))
}

/// The first line that works on a node's own disk, where the other nodes of the job need the same.
pub fn first_node_only(script: &JobScript) -> Option<Problem> {
    let matters = |line: &&str| {
        let command = line.split_whitespace().next().unwrap_or_default();
        // Variables reach every node, and a launcher does too.
        let reaches_all =
            command.contains('=') || ["export", "srun", "mpirun", "mpiexec"].contains(&command);
        !command.starts_with('#')
            && !reaches_all
            && NODE_LOCAL.iter().any(|place| line.contains(place))
    };
    let line = script.body().lines().find(matters)?;
    Some(Problem::new(
        format!(
            "job_script.sh runs on the first node of a job only, and so will `{}`",
            line.trim()
        ),
        "put what every node needs into a script, and name it with node_setup in farm.toml; \
         after `farm work`, use srun",
    ))
}
