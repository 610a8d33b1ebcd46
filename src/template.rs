//! A command with placeholders such as `{name}`, for `farm sweep` and for a model's modules.
//!
//! Each placeholder remembers what the shell has open around it, so that its value can be quoted to
//! suit.

use crate::problem::Problem;
use crate::shell::{Scanner, Within};

enum Part {
    Text(String),
    /// A variable's number, and the construct that decides how to quote its value.
    Variable(usize, Within),
}

pub struct Template {
    parts: Vec<Part>,
    /// Whether the command is more than one pipeline.
    pub is_compound: bool,
}

impl Template {
    /// A variable's number is its place among `names`.
    pub fn parse(command: &str, names: &[&str]) -> Result<Self, Problem> {
        Self::parse_with(command, |name| variable_named(name, names))
    }

    /// `variable` is given the text in each pair of braces, and numbers those that are variables.
    pub fn parse_with(
        command: &str,
        mut variable: impl FnMut(&str) -> Result<Option<usize>, Problem>,
    ) -> Result<Self, Problem> {
        let (mut parts, mut literal_braces, mut is_compound) = (Vec::new(), 0, false);
        let mut scanner = Scanner::new(command.trim());
        loop {
            let (rest, within) = (scanner.rest(), scanner.within());
            is_compound |=
                matches!((within, scanner.outer()), (Within::Line | Within::Comment, []))
                    && [";", "\n", "&&", "||"].iter().any(|joint| rest.starts_with(joint));
            let text = if let Some(name) = braced(rest, "{")
                && let Some(variable) = variable(name)?
            {
                let hindrance = scanner.outer().iter().copied().find(|it| !it.allows_quoting());
                parts.push(Part::Variable(variable, hindrance.unwrap_or(within)));
                scanner.take_as_text(name.len() + "{}".len());
                continue;
            } else if rest.starts_with("{{") || (rest.starts_with("}}") && literal_braces > 0) {
                literal_braces += if rest.starts_with('{') { 1 } else { -1 };
                &scanner.take_as_text(2)[1..]
            } else if let Some(name) = braced(rest, "${").filter(|_| within != Within::Comment) {
                scanner.take_as_text(name.len() + "${}".len())
            } else if let Some(piece) = scanner.next() {
                piece.text
            } else {
                break;
            };
            match parts.last_mut() {
                Some(Part::Text(earlier)) => earlier.push_str(text),
                _ => parts.push(Part::Text(text.into())),
            }
        }
        Ok(Self { parts, is_compound })
    }

    /// `word` gives what to write for a variable in its place.
    pub fn fill<E>(&self, word: impl Fn(usize, Within) -> Result<String, E>) -> Result<String, E> {
        let mut line = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => line += text,
                Part::Variable(variable, within) => line += &word(*variable, *within)?,
            }
        }
        Ok(line)
    }
}

/// The place of `name` among `names`. What can only be a mistake for one of them is an error.
pub fn variable_named(name: &str, names: &[&str]) -> Result<Option<usize>, Problem> {
    if name.is_empty() {
        return Ok(None);
    }
    let place = names.iter().position(|it| *it == name);
    if place.is_none()
        && (is_identifier(name) || names.iter().any(|it| it.eq_ignore_ascii_case(name)))
    {
        return Err(Problem::new(
            format!("the placeholder {{{name}}} is none of: {}", names.join(", ")),
            format!("correct or define it, or write {{{{{name}}}}} for the braces themselves"),
        ));
    }
    Ok(place)
}

/// What stands between `opening`, if the text starts with that, and the next `}`.
fn braced<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    Some(text.strip_prefix(opening)?.split_once('}')?.0)
}

/// Whether the name is spelt as a variable's is, in any alphabet.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
