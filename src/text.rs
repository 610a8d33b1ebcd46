//! Reads the text files that users write.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::problem::Problem;

/// The limit for settings and scripts, which people type by hand.
pub const SMALL_FILE: u64 = 1 << 20;

/// The file's text without a byte-order mark, and with `\n` ending its lines.
pub fn read(path: &Path, max_bytes: u64) -> Result<String> {
    let name = path.file_name().unwrap_or_default().display();
    let cannot_read = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(cannot_read)?;
    let size = file.metadata().with_context(cannot_read)?.len();
    if size > max_bytes {
        bail!(Problem::new(
            format!("{name} has {size} bytes, and the limit is {max_bytes}"),
            "check that it is the right file, or split it",
        ));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(max_bytes).read_to_end(&mut bytes).with_context(cannot_read)?;

    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // Clean UTF-8 is not copied, since a table may be most of the memory in use.
    let mut text = match text {
        Cow::Borrowed(clean) if clean.len() == bytes.len() => String::from_utf8(bytes)?,
        decoded => decoded.into_owned(),
    };
    if text.contains('\r') {
        text = text.replace("\r\n", "\n");
        text = text.replace('\r', "\n");
    }
    let is_bad = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    if let Some(at) = text.find(is_bad) {
        let line = text[..at].matches('\n').count() + 1;
        bail!(Problem::new(
            format!("{name}:{line}: this is not UTF-8 text"),
            "save the file as plain text in UTF-8",
        ));
    }
    Ok(text)
}

/// The text as one word of bash, on one line. Plain text stays bare.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_+:./%@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''").replace('\n', r"'$'\n''").replace('\r', r"'$'\r''"))
}

/// A line for bash that only fails, so that `cause` reaches the user as a case's stderr.
pub fn failing_line(cause: &str, code: u8) -> String {
    format!("echo {} >&2; exit {code}", shell_word(cause))
}

/// Where a part lies in a text: half the size of a `&str`, and free of its lifetime.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// `part` must be a slice of `text`, which must be under 4 GiB.
    pub fn of(part: &str, text: &str) -> Self {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Self { start: start as u32, end: (start + part.len()) as u32 }
    }

    pub fn within(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    /// Counting from 1. It reads all the text before it.
    pub fn line_in(self, text: &str) -> usize {
        text[..self.start as usize].matches('\n').count() + 1
    }
}
