//! A command with `{name}` for its variables. A value becomes text wherever its name stands.

use crate::problem::Problem;
use crate::text::shell_word;

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Shell,
    /// For a table of arguments, which no shell reads as code.
    None,
}

/// What a shell would be in the middle of.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// Also the inside of `$(...)`.
    Command,
    Quotes(char),
    /// Backquotes, `$'...'` or arithmetic, in which no quoting is sure.
    Unsafe(&'static str),
}

enum Part {
    Text(String),
    Variable(usize, Context),
}

pub struct Template {
    parts: Vec<Part>,
    quoting: Quoting,
}

impl Template {
    pub fn parse(command: &str, names: &[&str], quoting: Quoting) -> Result<Self, Problem> {
        let command = command.trim();
        if command.is_empty() || command.starts_with('#') || command.contains(['\n', '\r']) {
            return Err(Problem::new(
                "the command must be one line",
                "join several commands with && or ;",
            ));
        }
        let (mut parts, mut open, mut literal_braces) = (Vec::new(), Vec::new(), 0);
        let mut rest = command;
        while let Some(first) = rest.chars().next() {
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
            } else if let Some(name) = braced.filter(|name| is_identifier(name)) {
                return Err(Problem::new(
                    format!(
                        "the command has {{{name}}}, and the variables are: {}",
                        names.join(", ")
                    ),
                    format!(
                        "define it, as in {name}=1..10, or write {{{{{name}}}}} for the braces themselves"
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
        Ok(Self { parts, quoting })
    }

    pub fn uses(&self, variable: usize) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Variable(used, _) if *used == variable))
    }

    pub fn fill(&self, values: &[&String]) -> Result<String, Problem> {
        let mut line = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => line += text,
                Part::Variable(variable, context) => {
                    line += &self.quote(values[*variable], *context)?
                }
            }
        }
        Ok(line)
    }

    fn quote(&self, value: &str, context: Context) -> Result<String, Problem> {
        let word = shell_word(value);
        let refuse = |place, help| {
            Err(Problem::new(format!("the value {value:?} cannot stand {place}"), help))
        };
        match context {
            _ if word == value => Ok(word),
            _ if self.quoting == Quoting::None && value.contains('\n') => {
                refuse("in a table of arguments", "remove its line break")
            }
            _ if self.quoting == Quoting::None => Ok(value.into()),
            Context::Command => Ok(word),
            Context::Quotes(mark) => Ok(format!("{mark}{word}{mark}")),
            Context::Unsafe(_) => {
                refuse("in backquotes, $'...' or arithmetic", "use $(...) or plain quotes there")
            }
        }
    }
}

/// The length of what `rest` starts with, if that means something to a shell.
fn follow_shell(rest: &str, context: Context, open: &mut Vec<Context>) -> Option<usize> {
    const OPENINGS: [(&str, Context); 7] = [
        ("$((", Context::Unsafe("))")),
        ("$(", Context::Command),
        ("`", Context::Unsafe("`")),
        // Those from here on mean nothing within double quotes.
        ("$'", Context::Unsafe("'")),
        ("(", Context::Command),
        ("'", Context::Quotes('\'')),
        ("\"", Context::Quotes('"')),
    ];
    if rest.starts_with("${") {
        return rest.find('}').map(|end| end + 1);
    }
    if let Some(escaped) = rest.strip_prefix('\\').filter(|_| context != Context::Quotes('\'')) {
        return escaped.chars().next().map(|escaped| 1 + escaped.len_utf8());
    }
    let (closing, openings) = match context {
        Context::Command => (")", &OPENINGS[..]),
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
