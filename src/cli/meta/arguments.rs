//! Turns a call by one of META-Farm's names into farm's own command line.
//!
//! META's commands are bash scripts. Two of them pass their arguments on unquoted, and most never
//! look at theirs. The scripts written around them rely on both.

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;

use crate::cli::Cli;
use crate::slurm::Options;

/// Each of META-Farm's commands, and the arguments of `farm` that it stands for.
pub const NAMES: [(&str, &[&str]); 12] = [
    ("farm_init.run", &["init", "--meta"]),
    ("submit.run", &["submit"]),
    ("resubmit.run", &["resubmit"]),
    ("list.run", &["meta-list"]),
    ("query.run", &["meta-query"]),
    ("queue.run", &["meta-query"]),
    ("Status.run", &["meta-status"]),
    ("kill.run", &["kill"]),
    ("prune.run", &["prune"]),
    ("clean.run", &["clean", "--results"]),
    ("task.run", &["work"]),
    ("autojob.run", &["meta-autojob"]),
];

pub struct Call {
    /// farm's own command line.
    pub words: Vec<OsString>,
    pub is_meta_name: bool,
    /// Says which arguments were left out.
    pub warning: Option<String>,
}

/// Translates a call through a link with one of META's names, or as `farm submit.run`. Any other
/// call stays as it is.
pub fn translate(mut words: Vec<OsString>) -> Call {
    let named = |(place, word): (usize, &OsString)| {
        let name = Path::new(word).file_name()?;
        NAMES.iter().find(|(theirs, _)| name == *theirs).map(|found| (place, *found))
    };
    let Some((place, (name, ours))) = words.iter().enumerate().take(2).find_map(named) else {
        return Call { words, is_meta_name: false, warning: None };
    };
    let given = words.split_off(place + 1);
    let line = |arguments: &[OsString]| {
        let ours = ["farm"].iter().chain(ours).map(OsString::from);
        Vec::from_iter(ours.chain(arguments.iter().cloned()))
    };
    let (mut arguments, mut warning) = (unquoted(&given), None);
    match name {
        "farm_init.run" => arguments = given,
        "submit.run" | "resubmit.run" => {}
        _ if arguments.iter().any(must_not_be_ignored) => {}
        _ if Cli::try_parse_from(line(&arguments)).is_ok() => {}
        _ => {
            let ignored = std::mem::take(&mut arguments).join(" ".as_ref());
            warning = Some(format!("{name} ignores its arguments: {}", ignored.display()));
        }
    }
    Call { words: line(&arguments), is_meta_name: true, warning }
}

/// Whether the word asks for help or names another farm, so that acting on this one would be wrong.
fn must_not_be_ignored(word: &OsString) -> bool {
    word == "-h" || word == "--help" || word.as_encoded_bytes().starts_with(b"-C")
}

/// Splits the words at spaces and drops the empty ones, as an unquoted `$*` does. A value that has
/// spaces stays whole, since its parts would mean nothing.
fn unquoted(words: &[OsString]) -> Vec<OsString> {
    let mut split: Vec<OsString> = Vec::new();
    for word in words {
        let parts = word.to_str().map(|text| Vec::from_iter(text.split_ascii_whitespace()));
        let is_value = split.last().and_then(|last| last.to_str()).is_some_and(needs_value);
        let belong_together = |pair: &[&str]| !pair[1].starts_with('-') && !is_bare_option(pair[0]);
        match parts {
            Some(parts) if !is_value && !parts.windows(2).any(belong_together) => {
                split.extend(parts.into_iter().map(OsString::from));
            }
            _ => split.push(word.clone()),
        }
    }
    split
}

/// Whether the word is an option of sbatch's that takes the next word.
fn needs_value(word: &str) -> bool {
    Options::from_args(&[word.into()]).is_err()
        && Options::from_args(&[word.into(), "1".into()]).is_ok()
}

/// Whether the word is an option, of sbatch or of farm, with no value attached.
fn is_bare_option(word: &str) -> bool {
    (word.starts_with("--") && !word.contains('=')) || word == "-auto" || needs_value(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line and the answer have `|` between their words.
    fn translated(line: &str) -> String {
        let call = translate(line.split('|').map(Into::into).collect());
        call.words[1..].join("|".as_ref()).into_string().unwrap()
    }

    fn submitted(arguments: &str) -> String {
        translated(&format!("submit.run|{arguments}")).replace("submit|", "")
    }

    #[test]
    fn submit_takes_its_arguments_as_if_unquoted() {
        assert_eq!(submitted("4 -auto"), "4|-auto");
        assert_eq!(submitted("   4\n||-auto| "), "4|-auto");
        assert_eq!(submitted("-1|--mem 4G -t 10|--exclusive"), "-1|--mem|4G|-t|10|--exclusive");
        assert_eq!(submitted("4|--mem=4G --rounds 2"), "4|--mem=4G|--rounds|2");
    }

    #[test]
    fn a_value_with_spaces_stays_whole() {
        for line in ["4|--comment=a b", "4|--comment|a -b", "4|-Jmy farm", "4|--comment||-H"] {
            assert_eq!(submitted(line), line);
        }
        assert_eq!(translated("farm_init.run|a -b"), "init|--meta|a -b");
        assert_eq!(translated("farm|submit|4 -auto|"), "submit|4 -auto|");
    }

    #[test]
    fn the_other_commands_ignore_what_they_cannot_use() {
        assert_eq!(translated("bin/Status.run||-f "), "meta-status|-f");
        assert_eq!(translated("Status.run|table.dat"), "meta-status");
        assert_eq!(translated("task.run|3"), "work");
        assert_eq!(translated("list.run|--json"), "meta-list|--json");
        assert_eq!(translated("clean.run|-y|other"), "clean|--results", "so it still asks");
        assert_eq!(translated("kill.run|-C|other|now"), "kill|-C|other|now");
        assert_eq!(translated("kill.run|now|--help"), "kill|now|--help");
    }
}
