//! Collects what is wrong with a model, and reads the children that several elements have in common.

use super::{Text, split_at_commas, text_of};
use crate::problem::Problem;
use crate::wording::count;

const MOST_SHOWN: usize = 50;

/// Each entry is a line of the file and a message.
#[derive(Default)]
pub struct Diagnostics {
    mistakes: Vec<(usize, String)>,
    /// Misspelt placeholders. Unlike mistakes, they do not keep the model from being built.
    misspellings: Vec<(usize, String)>,
}

/// Adds messages about one element to the [`Diagnostics`].
pub struct Reporter<'a> {
    diagnostics: &'a mut Diagnostics,
    pub line: usize,
    /// What the messages call the element, such as `module split`.
    subject: String,
}

impl Diagnostics {
    pub fn about(&mut self, line: usize, noun: &str, name: &str) -> Reporter<'_> {
        let mut report = Reporter { diagnostics: self, line, subject: String::new() };
        report.set_subject(noun, name);
        report
    }

    /// Fails with all the messages if there is a mistake. Otherwise returns any misspellings.
    pub fn finish(self, file: &str) -> Result<Option<Problem>, Problem> {
        if !self.mistakes.is_empty() {
            return Err(problem([self.mistakes, self.misspellings].concat(), file));
        }
        Ok((!self.misspellings.is_empty()).then(|| problem(self.misspellings, file)))
    }
}

impl Reporter<'_> {
    pub fn set_subject(&mut self, noun: &str, name: &str) {
        self.subject = format!("{noun} {name}").trim().into();
    }

    pub fn add(&mut self, cause: impl AsRef<str>) {
        let message = format!("{}: {}", self.subject, cause.as_ref());
        self.diagnostics.mistakes.push((self.line, message));
    }

    pub fn add_misspelling(&mut self, cause: String) {
        self.diagnostics.misspellings.push((self.line, format!("{}: {cause}", self.subject)));
    }

    /// Returns the value, or reports the error as a mistake.
    pub fn ok<T>(&mut self, result: Result<T, impl AsRef<str>>) -> Option<T> {
        result.map_err(|cause| self.add(cause)).ok()
    }

    /// Returns the text of a child that the element must have.
    pub fn required<'t>(&mut self, child: &str, text: &'t Option<Text>) -> Option<&'t str> {
        self.ok(text_of(text).ok_or_else(|| format!("it has no {child}")))
    }

    /// Reads an optional child as a whole number from 1 to `most`.
    pub fn count(&mut self, child: &str, text: &Option<Text>, most: u32) -> Option<u32> {
        let text = text_of(text)?;
        let count = text.parse().ok().filter(|count| (1..=most).contains(count));
        let cause = || format!("{child} is {text:?}, and must be a whole number from 1 to {most}");
        self.ok(count.ok_or_else(cause))
    }

    /// Splits the child `parameters` into the names before its `>` and those after it.
    pub fn sides<'t>(&mut self, text: &'t Option<Text>) -> Option<[Vec<&'t str>; 2]> {
        let text = self.required("parameters", text)?;
        let sides = text.split_once('>').filter(|(_, rest)| !rest.contains('>'));
        let (before, after) = self.ok(sides.ok_or("its parameters need one >, as in a, b > c"))?;
        Some([before, after].map(split_at_commas))
    }

    /// Reports each name that occurs more than once.
    pub fn repeats(&mut self, noun: &str, names: &[&str]) {
        let mut names = names.to_vec();
        names.sort_unstable();
        for same in names.chunk_by(|a, b| a == b).filter(|same| same.len() > 1) {
            self.add(format!("the {noun} {} is repeated", same[0]));
        }
    }
}

fn problem(mut messages: Vec<(usize, String)>, file: &str) -> Problem {
    messages.sort_by_key(|(line, _)| *line);
    let mut text = format!("{file} has {}:", count(messages.len(), "problem"));
    for (line, message) in messages.iter().take(MOST_SHOWN) {
        text += &format!("\n  {file}:{line}: {message}");
    }
    if messages.len() > MOST_SHOWN {
        text += &format!("\n  and {} more", messages.len() - MOST_SHOWN);
    }
    Problem::new(text, "mend them, and check again with `farm plan`")
}
