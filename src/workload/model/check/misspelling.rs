//! Finds a misspelt placeholder, which bash would silently read as something else.

/// Returns the wrong spelling of `formal` in `command`, such as `$a`, `${a}` or `{a`, if every
/// mention is wrong. Any other mention may set a shell variable of that name, which makes `$a`
/// right.
pub fn misspelling(command: &str, formal: &str) -> Option<String> {
    let is_of_word = |c: char| c.is_alphanumeric() || c == '_';
    let mentions = command
        .match_indices(formal)
        .map(|(at, _)| (&command[..at], &command[at + formal.len()..]));
    let mentions = mentions
        .filter(|(before, after)| !before.ends_with(is_of_word) && !after.starts_with(is_of_word));
    let wrong = |(before, after): (&str, &str)| {
        let has_own_end = after.is_empty() || after.starts_with(char::is_whitespace);
        if before.ends_with("${") && after.starts_with('}') {
            Some(format!("${{{formal}}}"))
        } else if before.ends_with('$') {
            Some(format!("${formal}"))
        } else {
            (before.ends_with(" {") && has_own_end).then(|| format!("{{{formal}"))
        }
    };
    // Capitals and digits are how the environment's variables and awk's fields are named.
    let may_be_variable = !formal.contains(char::is_lowercase);
    mentions.map(wrong).collect::<Option<Vec<_>>>().filter(|_| !may_be_variable)?.pop()
}

#[cfg(test)]
mod tests {
    use super::misspelling;

    #[test]
    fn a_formal_that_is_only_misspelt_is_found() {
        for wrong in ["$a", "${a}", "{a"] {
            assert_eq!(misspelling(&format!("test -s {wrong}"), "a").as_deref(), Some(wrong));
        }
    }

    #[test]
    fn a_variable_of_the_same_name_is_no_misspelling() {
        for command in
            ["true", "a=$(<{a}); echo $a", "for a in *; do echo ${a}; done", "echo $all ${a:-1}"]
        {
            assert_eq!(misspelling(command, "a"), None, "{command}");
        }
        assert_eq!(misspelling("echo $HOME", "HOME"), None);
    }
}
