//! Splits a task's line into words as a shell would, with no expansion.
//!
//! Unlike in `shlex`, a `#` is an ordinary character: a comment must start its line.

use std::borrow::Cow;

use crate::problem::Problem;

/// The next word of `rest`, which is left at what follows it.
pub fn next<'a>(rest: &mut &'a str) -> Result<Option<Cow<'a, str>>, Problem> {
    let text = rest.trim_ascii_start();
    let is_special = |byte: u8| byte.is_ascii_whitespace() || b"'\"\\".contains(&byte);
    let (plain, after) = text.split_at(text.bytes().position(is_special).unwrap_or(text.len()));
    if !after.starts_with(['\'', '"', '\\']) {
        *rest = after;
        return Ok((!plain.is_empty()).then_some(plain.into()));
    }

    let (mut word, mut quote, mut chars) = (String::from(plain), None, after.chars());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None | Some('"'), '\\') => {
                let escaped = chars.next().ok_or_else(|| {
                    Problem::new("the line ends in a backslash", "a task must be on one line")
                })?;
                word.extend((quote.is_some() && !"\"\\$`".contains(escaped)).then_some('\\'));
                word.push(escaped);
            }
            (None, _) if c.is_ascii_whitespace() => break,
            _ => word.push(c),
        }
    }
    if let Some(quote) = quote {
        let help =
            format!("close it on the same line, or write \\{quote} for the character itself");
        return Err(Problem::new(format!("the quote {quote} is never closed"), help));
    }
    *rest = chars.as_str();
    Ok(Some(word.into()))
}
