//! `farm build-mpi`

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use crate::problem::Problem;
use crate::store::files::cannot_write;
use crate::submit::mpi_executor::path_of_farm_mpi;

/// The source of this very version, from `build.rs`.
const SOURCE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/source.tar"));

pub fn run() -> Result<()> {
    let path = path_of_farm_mpi()?;
    // This comes first, since the build takes minutes.
    let draft = NamedTempFile::new_in(path.with_file_name("")).map_err(|error| {
        let message = format!("{}: {}", cannot_write(&path), error.kind());
        Problem::new(message, "ask whoever installed farm to do this, or install your own copy")
    })?;
    let dir = tempfile::tempdir()?;
    tar::Archive::new(SOURCE).unpack(&dir).with_context(|| cannot_write(dir.path()))?;

    let mut cargo = Command::new("cargo");
    cargo.args(["install", "--locked", "--features", "mpi", "--bin", "farm-mpi", "--quiet"]);
    say!("Building farm-mpi, which takes some minutes.");
    let status = cargo.args(["--path", ".", "--root", "."]).current_dir(&dir).status();
    let status = status.map_err(|error| {
        let help = format!("load or install Rust {} or later", env!("CARGO_PKG_RUST_VERSION"));
        Problem::new(format!("cannot run cargo: {error}"), help)
    })?;
    if !status.success() {
        bail!(Problem::new(
            "cargo could not build farm-mpi",
            "load the site's MPI and clang, and set MPICC and LIBCLANG_PATH if they are not found",
        ));
    }
    fs::copy(dir.path().join("bin/farm-mpi"), &draft).with_context(|| cannot_write(&path))?;
    draft.persist(&path).with_context(|| cannot_write(&path))?;
    say!("Installed {}.", path.display());
    Ok(())
}
