//! The `#SBATCH` lines of a script: those that Slurm reads, and those that it silently skips.

mod foreign;

use anyhow::{Result, bail};

use super::options::{Options, Word};
use crate::problem::Problem;

/// The prefixes of a directive. sbatch complains of `#SLURM`, but reads the line all the same.
const STARTS: [&str; 2] = ["#SBATCH", "#SLURM"];
/// A line that starts with one of these begins the next component of a heterogeneous job.
const SEPARATORS: [&str; 2] = ["hetjob", "packjob"];

/// What a backslash does before a space. Slurm 24.05 made it keep the space.
#[derive(Clone, Copy, PartialEq)]
enum Backslash {
    EndsWord,
    KeepsSpace,
}

pub struct Directives {
    pub options: Options,
    /// Lines that look meant for Slurm, but have no effect.
    pub ignored: Vec<Problem>,
    /// The byte at which the first command's line starts, and Slurm stops reading.
    pub end: usize,
}

impl Directives {
    /// Accepts whatever some version of sbatch accepts. The installed one may still refuse it.
    pub fn parse(file_name: &str, text: &str) -> Result<Self> {
        Self::parse_with(Backslash::EndsWord, file_name, text)
            .or_else(|_| Self::parse_with(Backslash::KeepsSpace, file_name, text))
    }

    fn parse_with(backslash: Backslash, file_name: &str, text: &str) -> Result<Self> {
        let is_command =
            |line: &str| !matches!(line.trim_ascii().bytes().next(), None | Some(b'#'));
        let header = text.split_inclusive('\n').take_while(|line| !is_command(line));
        let (header_lines, end) = (header.clone().count(), header.map(str::len).sum());

        let (mut words, mut ignored) = (Vec::new(), Vec::new());
        for (index, line) in text.lines().enumerate() {
            let origin = format!("{file_name}:{}", index + 1);
            let in_header = index < header_lines;
            if in_header && let Some(rest) = STARTS.iter().find_map(|it| line.strip_prefix(it)) {
                let unmatched = format!("{origin}: a quote is not closed");
                let split = split(rest, backslash)
                    .ok_or(Problem::new(unmatched, "close it, or remove it"))?;
                if split.words.first().is_some_and(|word| is_separator(word)) {
                    bail!(Problem::new(
                        format!("{origin}: farm's jobs are arrays, which cannot be heterogeneous"),
                        "ask for one kind of node, or make a farm for each kind",
                    ));
                }
                if split.is_cut_short {
                    ignored.push(Problem::new(
                        format!("{origin}: Slurm ignores this line from its empty word on"),
                        "remove the empty quotes, or write them after an =, as in --comment=\"\"",
                    ));
                }
                words.extend(
                    split.words.into_iter().map(|text| Word { text, origin: origin.clone() }),
                );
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
        let translated = foreign::translated(file_name, text);
        Ok(Self { options: Options::from_words(words)?.with_translated(translated)?, ignored, end })
    }
}

fn resembles_directive(line: &str) -> bool {
    let comment = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
    comment.split_at_checked("SBATCH".len()).is_some_and(|(word, rest)| {
        word.eq_ignore_ascii_case("SBATCH") && rest.trim_start().starts_with('-')
    })
}

fn is_separator(word: &str) -> bool {
    SEPARATORS.iter().any(|separator| word.eq_ignore_ascii_case(separator))
}

#[derive(Default)]
struct Split {
    words: Vec<String>,
    /// Whether the line goes on after an empty word, which makes sbatch ignore the rest.
    is_cut_short: bool,
}

/// Splits a directive into words. `None` if a quote is not closed. These are sbatch's own rules,
/// and not those of [`crate::shell`]: `#` starts a comment even inside a word, a backslash escapes
/// even in single quotes but may not keep a space, and an empty word ends the line.
fn split(line: &str, backslash: Backslash) -> Option<Split> {
    let (mut split, mut rest) = (Split::default(), line);
    loop {
        let start = rest.trim_ascii_start();
        let (word, after) = first_word(start, backslash)?;
        if word.is_empty() {
            split.is_cut_short = start.starts_with(['"', '\'']) || after.trim().starts_with('-');
            return Some(split);
        }
        split.words.push(word);
        rest = after;
    }
}

/// The word without its quotes, and the text after it.
fn first_word(text: &str, backslash: Backslash) -> Option<(String, &str)> {
    let (mut word, mut open_quote, mut escaped) = (String::new(), None, false);
    for (at, c) in text.char_indices() {
        let literal = std::mem::take(&mut escaped);
        match (c, open_quote) {
            (' ', _) if literal && backslash == Backslash::KeepsSpace => word.push(c),
            (_, None) if c.is_ascii_whitespace() => return Some((word, &text[at..])),
            _ if literal => word.push(c),
            ('\\', _) => escaped = true,
            ('#', None) => return Some((word, "")),
            ('"' | '\'', None) => open_quote = Some(c),
            (_, Some(quote)) if c == quote => open_quote = None,
            _ => word.push(c),
        }
    }
    open_quote.is_none().then_some((word, ""))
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
            (r#" -J "a 'b' #"'$c' """#, &["-J", "a 'b' #$c"]),
            (" -t 5 '' -c 2", &["-t", "5"]),
        ] {
            assert_eq!(split(line, Backslash::EndsWord).unwrap().words, words, "{line}");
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
    fn a_space_after_a_backslash_is_read_as_by_the_sbatch_that_takes_the_line() {
        for (line, name) in [(r"#SBATCH -J a\ b", "a b"), (r"#SBATCH -J a\ -t5", "a")] {
            assert_eq!(Directives::parse("j", line).unwrap().options.value("job-name"), Some(name));
        }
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
        fn any_text_gives_options_or_a_problem(text in "(#SBATCH|#PBS|-l|-t|--|[ \n#'\"\\\\=é5]){0,16}") {
            match Directives::parse("j", &text) {
                Ok(directives) => prop_assert!(text.is_char_boundary(directives.end)),
                Err(error) => prop_assert!(error.is::<Problem>()),
            }
        }
    }
}
