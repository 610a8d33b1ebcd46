//! A command with `{name}` for its variables, and how a shell would read what stands there.

use crate::problem::Problem;

/// What a shell would be in the middle of.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    /// Also the inside of `$(...)`.
    Command,
    Quotes(char),
    Comment,
    /// Backquotes, `$'...'` or arithmetic, in which no quoting is sure.
    Unsafe(&'static str),
}

enum Part {
    Text(String),
    Variable(usize, Context),
}

pub struct Template {
    parts: Vec<Part>,
    /// Whether it is more than one pipeline.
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
        let (mut parts, mut open, mut literal_braces) = (Vec::new(), Vec::new(), 0);
        let (mut rest, mut starts_word, mut is_compound) = (command.trim(), true, false);
        while let Some(first) = rest.chars().next() {
            is_compound |= matches!(open[..], [] | [Context::Comment])
                && [";", "\n", "&&", "||"].iter().any(|joint| rest.starts_with(joint));
            if first == '#' && starts_word && matches!(open.last(), None | Some(Context::Command)) {
                open.push(Context::Comment);
            }
            starts_word = first.is_ascii_whitespace();
            let context = open.last().copied().unwrap_or(Context::Command);
            let braced = rest.strip_prefix('{').and_then(|inner| Some(inner.split_once('}')?.0));
            let (part, length) = if let Some(name) = braced
                && let Some(variable) = variable(name)?
            {
                let context = open
                    .iter()
                    .copied()
                    .find(|it| matches!(it, Context::Unsafe(_)))
                    .unwrap_or(context);
                (Part::Variable(variable, context), name.len() + 2)
            } else if rest.starts_with("{{") {
                literal_braces += 1;
                (Part::Text("{".into()), 2)
            } else if rest.starts_with("}}") && literal_braces > 0 {
                literal_braces -= 1;
                (Part::Text("}".into()), 2)
            } else {
                let length = follow_shell(rest, context, &mut open).unwrap_or(first.len_utf8());
                (Part::Text(rest[..length].into()), length)
            };
            match (parts.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
                (_, part) => parts.push(part),
            }
            rest = &rest[length..];
        }
        Ok(Self { parts, is_compound })
    }

    /// `word` gives what to write for a variable in its place.
    pub fn fill<E>(&self, word: impl Fn(usize, Context) -> Result<String, E>) -> Result<String, E> {
        let mut line = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => line += text,
                Part::Variable(variable, context) => line += &word(*variable, *context)?,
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

/// The length of what `rest` starts with, if that means something to a shell.
fn follow_shell(rest: &str, context: Context, open: &mut Vec<Context>) -> Option<usize> {
    const OPENINGS: [(&str, Context); 8] = [
        ("$((", Context::Unsafe("))")),
        ("$(", Context::Command),
        ("`", Context::Unsafe("`")),
        // Those from here on mean nothing within double quotes.
        ("$'", Context::Unsafe("'")),
        ("((", Context::Unsafe("))")),
        ("(", Context::Command),
        ("'", Context::Quotes('\'')),
        ("\"", Context::Quotes('"')),
    ];
    if context == Context::Comment {
        open.pop_if(|_| rest.starts_with('\n'));
        return None;
    }
    if rest.starts_with("${") {
        return rest.find('}').map(|end| end + 1);
    }
    if let Some(escaped) = rest.strip_prefix('\\').filter(|_| context != Context::Quotes('\'')) {
        return escaped.chars().next().map(|escaped| 1 + escaped.len_utf8());
    }
    let (closing, openings) = match context {
        Context::Command | Context::Comment => (")", &OPENINGS[..]),
        Context::Quotes('"') => ("\"", &OPENINGS[..3]),
        Context::Quotes(_) => ("'", &[][..]),
        Context::Unsafe(closing) => (closing, &[][..]),
    };
    if rest.starts_with(closing) {
        open.pop();
        return Some(closing.len());
    }
    let (opening, inner) = openings.iter().find(|(opening, _)| rest.starts_with(opening))?;
    open.push(*inner);
    Some(opening.len())
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
