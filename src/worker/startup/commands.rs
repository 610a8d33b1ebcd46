//! Judges the commands of a start-up file, each as bash shows it just before running it.

use std::borrow::Cow;

use super::is_special;
use crate::shell::{self, SimpleCommand};
use crate::worker::Environment;

/// Special variables that are the same for every case, and that a file cannot change to any effect.
const SAME_FOR_ALL: [&str; 6] =
    ["BASH_ENV", "BASH_SOURCE", "BASH_VERSINFO", "BASH_VERSION", "EUID", "UID"];
/// Expansions that run or read what no command and no name shows. bash does show each command in a
/// `$(...)`.
#[rustfmt::skip]
const UNSEEN: [&str; 14] = [
    "$((", "$(<", "$( ", "`", "<(", ">(", "${!", "$[", "$$", "${$", "~+", "~-", "=$-", "=\"$-",
];
/// The one program that a file may run. It prints its arguments joined to the variable that they name,
/// and Lmod 8.7's file calls it.
const LMODS_ADDTO: &str = "/libexec/addto";
/// The letters of the tests that look at a file, apart from `-a`, which also means "and".
const FILE_TESTS: &str = "bcdefghkprsuwxGLNOS";

/// Whether the command does nothing but set variables or choose the next command, and does the same
/// in any folder and at any time. Files with an absolute path are taken not to change.
pub fn only_sets_up(command: &str, environment: &Environment) -> bool {
    let varies = |name| name == "PWD" || (is_special(name) && !SAME_FOR_ALL.contains(&name));
    if UNSEEN.iter().any(|it| command.contains(it)) || shell::names(command).any(varies) {
        return false;
    }
    let words = if command.starts_with("[[ ") {
        shell::rough_words(command)
    } else {
        let Some(command) = SimpleCommand::parse(command) else { return false };
        let mut files = command.redirections.iter().filter_map(|it| it.source.file());
        if files.any(|file| file != "/dev/null") {
            return false;
        }
        command.words.into_iter().map(Cow::from).collect()
    };
    let words = Vec::from_iter(words.iter().map(|word| word.trim_matches(['"', '\''])));
    let is_absolute = |word: &str| is_absolute(word, environment);
    match words[..] {
        [] | [":" | "true" | "false" | "case" | "return" | "break" | "continue", ..] => true,
        ["unalias", ..] => true,
        [program, ..] if program.ends_with(LMODS_ADDTO) => is_absolute(program),
        // An unquoted variable here could hold the name of another.
        ["export" | "unset", ref names @ ..] => names.iter().all(|name| !name.starts_with('$')),
        ["." | "source", file] => is_absolute(file),
        ["for", ..] => words.iter().all(|it| !it.contains(['*', '?', '[', '$']) || is_absolute(it)),
        ["[" | "[[" | "test", ..] => words.windows(3).all(|three| match *three {
            [_, "-nt" | "-ot" | "-ef", _] => false,
            ["[" | "[[" | "test" | "!" | ";", "-a", file] => is_absolute(file),
            [_, test, file] => !is_file_test(test) || is_absolute(file),
            _ => true,
        }),
        _ => false,
    }
}

/// Whether a file's code seems to have a redirection after `fi`, `done`, `esac`, `}` or `)`.
pub fn redirects_a_block(code: &str) -> bool {
    let lines = shell::code_lines(code);
    let before_operators =
        lines.flat_map(|line| line.match_indices(['<', '>']).map(|(at, _)| &line[..at]));
    let mut ends =
        before_operators.map(|text| text.trim_end_matches(|c| " \t&0123456789".contains(c)));
    ends.any(|text| {
        matches!(text.rsplit([' ', '\t', ';']).next(), Some("fi" | "done" | "esac" | "}" | ")"))
    })
}

fn is_file_test(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|letter| letter.len() == 1 && FILE_TESTS.contains(letter))
}

fn is_absolute(word: &str, environment: &Environment) -> bool {
    let variable = word.strip_prefix('$').and_then(|rest| shell::names(rest).next());
    let start = variable.map_or(Some(word), |name| environment.text(name));
    // What lies in these depends on the process that looks.
    let start = start.filter(|start| !start.starts_with("/dev/") && !start.starts_with("/proc/"));
    start.is_some_and(|start| start.starts_with('/') || start.starts_with("~/"))
}
