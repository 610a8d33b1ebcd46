//! Reads a model's file, in XML or TOML, into elements whose values are still text.
//!
//! The names of these types and fields are the model's language, and show in error messages.

use std::collections::BTreeMap;
use std::fmt;

use quick_xml::events::Event;
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use toml::Spanned;

use crate::problem::Problem;

/// How deep XML may be nested. A correct model needs three levels.
const DEEPEST_XML: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Parameter(Parameter),
    Module(Module),
    Operation(Operation),
    Task(Task),
}

#[derive(Deserialize)]
pub struct Parameter {
    pub name: Option<Text>,
    #[serde(alias = "extention")]
    pub extension: Option<Text>,
    pub list: Option<Text>,
}

#[derive(Deserialize)]
pub struct Module {
    pub name: Option<Text>,
    pub parameters: Option<Text>,
    pub signature: Option<Text>,
    pub cores: Option<Text>,
    pub walltime: Option<Text>,
    pub mem: Option<Text>,
    pub gpus: Option<Text>,
    pub time: Option<Text>,
    pub run_mode: Option<Text>,
}

#[derive(Deserialize)]
pub struct Operation {
    pub name: Option<Text>,
    pub parameters: Option<Text>,
    pub module_name: Option<Text>,
    pub run_condition: Option<Text>,
    pub while_flag: Option<Text>,
    pub split_condition: Option<Text>,
    pub task_name: Option<Text>,
}

#[derive(Deserialize)]
pub struct Task {
    pub name: Option<Text>,
    pub parameters: Option<Text>,
    pub operations: Option<Text>,
}

/// A child's value. TOML's numbers, booleans and arrays become the text that XML would have.
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_string(AsText).map(Self)
    }
}

struct AsText;

impl<'de> Visitor<'de> for AsText {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<String, E> {
        Ok(value.trim().into())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<String, A::Error> {
        let items = std::iter::from_fn(|| items.next_element::<String>().transpose());
        Ok(items.collect::<Result<Vec<_>, _>>()?.join(", "))
    }
}

/// For each element, its line, and either the element with the names of its unknown children, or
/// why it cannot be read.
pub type Elements = Vec<(usize, Result<(Element, Vec<String>), String>)>;

fn element<'de, D: Deserializer<'de>>(source: D) -> Result<(Element, Vec<String>), D::Error> {
    let mut unknown_children = Vec::new();
    let note = |path: serde_ignored::Path| {
        unknown_children.extend(path.to_string().rsplit('.').next().map(String::from))
    };
    Ok((serde_ignored::deserialize(source, note)?, unknown_children))
}

/// Returns the file's elements in order. Fails only if the file as a whole cannot be read.
pub fn read(text: &str, file: &str) -> Result<Elements, Problem> {
    let line_ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let line_of = |offset: usize| line_ends.partition_point(|end| *end < offset) + 1;
    let (elements, help) = if file.ends_with(".toml") {
        (
            read_toml(text),
            "write each element as a table, such as [[parameter]], with text in quotes",
        )
    } else {
        let help =
            "put the elements in <model>...</model>; in a command, write & as &amp; and < as &lt;";
        (read_xml(text), help)
    };
    let elements = elements.map_err(|(at, cause)| {
        Problem::new(format!("{file}:{}: {}", line_of(at), cause.trim()), help)
    })?;
    Ok(elements.into_iter().map(|(at, element)| (line_of(at), element)).collect())
}

/// Whether the text uses at least two of a model's words in the way that a model does.
pub fn resembles_model(text: &str) -> bool {
    let text = text.replace([' ', '\t'], "").to_lowercase();
    let has = |forms: &[String]| forms.iter().any(|form| text.contains(form));
    let elements = ["parameter", "module", "operation", "task"]
        .map(|it| has(&[format!("<{it}>"), format!("[[{it}]]"), format!("{it}=[")]));
    let children =
        ["signature", "module_name"].map(|it| has(&[format!("<{it}>"), format!("{it}=")]));
    elements.into_iter().chain(children).filter(|is_used| *is_used).count() >= 2
}

/// Like `read_xml`, this gives byte offsets in place of lines, for the elements and for an error.
fn read_toml(text: &str) -> Result<Elements, (usize, String)> {
    let kinds: BTreeMap<String, Vec<Spanned<toml::Value>>> = toml::from_str(text)
        .map_err(|error| (error.span().unwrap_or_default().start, error.message().into()))?;
    let mut elements = Vec::new();
    for (kind, tables) in kinds {
        for table in tables {
            let at = table.span().start;
            let tagged = toml::Table::from_iter([(kind.clone(), table.into_inner())]);
            elements.push((at, element(tagged).map_err(|error| error.message().into())));
        }
    }
    elements.sort_by_key(|(at, _)| *at);
    Ok(elements)
}

fn read_xml(text: &str) -> Result<Elements, (usize, String)> {
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(text), Vec::new());
    let (mut depth, mut element_start) = (0, 0);
    loop {
        let at = reader.buffer_position() as usize;
        let event = reader
            .read_event()
            .map_err(|error| (reader.error_position() as usize, with_causes(error)))?;
        let mut take = |from: usize| {
            let text = text.get(from..reader.buffer_position() as usize).unwrap_or_default();
            let source = &mut quick_xml::de::Deserializer::from_str(text);
            elements.push((from, element(source).map_err(with_causes)));
        };
        match (event, depth) {
            (Event::Start(root) | Event::Empty(root), 0) if root.name().as_ref() != "model" => {
                return Err((at, "the root element is not <model>".into()));
            }
            (Event::Start(_), DEEPEST_XML) => {
                let cause =
                    format!("elements are nested more than {DEEPEST_XML} deep, which is the limit");
                return Err((at, cause));
            }
            (Event::Start(_), 1) => (depth, element_start) = (2, at),
            (Event::Start(_), _) => depth += 1,
            (Event::End(_), _) => {
                depth -= 1;
                if depth == 1 {
                    take(element_start);
                }
            }
            (Event::Empty(_), 1) => take(at),
            (Event::Eof, 0) => return Ok(elements),
            (Event::Eof, _) => return Err((at, "the file ends inside an element".into())),
            _ => {}
        }
    }
}

fn with_causes(error: impl Into<anyhow::Error>) -> String {
    format!("{:#}", error.into())
}
