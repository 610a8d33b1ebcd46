//! Finds out what bash does before it reads a line, so that a line can run without it.
//!
//! bash changes a few variables itself, and reads the file that `BASH_ENV` names, which module systems
//! set. So a worker has one bash read that file, a command at a time. If `commands` finds that each does
//! the same for every case, and nothing but set variables, then the variables and functions at the
//! end are all that there is to know. At any other command the probe stops, before that has run.

mod commands;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{MemfdFlags, memfd_create};

use super::Environment;
use super::environment::entry;
use super::launch::BASH;
use crate::shell;
use crate::store::fresh;

const PROBE: &str = include_str!("../../../templates/startup-probe.sh");
/// Lmod's file runs about 25.
const MOST_COMMANDS: usize = 5000;
/// These change what bash does with a line, from the environment.
const OPTIONS: [&str; 7] = [
    "SHELLOPTS",
    "BASHOPTS",
    "BASH_COMPAT",
    "EXECIGNORE",
    "GLOBIGNORE",
    "POSIXLY_CORRECT",
    "POSIX_PEDANTIC",
];

/// The state in which bash begins each line.
pub struct Startup {
    /// What a program gets that bash executes in its own place.
    pub environment: Environment,
    /// The entry for `SHLVL` in the environment of a program that bash forks instead.
    pub level_if_forked: CString,
    functions: HashSet<String>,
    /// All of bash's variables, exported or not.
    variables: HashSet<String>,
    /// The variables that the start-up file may read or set.
    mentioned: HashSet<String>,
}

impl Startup {
    /// The error says why only bash can run lines in this environment.
    pub fn probe(environment: &Environment) -> Result<Self> {
        if let Some(name) = OPTIONS.iter().find(|name| environment.get(name).is_some()) {
            bail!("{name} is set");
        }
        let is_from_ssh =
            ["SSH_CLIENT", "SSH2_CLIENT"].iter().any(|it| environment.get(it).is_some());
        let is_first_shell = environment.number("SHLVL").is_none_or(|level| level == 0);
        ensure!(!(is_from_ssh && is_first_shell), "the first bash under ssh may read ~/.bashrc");
        // bash expands the name, and a relative one starts in each case's folder.
        let file = environment.get("BASH_ENV");
        let is_fixed = |name: &[u8]| {
            name.first().is_none_or(|first| *first == b'/')
                && !name.iter().any(|it| b"$`\\".contains(it))
        };
        ensure!(
            file.is_none_or(|it| is_fixed(it.as_bytes())),
            "BASH_ENV is not a plain absolute path"
        );

        let mut printed = File::from(memfd_create("farm-probe", MemfdFlags::CLOEXEC)?);
        let mut bash = Command::new(BASH);
        bash.args(["-c", PROBE, "bash"]).args(file).env_clear().envs(environment.iter());
        bash.env_remove("BASH_ENV").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut bash = bash.stderr(printed.try_clone()?).spawn()?;
        let startup = Self::follow(&mut bash, environment);
        // The probe exits at its next command, now that its pipes are closed.
        let status = bash.wait()?;
        let startup = startup?;
        printed.rewind()?;
        if let Some(line) = BufReader::new(printed).split(b'\n').next() {
            bail!("bash prints `{}` as it starts", String::from_utf8_lossy(&line?));
        }
        ensure!(status.success(), "a trial of bash has failed with {status}");
        Ok(startup)
    }

    fn follow(bash: &mut Child, given: &Environment) -> Result<Self> {
        let (mut go_ahead, said) = bash.stdin.take().zip(bash.stdout.take()).context("no pipes")?;
        let mut records = BufReader::new(said).split(0).map_while(Result::ok);
        let mut text = || {
            let record = records.next().context("bash has stopped early")?;
            anyhow::Ok(String::from_utf8_lossy(&record).into_owned())
        };
        let (mut mentioned, mut files) = (HashSet::new(), HashSet::new());
        for count in 0.. {
            let command = text()?;
            if command.is_empty() {
                break;
            }
            ensure!(count < MOST_COMMANDS, "BASH_ENV runs over {MOST_COMMANDS} commands");
            ensure!(commands::only_sets_up(&command, given), "BASH_ENV runs `{command}`");
            mentioned.extend(shell::names(&command).map(String::from));
            // bash shows neither the patterns of a `case` nor the redirections of a block.
            if let Some(file) = Some(text()?).filter(|file| files.insert(file.clone())) {
                let code =
                    fresh::read(Path::new(&file)).with_context(|| format!("cannot read {file}"))?;
                let code = String::from_utf8_lossy(&code);
                ensure!(
                    !commands::redirects_a_block(&code),
                    "{file} redirects a block of commands"
                );
                let variables =
                    code.split('$').skip(1).filter_map(|rest| shell::names(rest).next());
                mentioned.extend(variables.map(String::from));
            }
            go_ahead.write_all(b"\n")?;
        }
        let level_if_forked = entry("SHLVL", text()?);
        let [functions, variables] =
            [text()?, text()?].map(|names| names.lines().map(String::from).collect());
        let environment = Environment::from_iter(records.filter_map(|entry| {
            let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        }));
        Ok(Self { environment, level_if_forked, functions, variables, mentioned })
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.functions.contains(name)
    }

    /// Whether bash would begin otherwise for a case that is given this variable.
    pub fn depends_on(&self, name: &str) -> bool {
        self.mentioned.contains(name) || is_special(name)
    }

    /// Whether a variable is special to bash or not exported, so that only bash knows its value.
    pub fn is_private(&self, name: &str) -> bool {
        is_special(name) || (self.variables.contains(name) && self.environment.get(name).is_none())
    }
}

/// Whether bash gives the variable a value that varies, or acts on it.
fn is_special(name: &str) -> bool {
    #[rustfmt::skip]
    const OTHERS: [&str; 21] = [
        "_", "DIRSTACK", "EPOCHREALTIME", "EPOCHSECONDS", "EUID", "FUNCNAME", "FUNCNEST", "GROUPS",
        "HISTCMD", "IFS", "LINENO", "OLDPWD", "OPTERR", "OPTIND", "PIPESTATUS", "PPID", "RANDOM",
        "SECONDS", "SHLVL", "SRANDOM", "UID",
    ];
    name.starts_with("BASH") || OTHERS.contains(&name) || OPTIONS.contains(&name)
}
