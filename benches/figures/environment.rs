//! The environments in which the runners are measured: a plain one, and Lmod's.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub type Variables = BTreeMap<OsString, OsString>;

const LMOD_PROFILE: &str = "/etc/profile.d/lmod.sh";
/// These describe the shell that read the profile.
const SHELLS_OWN: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

/// Removes what would slow the start of every case, and so hide the runners' own cost: Cargo's
/// library path, and the start-up file and functions of the caller's bash.
///
/// # Safety
///
/// There must be no other thread.
pub unsafe fn clean() {
    for (name, _) in env::vars_os() {
        let is_function = name.as_bytes().starts_with(b"BASH_FUNC_");
        if is_function || name == "LD_LIBRARY_PATH" || name == "BASH_ENV" {
            // SAFETY: the caller has no other thread.
            unsafe { env::remove_var(name) };
        }
    }
}

/// Returns the variables that bash exports once it has read Lmod's profile.
pub fn under_lmod() -> Result<Variables> {
    let mut bash = Command::new("bash");
    // The profile skips most of its work if the caller has read it already, which this shows.
    bash.env_remove("MODULEPATH_ROOT").args(["-c", &format!(". {LMOD_PROFILE}; env -0")]);
    let printed = bash.output().context("cannot run bash")?.stdout;
    let mut variables = Variables::from_iter(printed.split(|byte| *byte == 0).filter_map(split));
    variables.retain(|name, _| !SHELLS_OWN.iter().any(|own| name == own));
    ensure!(
        variables.contains_key(OsStr::new("BASH_ENV")),
        "{LMOD_PROFILE} did not set BASH_ENV; install Debian's package lmod"
    );
    Ok(variables)
}

fn split(assignment: &[u8]) -> Option<(OsString, OsString)> {
    let at = assignment.iter().position(|byte| *byte == b'=')?;
    let text = |bytes| OsStr::from_bytes(bytes).to_owned();
    Some((text(&assignment[..at]), text(&assignment[at + 1..])))
}
