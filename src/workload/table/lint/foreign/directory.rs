//! Finds a line that expects to start in the directory that all of another runner's tasks share.
//!
//! The check of paths finds the files that a line names. This one finds a folder that it enters,
//! and a pattern of files, neither of which need make the line fail.

use std::collections::HashMap;
use std::path::Path;

use super::{Findings, Place, Verdict};
use crate::problem::Problem;
use crate::workload::table::lint::shell::{Token, literal, tokens};

/// Each may take a listing of a large folder.
const MOST_PATTERNS: usize = 20;
/// These make no files for the command after them.
const SET_UP: [&str; 4] = ["module", "ml", "export", "conda"];

pub(super) struct Directory<'a> {
    farm_dir: &'a Path,
    /// Whether each pattern matches in the farm directory, and in no case's own.
    misses: HashMap<&'a str, bool>,
}

impl<'a> Directory<'a> {
    pub fn new(farm_dir: &'a Path) -> Self {
        Self { farm_dir, misses: HashMap::new() }
    }

    pub fn check(&mut self, place: Place, line: &'a str, findings: &mut Findings) {
        let Some(path) = expected_by(line).into_iter().find(|path| self.is_missed(path)) else {
            return;
        };
        findings.add(place, "directory", Verdict::Warn, || {
            Problem::new(
                format!(
                    "{path} is in the farm directory, but the case will look for it in RUN<id>/"
                ),
                format!("write ../{path}, or set case_dirs = false in farm.toml"),
            )
        });
    }

    fn is_missed(&mut self, pattern: &'a str) -> bool {
        if self.misses.len() < MOST_PATTERNS && !self.misses.contains_key(pattern) {
            let farm = glob::Pattern::escape(&self.farm_dir.to_string_lossy());
            let matches_in = |dir: &str| {
                glob::glob(&format!("{farm}/{dir}{pattern}"))
                    .is_ok_and(|mut paths| paths.any(|path| path.is_ok()))
            };
            self.misses.insert(pattern, matches_in("") && !matches_in("RUN1/"));
        }
        self.misses.get(pattern) == Some(&true)
    }
}

/// The relative folder or patterns of the line's first command, which nothing can have made yet.
fn expected_by(line: &str) -> Vec<&str> {
    let tokens = Vec::from_iter(tokens(line.trim_start_matches('(')));
    let mut commands = tokens.split(|token| matches!(token, Token::Then | Token::Pipe));
    let only_sets_up =
        |command: &[Token]| matches!(command, [Token::Word(it), ..] if SET_UP.contains(it));
    let mut paths = match commands.find(|command| !only_sets_up(command)).unwrap_or_default() {
        [Token::Word("cd" | "pushd"), Token::Word(folder), ..] => Vec::from_iter(literal(folder)),
        // To these, a pattern that matches nothing is no harm.
        [Token::Word("rm" | "echo"), ..] | [] => Vec::new(),
        [_, arguments @ ..] => Vec::from_iter(arguments.iter().filter_map(|token| match token {
            Token::Word(word) if word.contains('*') && word.contains(['.', '/']) => Some(*word),
            _ => None,
        })),
    };
    paths.retain(|path| !path.starts_with(['/', '~']) && !path.contains("..") && *path != ".");
    paths
}
