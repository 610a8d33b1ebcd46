//! Picks out the relative paths that a line expects to find where it starts.

use std::mem;

use crate::shell::{self, Lexeme};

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
/// These change directory or bring files in. After them, nothing is known about the directory or what it holds.
const MOVERS: [&str; 9] = ["cd", "pushd", "cp", "mv", "ln", "rsync", "tar", "unzip", "make"];
const DIRECTORY_OPTIONS: [&str; 8] =
    ["-C", "-D", "--chdir", "-wd", "-wdir", "--wdir", "-path", "--path"];

/// What a line does with a path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Use {
    /// It will be executed, and nothing before it can have made it.
    Program,
    /// The same, unless it is the value of the launcher's option before it.
    ProgramOrValue,
    Other,
}

/// A relative path in a line, below the directory where the line starts.
#[derive(Debug, Clone, Copy)]
pub struct Mention<'a> {
    pub written: &'a str,
    /// The path without a leading `./`.
    pub path: &'a str,
    pub used_as: Use,
}

impl<'a> Mention<'a> {
    fn new(word: &'a str, used_as: Use) -> Option<Self> {
        let written = shell::literal(word)?;
        let path = written.trim_start_matches("./");
        let is_below = !path.is_empty() && !path.starts_with('/') && !path.contains("..");
        is_below.then_some(Self { written, path, used_as })
    }

    /// The first name in the path.
    pub fn top(self) -> &'a str {
        self.path.split_once('/').map_or(self.path, |(top, _)| top)
    }
}

/// Whether a script that is sourced may leave its directory, or bring files into it.
pub fn may_move_things(script: &str) -> bool {
    let mut words = script.lines().flat_map(shell::lex);
    words.any(|lexeme| matches!(lexeme, Lexeme::Word(word) if MOVERS.contains(&word)))
}

/// The paths that the line expects, up to where it may change directory or bring files in.
///
/// `script_moves_things` answers for a script of the farm, by its path from the farm directory. Any
/// other script that a line sources is taken to set variables only.
pub fn mentions<'a>(
    line: &'a str,
    mut script_moves_things: impl FnMut(&'a str) -> bool,
) -> Vec<Mention<'a>> {
    // With `||`, a line may be prepared for its program to be missing.
    let mut search = Search { is_doubtful: line.contains("||"), ..Search::default() };
    let mut lexemes = shell::lex(line);
    while let Some(lexeme) = lexemes.next() {
        match lexeme {
            Lexeme::Word(word) if search.changes_directory(word) => break,
            Lexeme::Word(word) if search.own_script(word).is_some_and(&mut script_moves_things) => {
                break;
            }
            Lexeme::Word(word) => search.word(word),
            Lexeme::Redirection(operator) => match lexemes.next() {
                Some(Lexeme::Word(word)) if operator == "<" => search.expect(word, Use::Other),
                Some(Lexeme::Word(word)) => search.make(word),
                _ => break,
            },
            Lexeme::Pipe | Lexeme::Separator => {
                let program = mem::take(&mut search.command).program;
                if program.is_some_and(|program| MOVERS.contains(&program)) {
                    break;
                }
                // A program cannot prepare files for those that start with it in a pipeline.
                search.pipeline_may_write |= program.is_some_and(|name| !INERT.contains(&name));
                search.is_doubtful |= lexeme == Lexeme::Separator && search.pipeline_may_write;
            }
        }
    }
    search.found
}

/// What has been learnt from a line so far.
#[derive(Default)]
struct Search<'a> {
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

impl<'a> Search<'a> {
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
        // Those two scripts have a `cd`, but only in a function or a subshell.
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
                Some((_, value)) => self.expect(value, Use::Other),
                None => self.expect(word, Use::Other),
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
            let used_as = match before {
                _ if self.is_doubtful => Use::Other,
                _ if before.starts_with('-') && !before.contains('=') => Use::ProgramOrValue,
                _ => Use::Program,
            };
            self.expect(word, used_as);
        }
    }

    /// Notes that the line reads or runs the path, unless it has made that itself.
    fn expect(&mut self, word: &'a str, used_as: Use) {
        let mention = Mention::new(word, used_as);
        self.found.extend(mention.filter(|mention| !self.made.contains(&mention.top())));
    }

    /// Notes that the line writes the path.
    fn make(&mut self, word: &'a str) {
        self.made.extend(Mention::new(word, Use::Other).map(Mention::top));
    }
}
