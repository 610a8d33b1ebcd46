//! Works out what bash makes of a word with quotes, escapes, `$NAME`, `${NAME}` and a leading `~/`.
//!
//! Each function gives `None` for a word that needs more, such as a pattern or a substitution. It
//! asks `value_of` for variables, which answers with no bytes for one that is unset, and with `None`
//! for one that only bash knows.

use super::scan::{Piece, Scanner, Within};
use super::script::{is_name, is_name_char};

const DOUBLE_QUOTES: Within = Within::Quotes('"');
const SINGLE_QUOTES: Within = Within::Quotes('\'');

/// The arguments that a word becomes. A variable outside quotes may make them none, or several.
pub fn expand_word<'v>(
    word: &str,
    value_of: impl Fn(&str) -> Option<&'v [u8]>,
) -> Option<Vec<Vec<u8>>> {
    let mut fields = Fields::default();
    let mut rest = word;
    if word == "~" || word.starts_with("~/") {
        fields.add(value_of("HOME").filter(|home| !home.is_empty())?);
        rest = &word[1..];
    }
    fields.read(rest, value_of, Fields::add_split)?;
    fields.complete.extend(fields.open);
    Some(fields.complete)
}

/// The `NAME=value` that an assignment makes. Its variables are never split.
pub fn expand_assignment<'v>(
    word: &str,
    value_of: impl Fn(&str) -> Option<&'v [u8]>,
) -> Option<Vec<u8>> {
    let mut fields = Fields::default();
    fields.read(word, value_of, |fields, value| {
        fields.add(value);
        Some(())
    })?;
    fields.open
}

#[derive(Default)]
struct Fields {
    complete: Vec<Vec<u8>>,
    open: Option<Vec<u8>>,
}

impl Fields {
    /// `add_unquoted` takes the value of each variable that stands outside quotes.
    fn read<'v>(
        &mut self,
        word: &str,
        value_of: impl Fn(&str) -> Option<&'v [u8]>,
        add_unquoted: fn(&mut Self, &[u8]) -> Option<()>,
    ) -> Option<()> {
        let mut scanner = Scanner::new(word);
        while let Some(Piece { text, within, .. }) = scanner.next() {
            match (within, text.as_bytes()) {
                // Even an empty pair of quotes makes an argument.
                (Within::Line, b"'" | b"\"") | (SINGLE_QUOTES, b"'") | (DOUBLE_QUOTES, b"\"") => {
                    self.add(b"");
                }
                (SINGLE_QUOTES, bytes) => self.add(bytes),
                (Within::Line, b"$") => add_unquoted(self, value_of(take_name(&mut scanner)?)?)?,
                (DOUBLE_QUOTES, b"$") => self.add(value_of(take_name(&mut scanner)?)?),
                (_, b"\\" | [b'$' | b'`', ..]) => return None,
                (Within::Line, [b'\\', escaped @ ..]) => self.add(escaped),
                (DOUBLE_QUOTES, [b'\\', escaped @ (b'$' | b'`' | b'"' | b'\\')]) => {
                    self.add(&[*escaped]);
                }
                (DOUBLE_QUOTES, bytes) => self.add(bytes),
                (Within::Line, bytes) if !text.contains(['*', '?', '[', '{', '~']) => {
                    self.add(bytes);
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn add(&mut self, bytes: &[u8]) {
        self.open.get_or_insert_default().extend(bytes);
    }

    fn add_split(&mut self, value: &[u8]) -> Option<()> {
        for byte in value {
            match byte {
                // The value would be a pattern. In some versions of bash, a backslash makes it one.
                b'*' | b'?' | b'[' | b'\\' => return None,
                b' ' | b'\t' | b'\n' => self.complete.extend(self.open.take()),
                _ => self.add(&[*byte]),
            }
        }
        Some(())
    }
}

/// Reads the `NAME` or `{NAME}` after a dollar.
fn take_name<'a>(scanner: &mut Scanner<'a>) -> Option<&'a str> {
    let rest = scanner.rest();
    let (name, braces) = match rest.strip_prefix('{') {
        Some(inside) => (inside.split_once('}')?.0, 2),
        None => (rest.split(|c| !is_name_char(c)).next()?, 0),
    };
    scanner.take_as_text(name.len() + braces);
    is_name(name).then_some(name)
}
