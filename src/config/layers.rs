//! Layers of TOML keys that remember where they were written, so that errors can point there.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use toml::{Spanned, Value};

use super::values::Reader;
use super::{CONFIG_FILE, Profile};
use crate::problem::Problem;

/// Options of sbatch that people look for in `farm.toml`.
const SLURM_KEYS: [&str; 8] =
    ["time", "account", "mem", "memory", "partition", "qos", "gres", "constraint"];

#[derive(Default)]
pub struct Layers {
    by_key: BTreeMap<String, Setting>,
    /// The keys that have been asked for. Any other is unknown.
    known: Vec<&'static str>,
}

struct Setting {
    value: Value,
    source: String,
    line: Option<usize>,
}

impl Layers {
    /// Adds a layer on top.
    pub fn add_file(&mut self, name: &str, text: &str) -> Result<()> {
        let line_starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        let line_at = |offset| line_starts.partition_point(|&start| start <= offset) + 1;
        let keys: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| {
            let line = line_at(error.span().unwrap_or_default().start);
            Problem::new(
                format!("{name}:{line}: {}", error.message().trim()),
                "write each key once, as key = value, with text in straight quotes: \
                 tries = 2, case_dirs = false, executor = \"mpi\"",
            )
        })?;
        for (key, value) in keys {
            let line = Some(line_at(key.span().start));
            self.by_key.insert(key.into_inner(), Setting { value, source: name.to_owned(), line });
        }
        Ok(())
    }

    /// Adds a layer just below `farm.toml`, which had to be read first to name the profile.
    pub fn add_profile(&mut self, profile: &Profile) {
        for (key, value) in profile.settings.clone() {
            if !self.is_users(&key) {
                let source = format!("the {} profile", profile.name);
                self.by_key.insert(key, Setting { value, source, line: None });
            }
        }
    }

    /// Whether `farm.toml` sets it.
    pub fn is_users(&self, key: &str) -> bool {
        self.by_key.get(key).is_some_and(|setting| setting.source == CONFIG_FILE)
    }

    pub fn is_profiles(&self, key: &str) -> bool {
        self.by_key.get(key).is_some_and(|setting| setting.line.is_none())
    }

    pub fn get<T>(&mut self, key: &'static str, read: Reader<T>) -> Result<T> {
        self.optional(key, read)?.with_context(|| format!("{key} has no default"))
    }

    pub fn optional<T>(&mut self, key: &'static str, read: Reader<T>) -> Result<Option<T>> {
        self.known.push(key);
        let Some(Setting { value, .. }) = self.by_key.get(key) else { return Ok(None) };
        read(value).map(Some).map_err(|misfit| {
            let cause = format!("{key} = {value} {}", misfit.cause);
            self.problem(key, &cause, format!("write, for example, {key} = {}", misfit.example))
                .into()
        })
    }

    pub fn refuse_unknown_keys(&self) -> Result<()> {
        let unknown = self.by_key.iter().filter(|(key, _)| !self.known.contains(&key.as_str()));
        if let Some((key, setting)) = unknown.min_by_key(|(_, setting)| setting.line) {
            let help = self.help_with_unknown(key, &setting.value);
            bail!(self.problem(key, &format!("unknown key {key:?}"), help));
        }
        Ok(())
    }

    fn help_with_unknown(&self, key: &str, value: &Value) -> String {
        let key = key.to_lowercase();
        if value.is_table() {
            return format!("{CONFIG_FILE} has no sections: write each key at the top level");
        }
        if SLURM_KEYS.contains(&key.as_str()) {
            return "Slurm's settings belong in the #SBATCH lines of job_script.sh".to_owned();
        }
        let likeness = self.known.iter().map(|known| (strsim::jaro_winkler(&key, known), known));
        match likeness.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((likeness, nearest)) if likeness > 0.7 => format!("did you mean {nearest}?"),
            _ => format!("the keys are: {}", self.known.join(", ")),
        }
    }

    /// A problem at the place where `key` was set.
    pub fn problem(&self, key: &str, cause: &str, help: impl Into<String>) -> Problem {
        let place = match self.by_key.get(key) {
            Some(Setting { source, line: Some(line), .. }) => format!("{source}:{line}"),
            Some(Setting { source, .. }) => source.clone(),
            None => CONFIG_FILE.to_owned(),
        };
        Problem::new(format!("{place}: {cause}"), help)
    }
}
