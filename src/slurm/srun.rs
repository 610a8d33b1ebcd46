//! Checks, without starting a job, whether srun could launch MPI ranks with some arguments.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use super::{Site, command};
use crate::problem::Problem;

pub fn check_srun(program: &Path, args: &[String], site: &Site) -> Result<()> {
    // Only `--name=value` options are passed, so that no word can be taken for a program to run.
    let has_value = |arg: &&String| arg.starts_with("--") && arg.contains('=');
    let others = args.iter().filter(has_value).filter(|arg| !arg.starts_with("--mpi="));
    let output = command::run(Command::new(program).arg("--mpi=list").args(others))?;
    if !output.status.success() {
        bail!(Problem::new(
            format!("the launcher does not start: {}", command::complaint(&output)),
            "correct `launcher` in farm.toml",
        ));
    }
    let printed = [output.stdout, output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    let types = mpi_types(&printed);
    let help = format!(
        "set `launcher` in farm.toml to \"mpirun\", or to srun with an --mpi that suits your MPI, \
         of: {}",
        types.join(", ")
    );
    let chosen = mpi_option(args).map(String::from).or_else(|| env::var("SLURM_MPI_TYPE").ok());
    match chosen.or_else(|| site.default_mpi.clone()).as_deref() {
        None | Some("none") => {
            let message =
                "the launcher srun has no --mpi type, so its ranks may not find each other";
            Problem::new(message, help).warn();
        }
        Some(name) if !types.is_empty() && !types.contains(&name) => {
            let message = format!("the launcher needs --mpi={name}, which this Slurm lacks");
            bail!(Problem::new(message, help))
        }
        Some(_) => {}
    }
    Ok(())
}

fn mpi_option(args: &[String]) -> Option<&str> {
    (0..args.len()).rev().find_map(|at| match args[at].as_str() {
        "--mpi" => args.get(at + 1).map(String::as_str),
        arg => arg.strip_prefix("--mpi="),
    })
}

/// Reads `srun --mpi=list`. Each type has its own line, but pmix's versions follow a colon.
fn mpi_types(printed: &str) -> Vec<&str> {
    let lines = printed.lines().filter(|line| !line.contains("error:"));
    let items = lines.flat_map(|line| line.rsplit(':').next()).flat_map(|list| list.split(','));
    items.map(str::trim).filter(|item| !item.is_empty() && !item.contains(' ')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_types_are_read_in_the_old_form_and_the_new() {
        let new = "MPI plugin types are...\n\tnone\n\tpmix\n\
                   specific pmix plugin versions available: pmix_v4,pmix_v5\n";
        assert_eq!(mpi_types(new), ["none", "pmix", "pmix_v4", "pmix_v5"]);
        assert_eq!(mpi_types("srun: MPI types are...\nsrun: pmi2\n"), ["pmi2"]);
    }

    #[test]
    fn the_last_mpi_option_counts() {
        let args = ["--mpi=pmix", "--mpi", "pmi2", "-v"].map(String::from);
        assert_eq!(mpi_option(&args), Some("pmi2"));
    }
}
