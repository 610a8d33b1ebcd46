//! Guesses whether a shell script ever starts the worker. In doubt, the answer is yes.

use std::path::Path;

use super::base_name;
use crate::{shell, text};

/// Words after which the next one is run as a script.
const RUNNERS: &[&str] = &["source", ".", "bash", "sh", "eval", "exec"];

/// Files that many job scripts source, and that only ever set up the environment.
const SET_UP: &[&str] = &["activate", "conda.sh", ".bashrc", ".bash_profile", ".profile"];

/// Whether the script itself calls `farm work`, or META's `task.run`.
pub fn is_in(script: &str) -> bool {
    shell::rough_commands(script).any(|words| {
        let from_farm = words.iter().skip_while(|w| base_name(w) != "farm" && !w.contains('$'));
        from_farm.skip(1).any(|word| word == "work")
            || words.iter().any(|word| base_name(word) == "task.run")
    })
}

/// Whether a script that this one runs may start the worker. Looks into the files that it names,
/// and assumes yes for a script that cannot be found.
pub fn may_be_in_another_script(script: &str, dir: &Path) -> bool {
    shell::rough_commands(script).any(|words| {
        words.iter().enumerate().any(|(at, word)| {
            let file = dir.join(word);
            if SET_UP.contains(&base_name(word)) {
                false
            } else if file.is_file() {
                text::read(&file, text::SMALL_FILE).is_ok_and(|s| is_in(&s) || runs_scripts(&s))
            } else {
                let is_path = at == 0 && word.contains(['/', '$']) && !word.contains('=');
                is_path || is_script(&words, at)
            }
        })
    })
}

fn runs_scripts(script: &str) -> bool {
    shell::rough_commands(script).any(|words| (0..words.len()).any(|at| is_script(&words, at)))
}

fn is_script(words: &[String], at: usize) -> bool {
    words[at].ends_with(".sh") || (at == 1 && RUNNERS.contains(&words[0].as_str()))
}
