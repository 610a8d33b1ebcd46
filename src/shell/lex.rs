//! Splits a line into words and operators, as far as that is certain without running it.

use std::borrow::Cow;
use std::iter;

use super::scan::{Piece, Scanner, Within, ends_word, ordinary_length};
use super::script::is_name_char;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lexeme<'a> {
    /// A word as it is written, with its quotes and substitutions.
    Word(&'a str),
    /// `<`, `>` or one of their relatives. A descriptor before it, as in `2>`, is a word.
    Redirection(&'a str),
    /// `|` or `|&`.
    Pipe,
    /// `;`, `&`, `&&` or `||`.
    Separator,
}

/// Longer operators come before their prefixes.
const OPERATORS: [&str; 13] =
    ["&&", "||", "|&", "&>>", "&>", ">>", ">&", ">|", ">", "<", "|", ";", "&"];

/// The words and operators of a line. They stop early at a comment, a subshell, a here-document,
/// `$'...'` or an unfinished quote. A line break does not end a word.
pub fn lex(line: &str) -> impl Iterator<Item = Lexeme<'_>> {
    let mut rest = line;
    iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        if rest.is_empty() || rest.starts_with('#') || rest.starts_with("<<") {
            return None;
        }
        let written = match word_length(rest)? {
            0 => OPERATORS.into_iter().find(|operator| rest.starts_with(operator))?,
            length => &rest[..length],
        };
        rest = &rest[written.len()..];
        Some(match written {
            _ if !ends_word(written.as_bytes()[0]) => Lexeme::Word(written),
            "|" | "|&" => Lexeme::Pipe,
            ";" | "&" | "&&" | "||" => Lexeme::Separator,
            _ => Lexeme::Redirection(written),
        })
    })
}

/// All the words and operators of a line, without their quotes and with nothing expanded. What
/// [`lex`] cannot read is split at its spaces.
pub fn rough_words(line: &str) -> Vec<Cow<'_, str>> {
    let mut end = 0;
    let mut words = Vec::from_iter(lex(line).map(|lexeme| match lexeme {
        Lexeme::Word(word) | Lexeme::Redirection(word) => {
            end += line[end..].find(word).unwrap_or_default() + word.len();
            unquoted(word)
        }
        Lexeme::Pipe => "|".into(),
        Lexeme::Separator => ";".into(),
    }));
    let rest = line[end..].trim_start_matches([' ', '\t', '|', '&', ';']).split_ascii_whitespace();
    let rest = rest.take_while(|word| !word.starts_with('#'));
    words.extend(rest.map(|word| unquoted(word.trim_matches(['(', ')', ';']))));
    words
}

fn unquoted(word: &str) -> Cow<'_, str> {
    let values = word.contains(['\'', '"', '\\']).then(|| shlex::split(word)).flatten();
    values.map_or(word.into(), |values| values.join(" ").into())
}

fn word_length(code: &str) -> Option<usize> {
    // Most words have no special character, and need no scanner.
    let length = ordinary_length(code);
    if code.as_bytes().get(length).is_none_or(|byte| ends_word(*byte)) {
        return Some(length);
    }
    let mut scanner = Scanner::new(code);
    while let Some(Piece { at, within, .. }) = scanner.next() {
        match (within, &code.as_bytes()[at..]) {
            (Within::Line, [first, ..]) if ends_word(*first) => return Some(at),
            (Within::Line, [b'(' | b')', ..] | [b'$', b'\'', ..]) => return None,
            (Within::Quotes('"'), [b'$', b'\'', ..]) if scanner.outer().is_empty() => return None,
            _ => {}
        }
    }
    (scanner.within() == Within::Line).then_some(code.len())
}

/// Whether the word seems to hold a command substitution.
pub fn runs_a_command(word: &str) -> bool {
    // The first test is far quicker, and most words fail it.
    word.bytes().any(|byte| matches!(byte, b'$' | b'`'))
        && (word.contains("$(") || word.contains('`'))
}

/// The word without its quotes, unless the shell might do more to it than remove them.
pub fn literal(word: &str) -> Option<&str> {
    let unquote = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    let word = unquote('"').or_else(|| unquote('\'')).unwrap_or(word);
    let is_special = |byte| {
        matches!(byte, b'$' | b'`' | b'*' | b'?' | b'[' | b'{' | b'~' | b'\\' | b'"' | b'\'')
    };
    (!word.bytes().any(is_special)).then_some(word)
}

/// Whether the text starts with `NAME=`.
pub fn is_assignment(text: &str) -> bool {
    text.bytes().find(|byte| !is_name_char(char::from(*byte))) == Some(b'=')
}
