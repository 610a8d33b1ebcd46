//! Finds the file that Slurm has made of an `--output` pattern.

use std::path::{Path, PathBuf};

use glob::Pattern;

use super::JobId;

/// For the last job of an array, which started in `dir`.
pub fn find_output(dir: &Path, name: &str, array: JobId, task: u32) -> Option<PathBuf> {
    let pattern = Path::new(&Pattern::escape(dir.to_str()?)).join(wildcards(name, array, task));
    let files = glob::glob(pattern.to_str()?).ok()?.flatten().filter(|path| path.is_file());
    files.max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok())
}

/// Fills in what is known, and leaves a `*` for the rest, such as the name of the node.
fn wildcards(name: &str, array: JobId, task: u32) -> String {
    let (mut pattern, mut rest) = (String::new(), name);
    while let Some((text, after)) = rest.split_once('%') {
        pattern += &Pattern::escape(text);
        let mut letters = after.trim_start_matches(|c: char| c.is_ascii_digit()).chars();
        let width = after[..after.len() - letters.as_str().len()].parse().unwrap_or(0).min(10);
        match letters.next() {
            Some('%') => pattern.push('%'),
            Some('j' | 'A') => pattern += &format!("{:0width$}", array.0),
            Some('a') => pattern += &format!("{task:0width$}"),
            _ if pattern.ends_with('*') => {}
            _ => pattern.push('*'),
        }
        rest = letters.as_str();
    }
    pattern + &Pattern::escape(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_filled_in_and_the_rest_is_left_open() {
        assert_eq!(wildcards("5%%/[%x%N]-%A_%3a.%j", JobId(70), 2), "5%/[[]*[]]-70_002.70");
    }

    #[test]
    fn any_text_gives_a_pattern() {
        crate::mangle::text("a%%/%x-%4j.%", |name| !wildcards(name, JobId(7), 1).is_empty());
    }
}
