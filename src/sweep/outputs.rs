//! Finds two cases of a sweep that would write the same file.

use std::collections::HashMap;

use crate::problem::Problem;

const CASES_COMPARED: usize = 200_000;

/// The words that name an output by a placeholder, outside any case's own directory.
pub(super) fn shared(command: &str, case_dirs: bool) -> impl Iterator<Item = &str> {
    let words = command.split([' ', ';', '|', '&']).filter(|word| !word.is_empty());
    let mut previous = "";
    let outputs = words.filter_map(move |word| {
        let before = std::mem::replace(&mut previous, word);
        match word.rsplit_once('>') {
            Some((operator, path)) => (!operator.ends_with('>')).then_some(path),
            None if matches!(before, ">" | "1>" | "2>" | "-o" | "--out" | "--output") => Some(word),
            None => word.strip_prefix("--out=").or(word.strip_prefix("--output=")),
        }
    });
    // Many programs take a folder after -o. A variable, such as $ID, may tell the cases apart.
    let is_file = |path: &&str| path.rsplit('/').next().is_some_and(|name| name.contains('.'));
    outputs.filter(is_file).filter(move |path| {
        let is_shared = !case_dirs
            || path.trim_start_matches(['"', '\'']).starts_with(['/', '~'])
            || path.contains("../");
        is_shared && path.contains('{') && !path.contains('$')
    })
}

/// Warns of the first two cases with the same path. `paths` are those of one output, case by case.
pub(super) fn clash(paths: impl Iterator<Item = Result<String, Problem>>) -> Option<Problem> {
    let mut writers = HashMap::new();
    (1..).zip(paths.take(CASES_COMPARED).flatten()).find_map(|(case, path)| {
        let earlier = writers.insert(path.clone(), case)?;
        Some(Problem::new(
            format!("the sweep's cases {earlier} and {case} both write {path}"),
            "put each variable that differs in its name, or $ID",
        ))
    })
}
