//! Splits a line into words and operators, as far as that is certain without running it.

use std::iter;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token<'a> {
    /// As written, with its quotes.
    Word(&'a str),
    /// `<`
    Input,
    /// `>` and its relatives.
    Output,
    /// `|`
    Pipe,
    /// `;`, `&`, `&&` or `||`
    Then,
}

/// Longer operators come before their prefixes.
const OPERATORS: [(&str, Token); 13] = [
    ("&&", Token::Then),
    ("||", Token::Then),
    ("|&", Token::Pipe),
    ("&>>", Token::Output),
    ("&>", Token::Output),
    (">>", Token::Output),
    (">&", Token::Output),
    (">|", Token::Output),
    (">", Token::Output),
    ("<", Token::Input),
    ("|", Token::Pipe),
    (";", Token::Then),
    ("&", Token::Then),
];

/// Stops at a comment, a subshell, a here-document or an unfinished quote. A command substitution
/// is part of its word.
pub fn tokens(line: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = line;
    iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        if rest.is_empty() || rest.starts_with('#') || rest.starts_with("<<") {
            return None;
        }
        let (written, token) = match word_length(rest)? {
            0 => OPERATORS.into_iter().find(|(operator, _)| rest.starts_with(operator))?,
            length => (&rest[..length], Token::Word(&rest[..length])),
        };
        rest = &rest[written.len()..];
        Some(token)
    })
}

fn word_length(text: &str) -> Option<usize> {
    let mut quote = None;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(open), _) if byte == open => quote = None,
            (Some(b'\''), _) => {}
            (_, b'\\') => _ = bytes.next(),
            (_, b'`') => _ = bytes.find(|(_, byte)| *byte == b'`')?,
            (_, b'$') if text[at..].starts_with("$(") => skip_parentheses(&mut bytes)?,
            (_, b'$') if text[at..].starts_with("$'") => return None,
            (None, b'(' | b')') => return None,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b' ' | b'\t' | b';' | b'&' | b'|' | b'<' | b'>') => return Some(at),
            _ => {}
        }
    }
    quote.is_none().then_some(text.len())
}

/// Takes the bytes from a `(` to its `)`.
fn skip_parentheses(bytes: &mut impl Iterator<Item = (usize, u8)>) -> Option<()> {
    let (mut depth, mut quote) = (0, None);
    loop {
        match (quote, bytes.next()?.1) {
            (Some(open), byte) if byte == open => quote = None,
            (Some(b'\''), _) => {}
            (_, b'\\') => _ = bytes.next(),
            (None, open @ (b'\'' | b'"')) => quote = Some(open),
            (None, b'(') => depth += 1,
            (None, b')') if depth == 1 => return Some(()),
            (None, b')') => depth -= 1,
            _ => {}
        }
    }
}

pub fn runs_a_command(word: &str) -> bool {
    // The first test is far quicker, and most words fail it.
    word.bytes().any(|byte| matches!(byte, b'$' | b'`'))
        && (word.contains("$(") || word.contains('`'))
}

/// The word without its quotes, unless the shell would do more to it than remove them.
pub fn literal(word: &str) -> Option<&str> {
    let unquote = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    let word = unquote('"').or_else(|| unquote('\'')).unwrap_or(word);
    let is_special = |byte| {
        matches!(byte, b'$' | b'`' | b'*' | b'?' | b'[' | b'{' | b'~' | b'\\' | b'"' | b'\'')
    };
    (!word.bytes().any(is_special)).then_some(word)
}

pub fn is_assignment(word: &str) -> bool {
    let is_name =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}
