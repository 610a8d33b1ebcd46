//! The `#SBATCH` lines of a script: those that Slurm reads, and those that it silently skips.

use anyhow::Result;

use super::options::{Options, Word};
use crate::problem::Problem;

pub struct Directives {
    pub options: Options,
    /// Lines that look meant for Slurm, but have no effect.
    pub ignored: Vec<Problem>,
    /// The byte at which the first command's line starts, and Slurm stops reading.
    pub end: usize,
}

impl Directives {
    pub fn parse(file_name: &str, text: &str) -> Result<Self> {
        let is_command =
            |line: &str| !matches!(line.trim_ascii().bytes().next(), None | Some(b'#'));
        let header = text.split_inclusive('\n').take_while(|line| !is_command(line));
        let (header_lines, end) = (header.clone().count(), header.map(str::len).sum());

        let (mut words, mut ignored) = (Vec::new(), Vec::new());
        for (index, line) in text.lines().enumerate() {
            let origin = format!("{file_name}:{}", index + 1);
            let in_header = index < header_lines;
            if in_header && let Some(rest) = line.strip_prefix("#SBATCH") {
                let unmatched = format!("{origin}: a quote is not closed");
                let split = split(rest).ok_or(Problem::new(unmatched, "close it, or remove it"))?;
                words.extend(split.into_iter().map(|text| Word { text, origin: origin.clone() }));
            } else if resembles_directive(line) {
                let (cause, help) = if in_header {
                    ("it does not start with exactly #SBATCH", "start the line with #SBATCH")
                } else {
                    ("it comes after the first command", "move it above the first command")
                };
                ignored.push(Problem::new(
                    format!("{origin}: Slurm ignores this line, because {cause}"),
                    format!("{help}, or write ##SBATCH if it is meant to be off"),
                ));
            }
        }
        Ok(Self { options: Options::from_words(words)?, ignored, end })
    }
}

fn resembles_directive(line: &str) -> bool {
    let comment = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
    comment.split_at_checked("SBATCH".len()).is_some_and(|(word, rest)| {
        word.eq_ignore_ascii_case("SBATCH") && rest.trim_start().starts_with('-')
    })
}

/// Not the shell's rules: `#` starts a comment even inside a word, and `\` cannot protect a space.
fn split(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let (mut open_quote, mut escaped) = (None, false);
    for c in line.chars() {
        let literal = std::mem::take(&mut escaped);
        match (c, open_quote) {
            (_, None) if c.is_ascii_whitespace() => words.extend(word.take()),
            _ if literal => word.get_or_insert_default().push(c),
            ('\\', _) => escaped = true,
            ('#', None) => break,
            ('"' | '\'', None) => {
                open_quote = Some(c);
                word.get_or_insert_default();
            }
            (_, Some(quote)) if c == quote => open_quote = None,
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    open_quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_split_as_in_sbatch() {
        for (line, words) in [
            (" -t 5  # it's short", &["-t", "5"][..]),
            (" -J a#b", &["-J", "a"]),
            (r" -J a\#b", &["-J", "a#b"]),
            (r" -J a\ b", &["-J", "a", "b"]),
            (r#" -J "a 'b' #"'$c' """#, &["-J", "a 'b' #$c", ""]),
        ] {
            assert_eq!(split(line).unwrap(), words, "{line}");
        }
    }

    #[test]
    fn reading_stops_at_the_first_command() {
        let text = "#!/bin/bash\n#SBATCH -t 1\n\n  # note\n#SBATCH -t 2\n ls\n#SBATCH -t 3\n";
        let directives = Directives::parse("job.sh", text).unwrap();
        let time = directives.options.get("time").unwrap();
        assert_eq!((time.value.as_str(), time.origin.as_str()), ("2", "job.sh:5"));
        assert!(text[directives.end..].starts_with(" ls"));
    }

    #[test]
    fn ignored_lines_are_reported_but_comments_are_not() {
        let text = " #SBATCH -t 1\n# SBATCH -t 1\n#sbatch -t 1\n##SBATCH -t 1\n\
                    # SBATCH lines go here\nls\n#SBATCH -t 1\n";
        let directives = Directives::parse("j", text).unwrap();
        let origins: Vec<&str> = directives.ignored.iter().map(|p| &p.message[..3]).collect();
        assert_eq!(origins, ["j:1", "j:2", "j:3", "j:7"]);
        assert_eq!(directives.options.get("time"), None);
    }

    #[test]
    fn errors_name_the_line() {
        let error = |text| Directives::parse("j", text).err().unwrap().to_string();
        assert_eq!(error("\n#SBATCH -J 'a"), "j:2: a quote is not closed");
        assert_eq!(error("#SBATCH --time = 5"), "j:1: \"5\" is not an sbatch option");
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn any_text_gives_options_or_a_problem(text in "(#SBATCH|-t|--|[ \n#'\"\\\\=é5]){0,16}") {
            match Directives::parse("j", &text) {
                Ok(directives) => prop_assert!(text.is_char_boundary(directives.end)),
                Err(error) => prop_assert!(error.is::<Problem>()),
            }
        }
    }
}
