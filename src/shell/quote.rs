//! Writes a value as one word of bash.
//!
//! Scripts get the spelling of `shlex`. Two places where people read the result need another: a
//! printed command, and a line of a table.

use std::borrow::Cow;

pub use shlex::bytes::try_quote as quote_bytes;
pub use shlex::{try_join as join, try_quote as quote};

/// Like [`quote`], but leaves an option such as `--time=5` bare.
pub fn quote_for_display(text: &str) -> String {
    if is_bare(text, "=,") {
        return text.into();
    }
    quote(text).map_or_else(|_| format!("{text:?}"), Cow::into_owned)
}

/// Quotes with no line break in the result, which `shlex` cannot do. Plain text stays bare.
///
/// The spelling must stay as it is, since a sweep's line that is spelt anew is a changed case.
pub fn quote_on_one_line(text: &str) -> String {
    if is_bare(text, "") {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''").replace('\n', r"'$'\n''").replace('\r', r"'$'\r''"))
}

fn is_bare(text: &str, also_plain: &str) -> bool {
    let is_plain =
        |c: char| c.is_ascii_alphanumeric() || "-_+:./%@".contains(c) || also_plain.contains(c);
    !text.is_empty() && text.chars().all(is_plain)
}

/// A line for bash that only fails, so that `cause` reaches the user as a case's stderr.
pub fn failing_line(cause: &str, code: u8) -> String {
    format!("echo {} >&2; exit {code}", quote_on_one_line(cause))
}
