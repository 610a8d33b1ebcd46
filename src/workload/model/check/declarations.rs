//! The elements of one kind, such as all the parameters, and how to find one by its name.

use std::collections::HashMap;

use super::{Diagnostics, LONGEST_NAME, Reporter, Text, is_name};

/// A faulty element keeps its name and index here, so that those that refer to it are not blamed.
pub struct Declarations<T> {
    noun: &'static str,
    by_name: HashMap<String, usize>,
    /// The line and the name of each element.
    labels: Vec<(usize, String)>,
    pub values: Vec<T>,
}

impl<T> Declarations<T> {
    pub fn new(noun: &'static str) -> Self {
        Self { noun, by_name: HashMap::new(), labels: Vec::new(), values: Vec::new() }
    }

    /// Adds an element and checks its name. From here on, `report` calls the element by that name.
    pub fn add(&mut self, name: Option<Text>, element: T, report: &mut Reporter) {
        let name = name.map(|name| name.0).unwrap_or_default();
        report.set_subject(self.noun, &name);
        if !is_name(&name) {
            report.add(format!("it needs a name of up to {LONGEST_NAME} letters, digits, _ and -"));
        }
        let first = *self.by_name.entry(name.clone()).or_insert(self.values.len());
        if let Some((line, _)) = self.labels.get(first).filter(|_| !name.is_empty()) {
            report.add(format!("this name is repeated; it is already used on line {line}"));
        }
        self.labels.push((report.line, name));
        self.values.push(element);
    }

    /// Replaces each element with what `check` makes of its name and its value.
    pub fn check<U>(
        self,
        diagnostics: &mut Diagnostics,
        check: impl Fn(String, T, &mut Reporter) -> U,
    ) -> Declarations<U> {
        let Self { noun, by_name, labels, values } = self;
        let values = labels.iter().zip(values).map(|((line, name), it)| {
            check(name.clone(), it, &mut diagnostics.about(*line, noun, name))
        });
        Declarations { noun, by_name, values: values.collect(), labels }
    }

    pub fn reporter<'a>(&self, index: usize, diagnostics: &'a mut Diagnostics) -> Reporter<'a> {
        diagnostics.about(self.labels[index].0, self.noun, self.name(index))
    }

    pub fn find(&self, name: &str, report: &mut Reporter) -> Option<usize> {
        let index = self.by_name.get(name).copied();
        report.ok(index.ok_or_else(|| format!("unknown {} {name}", self.noun)))
    }

    /// Returns the index of each name, if all are known. Reports every unknown or repeated name.
    pub fn find_all(&self, names: &[&str], report: &mut Reporter) -> Option<Vec<usize>> {
        report.repeats(self.noun, names);
        let known = Vec::from_iter(names.iter().filter_map(|name| self.find(name, report)));
        (known.len() == names.len()).then_some(known)
    }

    pub fn name(&self, index: usize) -> &str {
        &self.labels[index].1
    }
}
