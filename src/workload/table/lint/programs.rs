//! Finds the programs at the starts of lines that are nowhere to be found.

use std::collections::HashSet;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::shell::{Token, is_assignment, literal, tokens};
use super::{MAX_WARNINGS, Place};
use crate::config::Config;
use crate::problem::Problem;
use crate::text;
use crate::worker::{is_bash_word, is_executable};
use crate::workload::table::Table;

/// Each takes a look at the file system for every folder on PATH.
const MOST_PROGRAMS: usize = 200;
/// Linux reads no more.
const LONGEST_SHEBANG: u64 = 256;
/// A job script with one of these may provide any program.
const SET_UP: [&str; 11] =
    ["module", "ml", "source", ".", "conda", "spack", "make", "cmake", "tar", "cp", "function"];

/// The shell's own commands that people put before a line's program.
const SETTINGS: [&str; 6] = ["export", "unset", "set", "shopt", "ulimit", "umask"];

/// Whether the script may put programs on PATH.
pub fn may_provide_programs(script: &str) -> bool {
    let commands = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = commands.flat_map(str::split_whitespace);
    words.any(|word| SET_UP.contains(&word) || word.contains("PATH=") || word.contains("()"))
}

/// Says nothing where the job may set things up that cannot be seen from here.
pub fn missing_programs(farm_dir: &Path, table: &Table, config: &Config) -> Vec<Problem> {
    let script = text::read(&farm_dir.join("job_script.sh"), text::SMALL_FILE).unwrap_or_default();
    let may_have_any = may_provide_programs(&script) || config.node_setup.is_some();
    let lines: Box<dyn Iterator<Item = _>> = match &config.command {
        None if config.layout.has_single_case => return Vec::new(),
        None => Box::new(table.lines().map(|line| (Place::Line(line.number), line.command))),
        Some(command) => Box::new([(Place::Command, command.as_str())].into_iter()),
    };
    let mut seen = HashSet::new();
    let programs = lines
        .filter_map(|(place, line)| Some((place, program_of(line)?)))
        .filter(|(_, name)| seen.insert(*name));
    let problem = |(place, name): (Place, &str)| {
        let from_farm = if config.case_dirs { name.strip_prefix("../") } else { Some(name) };
        let (cause, help) = if !name.contains('/') {
            let on_path =
                env::split_paths(&env::var_os("PATH")?).any(|dir| is_executable(&dir.join(name)));
            let is_function = env::var_os(format!("BASH_FUNC_{name}%%")).is_some();
            let help = "check its name, give its path, or load its module in job_script.sh";
            (!on_path && !is_function && !is_bash_word(name) && !may_have_any)
                .then_some(("is not on PATH", help))?
        } else {
            match farm_dir.join(from_farm.or(name.starts_with('/').then_some(name))?) {
                path if script.contains(path.file_name()?.to_str()?) => return None,
                path if is_executable(&path) => fault_of_shebang(&path)?,
                path if path.is_file() => ("is not executable", "mend that with chmod +x"),
                _ if may_have_any => return None,
                _ => ("does not exist", "check its name, or build it first"),
            }
        };
        Some(Problem::new(format!("{place}: the program {name} {cause}"), help))
    };
    programs.take(MOST_PROGRAMS).filter_map(problem).take(MAX_WARNINGS).collect()
}

fn fault_of_shebang(program: &Path) -> Option<(&'static str, &'static str)> {
    let mut first_line = String::new();
    BufReader::new(File::open(program).ok()?.take(LONGEST_SHEBANG))
        .read_line(&mut first_line)
        .ok()?;
    let interpreter = Path::new(first_line.strip_prefix("#!")?.split_whitespace().next()?);
    if first_line.ends_with("\r\n") {
        return Some(("has Windows line endings", "remove them with dos2unix"));
    }
    (interpreter.is_absolute() && !interpreter.exists())
        .then_some(("names an interpreter that does not exist", "mend its first line"))
}

/// The line's first program, or the first after commands that leave PATH as it is.
fn program_of(line: &str) -> Option<&str> {
    let precedes = |word: &str| is_assignment(word) || ["time", "srun", "nice"].contains(&word);
    // After `||`, a command may never run.
    let may_differ = || line.contains("PATH") || line.contains("||");
    let mut tokens = tokens(line);
    let word = loop {
        match tokens.next()? {
            Token::Word(word) if word.starts_with("PATH=") => return None,
            Token::Word(word) if precedes(word) => {}
            Token::Word(word) if SETTINGS.contains(&word) && !may_differ() => {
                tokens.find(|token| *token == Token::Then)?;
            }
            Token::Word(word) => break word,
            _ => return None,
        }
    };
    // The likes of `!` are bash's, and `2` may start a redirection.
    let is_name = |word: &&str| word.contains(char::is_alphabetic) && !word.starts_with('-');
    literal(word).filter(is_name).filter(|_| !line.contains("()"))
}
