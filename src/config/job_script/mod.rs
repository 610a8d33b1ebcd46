//! A job script as the user wrote it: the `#!` line, the `#SBATCH` header, and the commands.
//!
//! `slurm::Directives` reads the header's options, and `worker_call` looks for `farm work` among
//! the commands. `submit` builds the scripts that it hands to `sbatch` from these parts.

#[cfg(test)]
mod tests;
mod worker_call;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::problem::Problem;
use crate::slurm::{Directives, Options};
use crate::text;

const BASH: &str = "/bin/bash";

#[derive(Debug, Clone)]
pub struct JobScript {
    pub options: Options,
    pub warnings: Vec<Problem>,
    path: PathBuf,
    /// The script, with a `#!` line added if it had none.
    text: String,
    /// The byte of `text` at which the commands start.
    body_start: usize,
}

impl JobScript {
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(
            path.exists(),
            Problem::new(
                format!("there is no file {}", path.display()),
                "write it, or run `farm init`, which adds what a farm lacks and overwrites nothing",
            )
        );
        let written = text::read(path, text::SMALL_FILE)?;
        let directives = Directives::parse(&file_name(path), &written)?;

        let (header, body) = written.split_at(directives.end);
        let header = match header.trim_ascii_start() {
            header if header.starts_with("#!") => with_newline(header),
            _ => with_newline(&format!("#!{BASH}\n{header}")),
        };
        let (body_start, text) = (header.len(), with_newline(&(header + body)));
        let (options, warnings) = (directives.options, directives.ignored);
        Ok(Self { options, warnings, path: path.into(), body_start, text })
    }

    /// Checks that the script can run cases, as `job_script.sh` must: that it is for bash, and
    /// calls `farm work`.
    pub fn check_runs_cases(&self) -> Result<()> {
        let name = file_name(&self.path);
        let (interpreter, _) = self.interpreter();
        ensure!(
            self.is_for_bash(),
            Problem::new(
                format!("{name}:1: farm needs a bash script, and this is one for {interpreter:?}"),
                format!("start it with #!{BASH}; the cases themselves may be in any language"),
            )
        );
        let dir = self.path.parent().unwrap_or(Path::new(""));
        ensure!(
            self.calls_worker() || worker_call::may_be_in_another_script(self.body(), dir),
            Problem::new(
                format!("{name} never calls `farm work`, so its jobs would run no case"),
                "add the line `farm work` after your set-up; the commands to run go in table.dat",
            )
        );
        Ok(())
    }

    /// Returns the whole script, mended so that it can be executed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the comments and `#SBATCH` lines between the `#!` line and the first command.
    pub fn header(&self) -> &str {
        self.text[..self.body_start].split_once('\n').map_or("", |(_, header)| header)
    }

    pub fn body(&self) -> &str {
        &self.text[self.body_start..]
    }

    /// Whether `farm work` is in this very file, rather than in one that it runs.
    pub fn calls_worker(&self) -> bool {
        worker_call::is_in(self.body())
    }

    /// Returns ever longer beginnings of the script. The first ends with the first line that calls
    /// `farm work`, and each next one has one more line.
    pub fn beginnings_with_worker_call(&self) -> impl Iterator<Item = &str> {
        let lines = self.text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some((line, *end))
        });
        lines.skip_while(|(line, _)| !worker_call::is_in(line)).map(|(_, end)| &self.text[..end])
    }

    pub fn is_for_bash(&self) -> bool {
        matches!(base_name(self.interpreter().0), "bash" | "sh" | "dash")
    }

    /// Returns the words that start bash with the flags of the user's `#!` line.
    pub fn bash_command(&self) -> Vec<&str> {
        let (interpreter, flags) = self.interpreter();
        let is_bash = interpreter.starts_with('/') && base_name(interpreter) == "bash";
        [vec![if is_bash { interpreter } else { BASH }], flags].concat()
    }

    /// Returns the program of the `#!` line and its flags, skipping `env`.
    fn interpreter(&self) -> (&str, Vec<&str>) {
        let line = self.text.lines().next().unwrap_or_default().trim_start_matches("#!");
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let program = words.find(|word| base_name(word) != "env" && !word.starts_with('-'));
        (program.unwrap_or_default(), words.collect())
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

fn base_name(word: &str) -> &str {
    word.rsplit_once('/').map_or(word, |(_, name)| name)
}

fn with_newline(text: &str) -> String {
    format!("{}\n", text.strip_suffix('\n').unwrap_or(text))
}
