//! Picks lines, commands and names out of a script, for checks that only search it.

use super::split;

/// The lines that are not comments from their start.
pub fn code_lines(script: &str) -> impl Iterator<Item = &str> {
    script.lines().filter(|line| !line.trim_start().starts_with('#'))
}

/// The words of each command between the semicolons of a line, with nothing expanded. A command
/// with an unfinished quote is a single word.
pub fn commands(line: &str) -> impl Iterator<Item = Vec<String>> {
    let mut start = 0;
    line.match_indices(';').map(|(at, _)| at).chain([line.len()]).filter_map(move |end| {
        let text = Some(&line[start..end]).filter(|it| end == line.len() || ends_in_code(it))?;
        start = end + 1;
        Some(split(text).unwrap_or_else(|| vec![text.trim().into()]))
    })
}

/// Whether what follows the text is outside quotes, comments and escapes.
pub fn ends_in_code(text: &str) -> bool {
    split(&format!("{text} \0")).is_some_and(|words| words.ends_with(&["\0".into()]))
}

/// The words of each command of a script, without its comments. Quotes are dropped before the
/// split, so that the commands in `bash -c '...'` or in a `trap` show too.
pub fn rough_commands(script: &str) -> impl Iterator<Item = Vec<String>> {
    let mut commands = Vec::new();
    for line in script.replace("\\\n", " ").lines() {
        let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let code = words.collect::<Vec<_>>().join(" ").replace(['"', '\''], "");
        commands.extend(code.split([';', '&', '|']).map(|command| {
            let words = command.split([' ', '(', ')', '<', '>', '`']).filter(|w| !w.is_empty());
            words.map(String::from).collect()
        }));
    }
    commands.into_iter()
}

/// Whether a variable's name may hold the character.
pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether bash can set a variable of this name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

/// The runs of letters, digits and underscores, in quotes or out.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name_char(c)).filter(|name| !name.is_empty())
}
