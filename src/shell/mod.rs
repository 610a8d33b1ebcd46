//! Reads and writes bash without running it. No other module knows the shell's rules for quotes.
//!
//! [`Scanner`] follows quotes, escapes, substitutions and comments, and [`lex`] uses it to split a
//! line into words and operators. Both leave the text as it is written, and stay quick over
//! millions of lines. [`SimpleCommand`] sorts those into a command's parts, and `expand` gives their
//! values where a line is to run without bash. Where only the values of a few words matter, `shlex`
//! splits them. `quote` goes the other way, from a value to a word.

mod expand;
mod lex;
mod programs;
mod quote;
mod scan;
mod script;
mod simple;
#[cfg(test)]
mod tests;

pub use shlex::split;

pub use self::expand::{expand_assignment, expand_word};
pub use self::lex::{Lexeme, is_assignment, lex, literal, rough_words, runs_a_command};
pub use self::programs::{find_on_path, find_program, is_builtin, is_executable};
pub use self::quote::{
    failing_line, join, quote, quote_bytes, quote_for_display, quote_on_one_line,
};
pub use self::scan::{Piece, Scanner, Within};
pub use self::script::{
    code_lines, commands, ends_in_code, is_name, is_name_char, names, rough_commands,
};
pub use self::simple::{Redirection, SimpleCommand, Source};
