//! Follows the quotes of a line to its end, also through substitutions, where `shell::tokens` stops.

use std::iter;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quotes {
    None,
    Single,
    Double,
}

/// Each byte that is neither escaped nor in a comment, with its offset and the quotes around it.
pub fn active_bytes(line: &str) -> impl Iterator<Item = (usize, u8, Quotes)> {
    let mut bytes = line.bytes().enumerate();
    let (mut quotes, mut previous, mut single_has_escapes) = (Quotes::None, b' ', false);
    // For each open substitution, the byte that closes it and the quotes that then apply again.
    let mut outer = Vec::new();
    iter::from_fn(move || {
        let (at, byte) = bytes.next()?;
        let around = quotes;
        match (quotes, byte) {
            (Quotes::Single, b'\'') | (Quotes::Double, b'"') => quotes = Quotes::None,
            (Quotes::Single, b'\\') if single_has_escapes => _ = bytes.next(),
            (Quotes::Single, _) => {}
            (_, b'\\') => _ = bytes.next(),
            (Quotes::None, b'#') if matches!(previous, b' ' | b'\t' | b';') => return None,
            (Quotes::None, b'"') => quotes = Quotes::Double,
            (Quotes::None, b'\'') => {
                (quotes, single_has_escapes) = (Quotes::Single, previous == b'$')
            }
            (Quotes::None, b')' | b'`') if outer.last().is_some_and(|(end, _)| *end == byte) => {
                (_, quotes) = outer.pop()?;
            }
            (Quotes::Double, b'(') if previous != b'$' => {}
            (_, b'(' | b'`') => {
                outer.push((if byte == b'(' { b')' } else { byte }, quotes));
                quotes = Quotes::None;
            }
            _ => {}
        }
        previous = byte;
        Some((at, byte, around))
    })
}

/// Whether a variable's name may hold it.
pub fn is_of_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The runs of letters, digits and underscores, in quotes or out.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_of_name(c)).filter(|word| !word.is_empty())
}
