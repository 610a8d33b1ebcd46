//! Makes the lines of a table from a command and the values of its variables.

mod rows;
#[cfg(test)]
mod tests;
mod values;

use std::path::Path;

use anyhow::{Result, bail};

pub use self::values::Paths;
use crate::farm::table::MAX_CASES;
use crate::problem::Problem;
use crate::template::{Context, Template};
use crate::text::shell_word;

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Shell,
    /// For a table of arguments, which no shell reads as code.
    None,
}

/// Variables that change together: one from the command line, or the columns of a CSV file.
struct Axis {
    names: Vec<String>,
    /// Row after row.
    values: Vec<String>,
}

impl Axis {
    fn len(&self) -> usize {
        self.values.len() / self.names.len()
    }
}

pub struct Sweep {
    axes: Vec<Axis>,
    template: Template,
    quoting: Quoting,
    pub cases: usize,
}

impl Sweep {
    /// `definitions` are `NAME=VALUES`. The rows of `csv` change slowest, and the last name fastest.
    pub fn new(
        command: &str,
        definitions: &[String],
        csv: Option<&Path>,
        paths: &Paths,
        quoting: Quoting,
    ) -> Result<Self> {
        let mut axes = Vec::from_iter(csv.map(rows::read).transpose()?);
        for definition in definitions {
            axes.push(values::read(definition, paths)?);
        }
        let names = Vec::from_iter(axes.iter().flat_map(|axis| &axis.names).map(String::as_str));
        if command.trim().is_empty()
            || command.trim().starts_with('#')
            || command.trim().contains(['\n', '\r'])
        {
            bail!(Problem::new(
                "the command must be one line",
                "join several commands with && or ;"
            ));
        }
        let template = Template::parse(command, &names)?;
        if let Some(twice) =
            (0..names.len()).find(|at| template.uses(*at) && names[at + 1..].contains(&names[*at]))
        {
            bail!(Problem::new(
                format!("{} is defined twice", names[twice]),
                "give each variable and column a name of its own"
            ));
        }
        let of_command_line = names.len() - definitions.len()..names.len();
        for unused in of_command_line.filter(|variable| !template.uses(*variable)) {
            tracing::warn!(
                "the command has no {{{}}}, so its values only repeat the cases",
                names[unused]
            );
        }
        let cases = axes.iter().try_fold(1, |cases: usize, axis| cases.checked_mul(axis.len()));
        let cases = cases.filter(|cases| *cases <= MAX_CASES).ok_or_else(too_many)?;
        Ok(Self { axes, template, quoting, cases })
    }

    pub fn lines(&self) -> impl Iterator<Item = Result<String, Problem>> {
        (0..self.cases).map(|case| {
            let (mut values, mut stride) = (Vec::<&String>::new(), self.cases);
            for axis in &self.axes {
                stride /= axis.len();
                values.extend(
                    &axis.values[case / stride % axis.len() * axis.names.len()..]
                        [..axis.names.len()],
                );
            }
            self.template.fill(|variable, context| as_text(values[variable], context, self.quoting))
        })
    }
}

fn as_text(value: &str, context: Context, quoting: Quoting) -> Result<String, Problem> {
    let word = shell_word(value);
    let refuse =
        |place, help| Err(Problem::new(format!("the value {value:?} cannot stand {place}"), help));
    match context {
        _ if word == value => Ok(word),
        _ if quoting == Quoting::None && value.contains('\n') => {
            refuse("in a table of arguments", "remove its line break")
        }
        _ if quoting == Quoting::None => Ok(value.into()),
        Context::Command | Context::Comment => Ok(word),
        Context::Quotes(mark) => Ok(format!("{mark}{word}{mark}")),
        Context::Unsafe(_) => {
            refuse("in backquotes, $'...' or arithmetic", "use $(...) or plain quotes there")
        }
    }
}

fn too_many() -> Problem {
    Problem::new(
        format!("this sweep has more than {MAX_CASES} cases, which is the limit"),
        "use fewer values, or split it between farms",
    )
}
