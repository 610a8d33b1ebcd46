//! Finds a formal that was meant as a placeholder, and that bash would read as something else.

/// How `command` spells `formal`, if every mention is a slip such as `$a`, `${a}` or `{a`.
/// Any other mention may be what sets a variable of that name.
pub fn misspelling(command: &str, formal: &str) -> Option<String> {
    let is_of_word = |c: char| c.is_alphanumeric() || c == '_';
    let mentions = command
        .match_indices(formal)
        .map(|(at, _)| (&command[..at], &command[at + formal.len()..]));
    let mentions = mentions
        .filter(|(before, after)| !before.ends_with(is_of_word) && !after.starts_with(is_of_word));
    let slip = |(before, after): (&str, &str)| {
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
    let could_be_meant = !formal.contains(char::is_lowercase);
    mentions.map(slip).collect::<Option<Vec<_>>>().filter(|_| !could_be_meant)?.pop()
}

#[cfg(test)]
mod tests {
    use super::misspelling;

    #[test]
    fn a_formal_that_is_only_misspelt_is_found() {
        for slip in ["$a", "${a}", "{a"] {
            assert_eq!(misspelling(&format!("test -s {slip}"), "a").as_deref(), Some(slip));
        }
    }

    #[test]
    fn a_variable_of_the_same_name_is_no_slip() {
        for command in
            ["true", "a=$(<{a}); echo $a", "for a in *; do echo ${a}; done", "echo $all ${a:-1}"]
        {
            assert_eq!(misspelling(command, "a"), None, "{command}");
        }
        assert_eq!(misspelling("echo $HOME", "HOME"), None);
    }
}
