//! The files that Slurm may have made of an `--output` pattern.

use glob::Pattern;

use super::JobId;

/// Returns a glob for the last job of an array. It has a `*` for what is unknown, such as the node.
pub fn output_glob(name: &str, array: JobId, task: u32) -> String {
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
        assert_eq!(output_glob("5%%/[%x%N]-%A_%3a.%j", JobId(70), 2), "5%/[[]*[]]-70_002.70");
    }

    #[test]
    fn any_text_gives_a_pattern() {
        crate::mangle::text("a%%/%x-%4j.%", |name| !output_glob(name, JobId(7), 1).is_empty());
    }
}
