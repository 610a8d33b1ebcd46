//! Text that users write: its files, its parts, and how it stays text in a shell.

mod file;

pub use self::file::{LARGE_FILE, SMALL_FILE, check_size, read, read_start, read_stream};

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
