//! A worker's captured output, `workers/<worker>.out`, in chunks tagged with their case.
//!
//! A chunk is a line such as `== case 12 stderr 345`, that many bytes, and a newline.
//! The tags are text so that `grep` and `less` work on the file.

use crate::case::CaseId;

/// No chunk's first line is longer.
pub const MAX_LINE: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }
}

pub fn chunk(case: CaseId, stream: Stream, bytes: &[u8]) -> Vec<u8> {
    let line = format!("== case {case} {} {}\n", stream.name(), bytes.len());
    [line.as_bytes(), bytes, b"\n"].concat()
}

/// The first line of a chunk, without the length.
pub fn tag(case: CaseId, stream: Stream) -> String {
    format!("== case {case} {}", stream.name())
}

/// Splits the first line of a chunk into its [`tag`] and the length.
pub fn split_line(line: &[u8]) -> Option<(&str, u32)> {
    let (tag, length) = str::from_utf8(line).ok()?.strip_suffix('\n')?.rsplit_once(' ')?;
    Some((tag, length.parse().ok()?))
}
