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
    pub fn parse(command: &str, names: &[&str]) -> Result<Self, Problem> {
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
            let (part, length) = if let Some(variable) =
                braced.and_then(|name| names.iter().position(|it| *it == name && !name.is_empty()))
            {
                let context = open
                    .iter()
                    .copied()
                    .find(|it| matches!(it, Context::Unsafe(_)))
                    .unwrap_or(context);
                (Part::Variable(variable, context), names[variable].len() + 2)
            } else if rest.starts_with("{{") {
                literal_braces += 1;
                (Part::Text("{".into()), 2)
            } else if rest.starts_with("}}") && literal_braces > 0 {
                literal_braces -= 1;
                (Part::Text("}".into()), 2)
            } else if let Some(name) = braced.filter(|name| {
                is_identifier(name)
                    || names.iter().any(|it| !it.is_empty() && it.eq_ignore_ascii_case(name))
            }) {
                return Err(Problem::new(
                    format!("the placeholder {{{name}}} is none of: {}", names.join(", ")),
                    format!(
                        "correct or define it, or write {{{{{name}}}}} for the braces themselves"
                    ),
                ));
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

    pub fn uses(&self, variable: usize) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Variable(used, _) if *used == variable))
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

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
