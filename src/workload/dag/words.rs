//! Splits a task's line into words, as pegasus-mpi-cluster does.
//!
//! Quotes and backslashes work as in a shell, and nothing else does. Unlike in `shlex`, a `#` is an
//! ordinary character, since a comment other than a request must start its line.

use std::borrow::Cow;

use crate::problem::Problem;
use crate::shell::{Piece, Scanner, Within};

/// The next word of `rest`, which is left at what follows it.
pub fn next<'a>(rest: &mut &'a str) -> Result<Option<Cow<'a, str>>, Problem> {
    let text = rest.trim_ascii_start();
    let is_special = |byte: u8| byte.is_ascii_whitespace() || b"'\"\\".contains(&byte);
    let (plain, after) = text.split_at(text.bytes().position(is_special).unwrap_or(text.len()));
    if !after.starts_with(['\'', '"', '\\']) {
        *rest = after;
        return Ok((!plain.is_empty()).then_some(plain.into()));
    }

    let (mut word, mut scanner) = (Cow::Borrowed(plain), Scanner::of_quotes_only(after));
    while let Some(Piece { text, within, .. }) = scanner.next() {
        word += match (within, text.strip_prefix('\\')) {
            _ if within != scanner.within() => "",
            (Within::Line, None) if text.as_bytes()[0].is_ascii_whitespace() => break,
            (Within::Quotes('\''), _) => text,
            (_, Some("")) => {
                let help = "a task must be on one line";
                return Err(Problem::new("the line ends in a backslash", help));
            }
            (Within::Line, Some(escaped)) | (_, Some(escaped @ ("\"" | "\\" | "$" | "`"))) => {
                escaped
            }
            _ => text,
        };
    }
    if let Within::Quotes(quote) = scanner.within() {
        let help =
            format!("close it on the same line, or write \\{quote} for the character itself");
        return Err(Problem::new(format!("the quote {quote} is never closed"), help));
    }
    *rest = scanner.rest();
    Ok(Some(word))
}
