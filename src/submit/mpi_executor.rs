//! Does a round need `farm-mpi`, and is that installed beside `farm`?

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::config::{Config, Executor};
use crate::problem::Problem;
use crate::shell::{is_executable, quote_for_display};

/// The path of `farm-mpi` if it is to run the jobs of whole nodes or of a workflow, and `None` if
/// `farm` does that itself.
pub fn for_config(config: &Config) -> Result<Option<PathBuf>> {
    if !config.spreads_over_nodes()
        || (config.executor == Some(Executor::Local) && config.nodes_per_job == 1)
    {
        return Ok(None);
    }
    if config.executor == Some(Executor::Local) {
        bail!(Problem::new(
            "farm.toml: the local executor runs a DAG on one node only",
            "set executor = \"mpi\", or submit 1",
        ));
    }
    let path = path_of_farm_mpi()?;
    if !is_executable(&path) && (config.executor.is_some() || config.nodes_per_job > 1) {
        bail!(Problem::new(
            format!("this round needs the MPI executor, and {} is not installed", path.display()),
            format!("{}; or use `executor = \"local\"` and one node a job", how_to_build()?),
        ));
    }
    Ok(is_executable(&path).then_some(path))
}

/// The path of `farm-mpi`, for a table with requests whose jobs have several shared nodes.
pub fn for_requests(config: &Config) -> Result<PathBuf> {
    let path = path_of_farm_mpi()?;
    let mut help = "ask for one node in job_script.sh, and submit more jobs".into();
    let cause = match config.conventions.case_script {
        Some(script) => format!("{script} has one status file for a job"),
        None if config.executor == Some(Executor::Local) => "the executor is local".into(),
        None if !is_executable(&path) => {
            help = format!("{help}; or {}", how_to_build()?);
            format!("{} is not installed", path.display())
        }
        None => return Ok(path),
    };
    bail!(Problem::new(
        format!("the jobs may have several nodes, and cases could use only one, since {cause}"),
        help,
    ))
}

/// Names farm by its path, since it may be in an environment that is not activated.
fn how_to_build() -> Result<String> {
    let farm = quote_for_display(&std::env::current_exe()?.to_string_lossy());
    Ok(format!(
        "load MPI and Rust, and type `{farm} build-mpi`, which runs cargo install --features mpi"
    ))
}

pub fn path_of_farm_mpi() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("farm-mpi"))
}
