//! Limits a round to some of the cases.

use anyhow::{Result, bail};

use super::changed::EditPolicy;
use crate::case::CaseId;
use crate::problem::Problem;
use crate::state::{Criterion, Frozen, Ledger};

/// The flags that choose cases, as the user typed them. The lists are of ids, ranges or names, with
/// commas.
#[derive(Default)]
pub struct Selection {
    pub only: Option<String>,
    pub redo: Option<String>,
    pub sample: Option<usize>,
    /// Whether more cases are to come, by `farm push`.
    pub is_open: bool,
    pub model_flags: ModelFlags,
    /// Decides whether edited cases run again.
    pub on_edit: EditPolicy,
}

/// What the user has said about the run. What is left open stays as it was.
#[derive(Default, Clone)]
pub struct ModelFlags {
    pub task: Option<String>,
    pub by: Option<Criterion>,
    /// From 1.
    pub plan: Option<usize>,
}

/// The places of the cases that a selection means.
pub struct Selected {
    /// These run unless they have succeeded.
    pub only: Vec<usize>,
    /// These run whatever they have done before.
    pub afresh: Vec<usize>,
}

impl Selection {
    /// The cases that `--only` and `--redo` name, or a sample. `None` if the user has asked for all.
    pub fn named_in(&self, ledger: &Ledger) -> Result<Option<Selected>> {
        let table = ledger.table()?;
        let named = |list: &Option<String>| list.as_ref().map(|it| places(table, it)).transpose();
        let (only, afresh) = (named(&self.only)?, named(&self.redo)?);
        let sample = |size: usize| fastrand::choose_multiple(ledger.left(), size.min(table.len()));
        let only = self.sample.map(sample).or(only);
        Ok((only.is_some() || afresh.is_some()).then(|| Selected {
            only: only.unwrap_or_default(),
            afresh: afresh.unwrap_or_default(),
        }))
    }

    pub fn refuse_model_flags(&self) -> Result<()> {
        if !matches!(self.model_flags, ModelFlags { task: None, by: None, plan: None }) {
            bail!(Problem::new(
                "--task, --by and --plan are for a model, and this farm has none",
                "write one as model.xml or model.toml"
            ));
        }
        Ok(())
    }
}

/// The places in the table of the cases in a list. A range may have gaps, but not be empty.
pub fn places(table: &Frozen, list: &str) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for item in list.split(',').map(str::trim) {
        let (first, last) = item.split_once('-').or(item.split_once("..")).unwrap_or((item, item));
        let range = first
            .parse()
            .ok()
            .zip(last.parse().ok())
            .map(|(first, last)| CaseId(first)..=CaseId(last));
        let named = table
            .name(0)
            .and_then(|_| (0..table.len()).find(|index| table.name(*index) == Some(item)));
        let before = places.len();
        match (named, range) {
            (Some(index), _) => places.push(index),
            (None, Some(range)) if first == last => places.extend(table.index_of(*range.start())),
            (None, Some(range)) => places
                .extend((0..table.len()).filter(|index| range.contains(&table.get(*index).id))),
            (None, None) => {}
        }
        if places.len() == before {
            bail!(Problem::new(
                format!("there is no {} {item}", table.noun()),
                "`farm status --all` lists them; write several as 3,7,10-20",
            ));
        }
    }
    Ok(places)
}
