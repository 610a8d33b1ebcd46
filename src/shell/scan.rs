//! Follows the quotes, escapes, substitutions and comments of shell code from left to right.
//!
//! Any text can be scanned, also one that bash would refuse. `${...}`, the patterns of `case` and
//! the bodies of here-documents are read as ordinary code.

use std::mem;

/// The innermost construct that is open at some point of the code.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Within {
    /// Nothing is open.
    #[default]
    Line,
    /// `$(...)`, or a subshell.
    Parentheses,
    Backquotes,
    /// `$((...))` or `((...))`.
    Arithmetic,
    /// Single or double quotes, by their mark.
    Quotes(char),
    /// `$'...'`, in which a backslash escapes.
    DollarQuotes,
    Comment,
}

impl Within {
    pub fn is_quotes(self) -> bool {
        matches!(self, Self::Quotes(_) | Self::DollarQuotes)
    }

    /// Whether any value can be quoted here so that the shell takes it for text.
    pub fn allows_quoting(self) -> bool {
        !matches!(self, Self::Backquotes | Self::DollarQuotes | Self::Arithmetic)
    }

    /// Whether `$` and the operators are mere text here.
    pub fn is_inert(self) -> bool {
        matches!(self, Self::Quotes('\'') | Self::DollarQuotes | Self::Comment)
    }
}

/// A run of ordinary characters, a backslash with the character that it escapes, `$(`, `$'`, or
/// one special character.
#[derive(Debug, Clone, Copy)]
pub struct Piece<'a> {
    /// Its offset in the code.
    pub at: usize,
    pub text: &'a str,
    /// What was open before it.
    pub within: Within,
}

/// Yields the pieces of some code. It allocates only for a construct inside another.
#[derive(Default)]
pub struct Scanner<'a> {
    code: &'a str,
    at: usize,
    within: Within,
    /// The open constructs around the innermost, from the outside in.
    outer: Vec<Within>,
    /// A `#` starts a comment only between words.
    is_in_word: bool,
    /// Backquotes end at the next one that is not escaped, even if that stands in quotes.
    is_in_backquotes: bool,
    knows_only_quotes: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(code: &'a str) -> Self {
        Self { code, ..Self::default() }
    }

    /// For a text that has the shell's quotes and escapes, but no substitutions or comments.
    pub fn of_quotes_only(code: &'a str) -> Self {
        Self { code, knows_only_quotes: true, ..Self::default() }
    }

    /// The code that has not been read.
    pub fn rest(&self) -> &'a str {
        &self.code[self.at..]
    }

    /// What is open after the last piece.
    pub fn within(&self) -> Within {
        self.within
    }

    /// The constructs around [`Self::within`], from the outside in.
    pub fn outer(&self) -> &[Within] {
        &self.outer
    }

    /// Takes the next `length` bytes for part of a word, whatever they are.
    pub fn take_as_text(&mut self, length: usize) -> &'a str {
        let text = &self.rest()[..length];
        (self.at, self.is_in_word) = (self.at + length, true);
        text
    }

    /// Opens or closes what the special character at the start of `rest` does, and returns the
    /// length of its piece.
    fn follow(&mut self, rest: &str) -> usize {
        use Within::{Arithmetic, Backquotes, Comment, DollarQuotes, Parentheses, Quotes};
        let (within, bytes) = (self.within, rest.as_bytes());
        let escape_length = || 1 + rest[1..].chars().next().map_or(0, char::len_utf8);
        match (within, bytes) {
            (_, [b'\\', next, ..]) if *next != b'\'' && self.is_in_backquotes => {
                return escape_length();
            }
            (_, [b'`', ..]) if self.is_in_backquotes => while self.close() != Backquotes {},
            (Comment, [b'\n', ..]) | (DollarQuotes, [b'\'', ..]) => _ = self.close(),
            (Quotes(mark), [first, ..]) if mark == char::from(*first) => _ = self.close(),
            (Comment | Quotes('\''), _) => {}
            (_, [b'\\', ..]) => return escape_length(),
            (_, [mark @ (b'\'' | b'"'), ..]) if !within.is_quotes() => {
                self.open(Quotes(char::from(*mark)));
            }
            _ if within == DollarQuotes || self.knows_only_quotes => {}
            (_, [b'`', ..]) => self.open(Backquotes),
            // The second parenthesis of arithmetic then opens as any other does.
            (_, [b'$', b'(', after @ ..]) => {
                self.open(if after.starts_with(b"(") { Arithmetic } else { Parentheses });
                return 2;
            }
            (Quotes(_), _) => {}
            (_, [b'$', b'\'', ..]) => {
                self.open(DollarQuotes);
                return 2;
            }
            (_, [b'(', b'(', ..]) => self.open(Arithmetic),
            (_, [b'(', ..]) => self.open(Parentheses),
            (Parentheses | Arithmetic, [b')', ..]) => _ = self.close(),
            (_, [b'#', ..]) if !self.is_in_word => self.open(Comment),
            _ => {}
        }
        1
    }

    fn open(&mut self, construct: Within) {
        self.is_in_backquotes |= construct == Within::Backquotes;
        let around = mem::replace(&mut self.within, construct);
        self.outer.extend((around != Within::Line).then_some(around));
    }

    /// Returns the construct that has ended.
    fn close(&mut self) -> Within {
        self.is_in_backquotes &= self.within != Within::Backquotes;
        mem::replace(&mut self.within, self.outer.pop().unwrap_or_default())
    }
}

impl<'a> Iterator for Scanner<'a> {
    type Item = Piece<'a>;

    #[inline]
    fn next(&mut self) -> Option<Piece<'a>> {
        let (at, rest, within) = (self.at, self.rest(), self.within);
        let first = *rest.as_bytes().first()?;
        let length = match ordinary_length(rest) {
            0 if ends_word(first) => 1,
            0 => self.follow(rest),
            length => length,
        };
        (self.at, self.is_in_word) = (at + length, first != b'\n' && !ends_word(first));
        Some(Piece { at, text: &rest[..length], within })
    }
}

/// Whether the byte is a space or starts an operator, where nothing quotes it.
pub(super) fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b';' | b'&' | b'|' | b'<' | b'>')
}

/// The length of the text before its first special character.
#[inline]
pub(super) fn ordinary_length(code: &str) -> usize {
    static IS_SPECIAL: [bool; 256] = {
        let (mut table, mut special) = ([false; 256], b" \t\n\r\x0c;&|<>\\'\"`$(){}#".as_slice());
        while let [byte, others @ ..] = special {
            (table[*byte as usize], special) = (true, others);
        }
        table
    };
    code.bytes().position(|byte| IS_SPECIAL[usize::from(byte)]).unwrap_or(code.len())
}
