//! Finds a line that expects to start in the directory that all of another runner's tasks share.
//!
//! The check of paths finds the files that a line names. This one finds a folder that it enters,
//! and a pattern of files, neither of which need make the line fail.

use std::collections::HashMap;
use std::path::Path;

use super::{Location, Severity, Tally};
use crate::shell::{Lexeme, lex, literal};
use crate::workload::table::lint::paths::missed;

/// Bounds the patterns that are tried, since each may list a large folder.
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

    pub fn check(&mut self, at: Location, line: &'a str, tally: &mut Tally) {
        if let Some(path) = expected_by(line).into_iter().find(|path| self.is_missed(path)) {
            tally.add(at, "directory", Severity::Warn, || missed(path, path));
        }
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
    let lexemes = Vec::from_iter(lex(line.trim_start_matches('(')));
    let mut commands = lexemes.split(|lexeme| matches!(lexeme, Lexeme::Separator | Lexeme::Pipe));
    let only_sets_up =
        |command: &[Lexeme]| matches!(command, [Lexeme::Word(it), ..] if SET_UP.contains(it));
    let mut paths = match commands.find(|command| !only_sets_up(command)).unwrap_or_default() {
        [Lexeme::Word("cd" | "pushd"), Lexeme::Word(folder), ..] => Vec::from_iter(literal(folder)),
        // To these, a pattern that matches nothing is no harm.
        [Lexeme::Word("rm" | "echo"), ..] | [] => Vec::new(),
        [_, arguments @ ..] => Vec::from_iter(arguments.iter().filter_map(|lexeme| match lexeme {
            Lexeme::Word(word) if word.contains('*') && word.contains(['.', '/']) => Some(*word),
            _ => None,
        })),
    };
    paths.retain(|path| !path.starts_with(['/', '~']) && !path.contains("..") && *path != ".");
    paths
}
