//! Packs farm's own source into the program, so that `farm build-mpi` works wherever it is installed.

use std::fs::File;
use std::path::Path;
use std::{env, io};

const FILES: [&str; 3] = ["Cargo.toml", "Cargo.lock", "build.rs"];
const FOLDERS: [&str; 3] = ["src", "config", "templates"];

fn main() -> io::Result<()> {
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let mut archive = tar::Builder::new(File::create(Path::new(&out).join("source.tar"))?);
    archive.mode(tar::HeaderMode::Deterministic);
    FILES.iter().try_for_each(|file| archive.append_path(file))?;
    FOLDERS.iter().try_for_each(|folder| archive.append_dir_all(folder, folder))?;
    FILES.iter().chain(&FOLDERS).for_each(|path| println!("cargo::rerun-if-changed={path}"));
    archive.finish()
}
