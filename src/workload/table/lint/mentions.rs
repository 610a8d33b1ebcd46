//! Picks out the relative paths that a line expects to find where it starts.

use std::mem;

use super::shell::{self, Token};

/// These run the command that follows their options.
const LAUNCHERS: [&str; 14] = [
    "srun", "mpirun", "mpiexec", "time", "env", "exec", "nice", "nohup", "timeout", "taskset",
    "numactl", "stdbuf", "valgrind", "!",
];
/// These take no file, and make none.
const INERT: [&str; 19] = [
    "echo", "printf", "sleep", "date", "hostname", "pwd", "true", ":", "export", "unset",
    "declare", "set", "shopt", "trap", "ulimit", "umask", "module", "ml", "workon",
];
/// After these, nothing is known about the directory or what it holds.
const UNSETTLING: [&str; 9] = ["cd", "pushd", "cp", "mv", "ln", "rsync", "tar", "unzip", "make"];
const DIRECTORY_OPTIONS: [&str; 8] =
    ["-C", "-D", "--chdir", "-wd", "-wdir", "--wdir", "-path", "--path"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// It will be executed, and nothing before it can have made it.
    Program,
    /// The same, unless it is the value of the launcher's option before it.
    ProgramOrValue,
    Other,
}

#[derive(Debug, Clone, Copy)]
pub struct Mention<'a> {
    pub written: &'a str,
    /// Without a leading `./`.
    pub path: &'a str,
    pub role: Role,
}

impl<'a> Mention<'a> {
    fn new(word: &'a str, role: Role) -> Option<Self> {
        let written = shell::literal(word)?;
        let path = written.trim_start_matches("./");
        let is_below = !path.is_empty() && !path.starts_with('/') && !path.contains("..");
        is_below.then_some(Self { written, path, role })
    }

    /// The first name in the path.
    pub fn top(self) -> &'a str {
        self.path.split_once('/').map_or(self.path, |(top, _)| top)
    }
}

/// Whether a script that is sourced may leave its directory, or bring files into it.
pub fn unsettles(script: &str) -> bool {
    let mut words = script.lines().flat_map(shell::tokens);
    words.any(|token| matches!(token, Token::Word(word) if UNSETTLING.contains(&word)))
}

/// `script_unsettles` answers for a script of the farm, by its path from the farm directory. Any
/// other script that a line sources is taken to set variables only.
pub fn mentions<'a>(
    line: &'a str,
    mut script_unsettles: impl FnMut(&'a str) -> bool,
) -> Vec<Mention<'a>> {
    // With `||`, a line may be prepared for its program to be missing.
    let mut scan = Scan { is_doubtful: line.contains("||"), ..Scan::default() };
    let mut tokens = shell::tokens(line);
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(word) if scan.changes_directory(word) => break,
            Token::Word(word) if scan.own_script(word).is_some_and(&mut script_unsettles) => break,
            Token::Word(word) => scan.word(word),
            Token::Input | Token::Output => match tokens.next() {
                Some(Token::Word(word)) if token == Token::Input => scan.expect(word, Role::Other),
                Some(Token::Word(word)) => scan.make(word),
                _ => break,
            },
            Token::Pipe | Token::Then => {
                let program = mem::take(&mut scan.command).program;
                if program.is_some_and(|program| UNSETTLING.contains(&program)) {
                    break;
                }
                // A program cannot prepare files for those that start with it in a pipeline.
                scan.pipeline_may_write |= program.is_some_and(|name| !INERT.contains(&name));
                scan.is_doubtful |= token == Token::Then && scan.pipeline_may_write;
            }
        }
    }
    scan.found
}

#[derive(Default)]
struct Scan<'a> {
    found: Vec<Mention<'a>>,
    /// The paths that the line writes.
    made: Vec<&'a str>,
    /// Whether a program that is missing now might do no harm.
    is_doubtful: bool,
    pipeline_may_write: bool,
    command: Command<'a>,
}

/// What has been seen of one simple command.
#[derive(Default)]
struct Command<'a> {
    has_launcher: bool,
    program: Option<&'a str>,
    last_word: &'a str,
}

impl<'a> Scan<'a> {
    fn changes_directory(&self, word: &str) -> bool {
        match self.command.program {
            // What a program prints for it, as in eval "$(conda shell.bash hook)", is set-up.
            Some("eval") => !shell::runs_a_command(word),
            Some(_) => false,
            None => {
                self.command.has_launcher
                    && DIRECTORY_OPTIONS.iter().any(|option| word.starts_with(option))
            }
        }
    }

    /// The path from the farm directory, if the word names a script there that is being sourced.
    fn own_script(&self, word: &'a str) -> Option<&'a str> {
        self.command.program.filter(|program| matches!(*program, "source" | "."))?;
        let starts = ["../", "$FARM_DIR/", "${FARM_DIR}/"];
        let path = starts.iter().find_map(|start| word.trim_matches('"').strip_prefix(start))?;
        // Its `cd` is in functions, or in a subshell that finds its own folder.
        Some(path).filter(|path| !path.ends_with("/activate") && !path.ends_with("/conda.sh"))
    }

    fn word(&mut self, word: &'a str) {
        let before = mem::replace(&mut self.command.last_word, word);
        self.is_doubtful |= shell::runs_a_command(word);
        match self.command.program {
            None => self.word_before_program(word, before),
            Some(program) if INERT.contains(&program) => {}
            Some("mkdir" | "touch" | "tee") => self.make(word),
            Some(_) if matches!(before, "-o" | "--out" | "--output") => self.make(word),
            Some(_) => match word.split_once('=') {
                Some(("--out" | "--output", value)) => self.make(value),
                Some((_, value)) => self.expect(value, Role::Other),
                None => self.expect(word, Role::Other),
            },
        }
    }

    fn word_before_program(&mut self, word: &'a str, before: &str) {
        let is_option = word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        if shell::is_assignment(word) || (self.command.has_launcher && is_option) {
            return;
        }
        if LAUNCHERS.contains(&word.strip_prefix("/usr/bin/").unwrap_or(word)) {
            self.command.has_launcher = true;
            return;
        }
        self.command.program = Some(word);
        // The shell looks for a name without a slash on the PATH.
        if word.contains('/') {
            let role = match before {
                _ if self.is_doubtful => Role::Other,
                _ if before.starts_with('-') && !before.contains('=') => Role::ProgramOrValue,
                _ => Role::Program,
            };
            self.expect(word, role);
        }
    }

    fn expect(&mut self, word: &'a str, role: Role) {
        let mention = Mention::new(word, role);
        self.found.extend(mention.filter(|mention| !self.made.contains(&mention.top())));
    }

    fn make(&mut self, word: &'a str) {
        self.made.extend(Mention::new(word, Role::Other).map(Mention::top));
    }
}
