//! sbatch's options, read the way sbatch reads them.

mod resources;
pub(super) mod table;
#[cfg(test)]
mod tests;

use std::env;
use std::iter::Peekable;
use std::vec;

use anyhow::{Result, bail};

pub use self::resources::Memory;
use self::table::Takes;
use super::TimeLimit;
use crate::problem::Problem;

/// Options in the order given, so that the last of a name wins.
#[derive(Debug, Clone, Default)]
pub struct Options(Vec<Entry>);

/// One option with its value, and where it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    long_name: String,
    /// Empty for an option that has no value.
    pub value: String,
    /// Such as `job_script.sh:4`, `SBATCH_TIMELIMIT` or `the command line`.
    pub origin: String,
    /// The arguments that give this option to sbatch.
    words: Vec<String>,
    /// Whether it comes from a `#PBS` or `#BSUB` line.
    is_translated: bool,
}

/// One argument, and where the user wrote it.
pub(super) struct Word {
    pub text: String,
    pub origin: String,
}

type Words = Peekable<vec::IntoIter<Word>>;

impl Options {
    pub fn from_args(args: &[String]) -> Result<Self> {
        Self::written_in("the command line", args)
    }

    /// Parses `args`. Errors name `origin` as the place where the user wrote them.
    pub fn written_in(origin: &str, args: &[String]) -> Result<Self> {
        let word = |text: &String| Word { text: text.clone(), origin: origin.into() };
        Self::from_words(args.iter().map(word).collect())
    }

    /// Reads the `SBATCH_*` variables.
    pub fn from_env() -> Self {
        Self::from_variables(|name| env::var(name).ok())
    }

    fn from_variables(value_of: impl Fn(&str) -> Option<String>) -> Self {
        let entries = table::VARIABLES.iter().filter_map(|&(variable, long_name)| {
            // An empty value of one of these variables cancels the script's option.
            let resets = ["account", "partition", "qos", "reservation"].contains(&long_name);
            let value = value_of(variable).filter(|value| resets || !value.is_empty())?;
            let word = Word { text: format!("--{long_name}={value}"), origin: variable.into() };
            Some(Entry::attached(long_name, &value, &word))
        });
        Self(entries.collect())
    }

    pub(super) fn from_words(words: Vec<Word>) -> Result<Self> {
        let mut words = words.into_iter().peekable();
        let mut entries = Vec::new();
        while let Some(word) = words.next() {
            match word.text.as_bytes() {
                b"--" if words.peek().is_none() => {}
                [b'-', b'-', first, ..] if *first != b'=' => entries.push(long(&word, &mut words)?),
                [b'-', first, ..] if *first != b'-' => entries.extend(short(&word, &mut words)?),
                _ => bail!(Problem::new(
                    format!("{}: {:?} is not an sbatch option", word.origin, word.text),
                    "write options like --time=1:00:00, with plain dashes and no space around \
                     the =, and quote a value that has spaces",
                )),
            }
        }
        Ok(Self(entries))
    }

    /// Adds the options that sbatch translates from `#PBS` or `#BSUB` lines.
    pub(super) fn with_translated(self, words: Vec<Word>) -> Result<Self> {
        let mut translated = Self::from_words(words)?;
        translated.0.iter_mut().for_each(|entry| entry.is_translated = true);
        Ok(self.overridden_by(translated))
    }

    pub fn overridden_by(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        if self.get("ignore-pbs").is_some() {
            self.0.retain(|entry| !entry.is_translated);
        }
        self
    }

    pub fn get(&self, long_name: &str) -> Option<&Entry> {
        self.all(long_name).last()
    }

    /// Returns the option's value, unless it is empty: Slurm treats that as not given.
    pub fn value(&self, long_name: &str) -> Option<&str> {
        self.get(long_name).map(|entry| entry.value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn without(mut self, long_names: &[&str]) -> Self {
        self.0.retain(|entry| !long_names.contains(&entry.long_name.as_str()));
        self
    }

    /// Returns the words as the user gave them, except that a bundle such as `-Hc2` comes apart.
    pub fn to_args(&self) -> Vec<String> {
        self.0.iter().flat_map(|entry| entry.words.clone()).collect()
    }

    /// Returns the last `--time`. Like sbatch, it refuses a malformed one that is overridden.
    pub fn time_limit(&self) -> Result<Option<TimeLimit>> {
        self.all("time").try_fold(None, |_, Entry { value, origin, .. }| match value.parse() {
            Ok(limit) => Ok(Some(limit)),
            Err(cause) => bail!(Problem::new(
                format!("{origin}: {cause}"),
                "Slurm takes minutes, H:M:S or D-H:M, for example --time=2:00:00",
            )),
        })
    }

    /// The shortest time limit that Slurm may give the job: its `--time-min`, or else its `--time`.
    pub fn least_time(&self) -> Result<Option<TimeLimit>> {
        let least = self.value("time-min").and_then(|text| text.parse().ok());
        Ok(least.or(self.time_limit()?))
    }

    /// The variables that `--export=...,NAME=value` assigns.
    pub fn assigned_variables(&self) -> Vec<&str> {
        let list = self.get("export").map_or("", |export| &export.value);
        let mut open_quote = None;
        let separates = |c| {
            match open_quote {
                None if c == '"' || c == '\'' => open_quote = Some(c),
                Some(quote) if c == quote => open_quote = None,
                _ => {}
            }
            c == ',' && open_quote.is_none()
        };
        list.split(separates).filter_map(|item| Some(item.split_once('=')?.0)).collect()
    }

    fn all(&self, long_name: &str) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.long_name == long_name)
    }
}

impl Entry {
    /// An option that is one word, such as `--time=5`.
    fn attached(long_name: &str, value: &str, word: &Word) -> Self {
        Self {
            long_name: long_name.into(),
            value: value.into(),
            origin: word.origin.clone(),
            words: vec![word.text.clone()],
            is_translated: false,
        }
    }

    fn is_from_variable(&self) -> bool {
        table::VARIABLES.iter().any(|(variable, _)| *variable == self.origin)
    }

    /// An option whose value is the next word, such as `--time 5`.
    fn separate(long_name: &str, word: &Word, value: Option<Word>) -> Result<Self> {
        let Some(value) = value else {
            bail!(Problem::new(
                format!("{}: {} needs a value", word.origin, word.text),
                format!("write --{long_name}=VALUE"),
            ));
        };
        let mut entry = Self::attached(long_name, &value.text, word);
        entry.words.push(value.text);
        Ok(entry)
    }

    /// An option of a site's plugin or a newer Slurm. A bare word after it can only be its value.
    fn unknown(name: &str, word: &Word, rest: &mut Words) -> Result<Self> {
        match rest.next_if(|next| !next.text.starts_with('-')) {
            None => Ok(Self::attached(name, "", word)),
            value => Self::separate(name, word, value),
        }
    }
}

fn long(word: &Word, rest: &mut Words) -> Result<Entry> {
    let text = &word.text[2..];
    let (name, value) = text.split_once('=').map_or((text, None), |(name, v)| (name, Some(v)));
    match (table::long(name).as_slice(), value) {
        ([], None) => Entry::unknown(name, word, rest),
        ([], Some(value)) => Ok(Entry::attached(name, value, word)),
        ([(name, Takes::Value)], None) => Entry::separate(name, word, rest.next()),
        ([(name, _)], value) => Ok(Entry::attached(name, value.unwrap_or_default(), word)),
        (several, _) => {
            let names: Vec<String> = several.iter().map(|(name, _)| format!("--{name}")).collect();
            bail!(Problem::new(
                format!("{}: --{name} is ambiguous", word.origin),
                format!("write one of {}", names.join(", ")),
            ))
        }
    }
}

/// Reads a word of short options. The first that takes a value gets the rest of the word.
fn short(word: &Word, rest: &mut Words) -> Result<Vec<Entry>> {
    let part = |letters: &str| Word { text: format!("-{letters}"), origin: word.origin.clone() };
    let mut entries = Vec::new();
    for (at, letter) in word.text.char_indices().skip(1) {
        let tail = &word.text[at..];
        let (name, value) = tail.split_at(letter.len_utf8());
        entries.push(match table::short(letter) {
            Some((long_name, Takes::Nothing)) => {
                entries.push(Entry::attached(long_name, "", &part(name)));
                continue;
            }
            Some((long_name, Takes::Value)) if value.is_empty() => {
                Entry::separate(long_name, &part(tail), rest.next())?
            }
            Some((long_name, _)) => Entry::attached(long_name, value, &part(tail)),
            // Plugins can only add long options.
            None => bail!(Problem::new(
                format!("{}: sbatch has no option -{letter}, as in {:?}", word.origin, word.text),
                "long options take two dashes; `sbatch --help` lists them all",
            )),
        });
        break;
    }
    Ok(entries)
}
