//! Saves the submitter's environment, so that every round has it whatever sbatch exports.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::shell::{is_name, quote_bytes};
use crate::slurm::{Options, belongs_to_job};

type Variables = BTreeMap<OsString, OsString>;

/// Variables of one shell, or of one login.
#[rustfmt::skip]
const LOCAL_NAMES: &[&str] = &[
    "_", "BASH", "BASHOPTS", "BASHPID", "COLUMNS", "DIRSTACK", "EUID", "FUNCNAME", "GROUPS",
    "HISTCMD", "IFS", "LINENO", "LINES", "OLDPWD", "OPTIND", "PIPESTATUS", "POSIXLY_CORRECT",
    "PPID", "PS1", "PS4", "PWD", "RANDOM", "SECONDS", "SHELLOPTS", "SHLVL", "SRANDOM", "UID",
    "DISPLAY", "KRB5CCNAME", "STY", "TMOUT", "TMUX", "TMUX_PANE", "WAYLAND_DISPLAY", "XAUTHORITY",
    "XDG_RUNTIME_DIR",
];
const LOCAL_PREFIXES: &[&str] = &["BASH_", "DBUS_", "SSH_", "XDG_SESSION_"];

/// Writes this process's environment as a file for bash to source. It may hold secrets, so only
/// its owner can read it.
pub fn write_snapshot(
    path: &Path,
    options: &Options,
    extra: &BTreeMap<String, String>,
) -> Result<()> {
    let extra = extra.iter().map(|(name, value)| (name.into(), value.into()));
    let script = snapshot(env::vars_os().chain(extra).collect(), options)?;
    write_private(path, &script).with_context(|| format!("cannot write {}", path.display()))
}

fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.as_file().set_permissions(Permissions::from_mode(0o600))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn snapshot(mut variables: Variables, options: &Options) -> Result<Vec<u8>> {
    for name in options.assigned_variables() {
        variables.remove(OsStr::new(name));
    }
    // Outside a job, only the user can have set TMPDIR or SRUN_*.
    let outside_job = !variables.contains_key(OsStr::new("SLURM_JOB_ID"));
    let own_tmpdir = variables.remove(OsStr::new("TMPDIR")).filter(|_| outside_job);
    variables.retain(|name, _| {
        !belongs_to_job(name) || (outside_job && name.as_bytes().starts_with(b"SRUN_"))
    });

    let mut script = b"# The submitter's environment, saved by farm.\n{\n:\n".to_vec();
    let mut line = |before: &str, value: &[u8], after: &str| -> Result<()> {
        script.extend([before.as_bytes(), &quote_bytes(value)?, after.as_bytes(), b"\n"].concat());
        Ok(())
    };
    // Unlike `export`, `declare` survives a read-only variable under `set -e`.
    for (name, value) in &variables {
        if let Some(name) = name.to_str().filter(|name| is_name(name) && !is_local(name)) {
            line(&format!("declare -gx {name}="), value.as_bytes(), "")?;
        }
    }
    if let Some(dir) = own_tmpdir {
        // A directory that the site made for this job is better, and ours may not exist here.
        line("[[ ${TMPDIR:-/tmp} == /tmp && -w ", dir.as_bytes(), " ]] &&")?;
        line("  export TMPDIR=", dir.as_bytes(), "")?;
    }
    line("eval ", &function_definitions(&variables)?, "")?;
    // Keeps values out of a `bash -x` trace, and lets a site's profile make some read-only.
    script.extend(b"} 2>/dev/null || true\n");
    Ok(script)
}

/// Has bash itself read the exported functions, so that only well-formed ones become code.
fn function_definitions(variables: &Variables) -> Result<Vec<u8>> {
    seam!(shell_functions());
    let functions = variables.iter().filter(|(name, _)| name.as_bytes().starts_with(b"BASH_FUNC_"));
    let mut bash = Command::new("/bin/bash");
    bash.args(["--norc", "-c", "builtin declare -f"]).env_clear().envs(functions);
    Ok(bash.output().context("cannot run /bin/bash to save the shell's functions")?.stdout)
}

fn is_local(name: &str) -> bool {
    // Lmod brings `module` into scripts through BASH_ENV.
    LOCAL_NAMES.contains(&name)
        || (LOCAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && name != "BASH_ENV")
}
