//! Finds the lines that can be executed directly, with the result that bash would give.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Command, Environment};
use crate::shell;

/// With one of these set, bash runs or changes something before the line.
const BASH_STARTUP: [&str; 4] = ["BASH_ENV", "SHELLOPTS", "BASHOPTS", "EXECIGNORE"];

/// Bounds the memory for tables whose lines all begin differently.
const MOST_REMEMBERED: usize = 1000;

pub struct PlainLines {
    environment: Environment,
    bash_has_startup: bool,
    programs: HashMap<String, Option<PathBuf>>,
}

impl PlainLines {
    pub fn new(environment: Environment) -> Self {
        let bash_has_startup = BASH_STARTUP.iter().any(|name| environment.get(name).is_some());
        Self { environment, bash_has_startup, programs: HashMap::new() }
    }

    /// The program and its words, unless the command needs bash.
    pub fn resolve<'a>(&mut self, command: &'a Command) -> Option<(PathBuf, Vec<&'a str>)> {
        match command {
            Command::Line(line) => self.split(line),
            Command::Words(words) => {
                let name = words.first()?;
                let program = if name.contains('/') { name.into() } else { self.look_up(name)? };
                Some((program, words.iter().map(String::as_str).collect()))
            }
        }
    }

    fn split<'a>(&mut self, line: &'a str) -> Option<(PathBuf, Vec<&'a str>)> {
        let words = shell::plain_words(line).filter(|_| !self.bash_has_startup)?;
        let program = match words[..] {
            [] => return None,
            // An assignment, or a job to resume.
            [first, ..] if first.contains(['=', '%']) => return None,
            [path, ..] if path.contains('/') => path.into(),
            // Without arguments, the system's programs do just what the builtins do.
            [name @ ("true" | "false")] => {
                self.look_up(name).map(|_| Path::new("/bin").join(name))?
            }
            [name, ..] if shell::is_builtin(name) => return None,
            [name, ..] => self.look_up(name)?,
        };
        Some((program, words))
    }

    fn look_up(&mut self, name: &str) -> Option<PathBuf> {
        if let Some(known) = self.programs.get(name) {
            return known.clone();
        }
        let is_function = self.environment.get(&format!("BASH_FUNC_{name}%%")).is_some();
        let program = if is_function { None } else { self.search_path(name) };
        if self.programs.len() < MOST_REMEMBERED {
            self.programs.insert(name.into(), program.clone());
        }
        program
    }

    fn search_path(&self, name: &str) -> Option<PathBuf> {
        let dirs = std::env::split_paths(self.environment.get("PATH")?);
        // What a relative entry finds depends on the case's directory.
        shell::find_program(name, dirs.take_while(|dir| dir.is_absolute()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_direct(line: &str, variables: &[(&str, &str)]) -> bool {
        let mut environment = Environment::default();
        environment.set("PATH", "/usr/bin:/bin");
        variables.iter().for_each(|(name, value)| environment.set(name, value));
        PlainLines::new(environment).split(line).is_some()
    }

    #[test]
    fn programs_with_plain_arguments_run_directly() {
        for line in ["true", "/bin/true", "sleep\t0.1", "../solve --p=0.5,1 a@b 10%"] {
            assert!(is_direct(line, &[]), "{line}");
        }
    }

    #[test]
    fn whatever_bash_would_read_differently_goes_to_bash() {
        let lines = ["echo -e a", "A=1 env", "time ls", "ls *", "ls ~", "ls $ID", "ls #", "ls 'a'"];
        for line in lines.into_iter().chain(["false --help", "no-such-program", "a;b", "ls >x"]) {
            assert!(!is_direct(line, &[]), "{line}");
        }
        assert!(!is_direct("ls", &[("BASH_FUNC_ls%%", "() { :; }")]));
        assert!(!is_direct("ls", &[("BASH_ENV", "/etc/profile")]));
        assert!(!is_direct("ls", &[("PATH", ".:/bin")]));
    }

    #[test]
    fn every_word_of_this_machines_bash_is_known() {
        let listing = std::process::Command::new("bash").args(["-c", "compgen -bk"]).output();
        let listing = String::from_utf8(listing.unwrap().stdout).unwrap();
        assert!(listing.contains("printf"));
        for word in listing.lines() {
            assert!(!is_direct(&format!("{word} x"), &[]), "{word}");
            let is_known = shell::is_builtin(word);
            assert!(is_known || !word.contains(char::is_alphabetic), "{word}");
        }
    }
}
