//! Tells from its files which kind of work a farm has, where `farm.toml` does not say.

use std::path::Path;

use anyhow::{Result, bail};

use super::model::Model;
use super::table::example::is_example_table;
use crate::config::workload::{DAG_FILE, MODEL_FILES, TABLE_FILE};
use crate::problem::Problem;

/// The farm's DAG or model, if `farm.toml` names none.
pub fn find(farm_dir: &Path) -> Result<Option<&'static str>> {
    let is_there =
        |name: &&str| farm_dir.join(name).exists() && !is_example_table(&farm_dir.join(name));
    let files = [TABLE_FILE, DAG_FILE].into_iter().chain(MODEL_FILES);
    let mut files = Vec::from_iter(files.filter(is_there));
    if files.contains(&TABLE_FILE) {
        // A table's cases may well read a file of such a name.
        let is_model = |path: &Path| Model::is_meant_by(path) || Model::read(path).is_ok();
        files.retain(|name| !MODEL_FILES.contains(name) || is_model(&farm_dir.join(name)));
    }
    match files[..] {
        [] | [TABLE_FILE] => Ok(None),
        [only] => Ok(Some(only)),
        [one, other, ..] => {
            let key = if other == DAG_FILE { "dag" } else { "model" };
            let mistake = (other != DAG_FILE).then(|| Model::read(&farm_dir.join(other)).err());
            let mistake = mistake.flatten().map(|error| format!("; also, {error:#}"));
            bail!(Problem::new(
                format!(
                    "this farm has both {one} and {other}, and can run only one{}",
                    mistake.unwrap_or_default()
                ),
                format!("move one away, or choose with {key} = \"{other}\" in farm.toml"),
            ))
        }
    }
}
