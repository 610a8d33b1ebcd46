//! Takes a line apart if it is one simple command: assignments, words and redirections.

use std::fmt;
use std::os::fd::RawFd;

use super::lex::{Lexeme, is_assignment, lex};
use super::script::is_name;

/// Each part is as it is written, with its quotes and variables.
#[derive(Debug, Default, PartialEq)]
pub struct SimpleCommand<'a> {
    pub assignments: Vec<&'a str>,
    pub words: Vec<&'a str>,
    pub redirections: Vec<Redirection<'a>>,
}

/// A redirection of stdin, stdout or stderr.
#[derive(Debug, PartialEq)]
pub struct Redirection<'a> {
    /// The descriptors that it replaces. Only `&>` and `&>>` have two.
    pub descriptors: &'static [RawFd],
    pub source: Source<'a>,
    operator: &'a str,
}

/// What a redirection puts in a descriptor's place. Files are named by a word.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source<'a> {
    Read(&'a str),
    Write(&'a str),
    Append(&'a str),
    Copy(RawFd),
}

impl<'a> SimpleCommand<'a> {
    /// Gives `None` if the line holds anything else, apart from a comment.
    pub fn parse(line: &'a str) -> Option<Self> {
        if line.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
            return None;
        }
        let (mut command, mut lexemes, mut rest) = (Self::default(), lex(line), line);
        // Gives the next lexeme, and whether it is a number that an operator follows at once.
        let mut next = || {
            let lexeme = lexemes.next()?;
            let (Lexeme::Word(text) | Lexeme::Redirection(text)) = lexeme else {
                return Some((lexeme, false));
            };
            rest = &rest.trim_ascii_start()[text.len()..];
            let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
            Some((lexeme, is_number && rest.starts_with(['<', '>'])))
        };
        let mut number = None;
        while let Some(lexeme) = next() {
            match lexeme {
                (Lexeme::Word(word), true) => number = Some(word),
                (Lexeme::Word(word), _) if command.words.is_empty() && assigns(word) => {
                    command.assignments.push(word);
                }
                (Lexeme::Word(word), _) => command.words.push(word),
                (Lexeme::Redirection(operator), _) => {
                    let (Lexeme::Word(word), false) = next()? else { return None };
                    command.redirections.push(Redirection::new(number.take(), operator, word)?);
                }
                (Lexeme::Pipe | Lexeme::Separator, _) => return None,
            }
        }
        matches!(rest.trim_ascii_start().as_bytes(), [] | [b'#', ..]).then_some(command)
    }

    /// The command without its redirections.
    pub fn bare(&self) -> String {
        [&self.assignments[..], &self.words].concat().join(" ")
    }
}

fn assigns(word: &str) -> bool {
    is_assignment(word) && word.split('=').next().is_some_and(is_name)
}

impl<'a> Redirection<'a> {
    fn new(number: Option<&str>, operator: &'a str, word: &'a str) -> Option<Self> {
        let standard = |number| match number {
            "0" => Some(&[0]),
            "1" => Some(&[1]),
            "2" => Some(&[2]),
            _ => None,
        };
        let descriptors: &[RawFd] = match operator {
            "&>" | "&>>" => &[1, 2],
            "<" => standard(number.unwrap_or("0"))?,
            _ => standard(number.unwrap_or("1"))?,
        };
        let source = match operator {
            "<" => Source::Read(word),
            ">>" | "&>>" => Source::Append(word),
            ">&" => Source::Copy(standard(word)?[0]),
            _ => Source::Write(word),
        };
        Some(Self { descriptors, source, operator })
    }
}

/// Spells the redirection as bash does in its messages.
impl fmt::Display for Redirection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { descriptors, source, operator } = self;
        match (*descriptors, source) {
            ([number], Source::Copy(other)) => return write!(f, "{number}>&{other}"),
            ([0], Source::Read(_)) | ([1], Source::Write(_) | Source::Append(_)) => {}
            ([number], _) => write!(f, "{number}")?,
            _ => {}
        }
        source.file().map_or(Ok(()), |file| write!(f, "{operator} {file}"))
    }
}

impl<'a> Source<'a> {
    pub fn file(self) -> Option<&'a str> {
        match self {
            Self::Read(word) | Self::Write(word) | Self::Append(word) => Some(word),
            Self::Copy(_) => None,
        }
    }
}
