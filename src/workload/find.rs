//! Tells from its files which kind of work a farm has, where `farm.toml` does not say.

use std::path::Path;

use anyhow::{Result, bail};

use super::model::Model;
use super::table::example::is_example_table;
use crate::config::Workload;
use crate::problem::Problem;

pub fn find(farm_dir: &Path) -> Result<Workload> {
    let path_of = |workload: &Workload| farm_dir.join(workload.file());
    let is_there = |it: &Workload| path_of(it).exists() && !is_example_table(&path_of(it));
    let mut found = Vec::from_iter(Workload::usual().into_iter().filter(is_there));
    let has_models_name = |it: &Workload| matches!(it, Workload::Model(_));
    if found.contains(&Workload::Table) {
        // A table's cases may well read a file of such a name.
        let is_model = |path: &Path| Model::is_meant_by(path) || Model::read(path).is_ok();
        found.retain(|it| !has_models_name(it) || is_model(&path_of(it)));
    }
    let [one, other, ..] = &found[..] else { return Ok(found.pop().unwrap_or(Workload::Table)) };
    let key = if has_models_name(other) { "model" } else { "dag" };
    let mistake = has_models_name(other).then(|| Model::read(&path_of(other)).err()).flatten();
    let mistake = mistake.map(|error| format!("; also, {error:#}")).unwrap_or_default();
    let (one, other) = (one.file().display(), other.file().display());
    bail!(Problem::new(
        format!("this farm has both {one} and {other}, and can run only one{mistake}"),
        format!("move one away, or choose with {key} = \"{other}\" in farm.toml"),
    ))
}
