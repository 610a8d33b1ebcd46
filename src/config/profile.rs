//! A cluster's profile: what farm knows about its rules and its best settings.
//!
//! A profile is a TOML file of the user's or the site's, or one built in from `config/clusters/`.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::problem::Problem;
use crate::store::files::names_in;
use crate::text;

/// Stands in `job_script.sh` until the user fills in their own account.
pub const PLACEHOLDER_ACCOUNT: &str = "Your_account_name";
pub const GENERIC: &str = "generic";

const BUILT_IN: [(&str, &str); 7] = [
    (GENERIC, include_str!("../../config/clusters/generic.toml")),
    ("trillium", include_str!("../../config/clusters/trillium.toml")),
    ("grillium", include_str!("../../config/clusters/grillium.toml")),
    ("fir", include_str!("../../config/clusters/fir.toml")),
    ("nibi", include_str!("../../config/clusters/nibi.toml")),
    ("rorqual", include_str!("../../config/clusters/rorqual.toml")),
    ("narval", include_str!("../../config/clusters/narval.toml")),
];

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The profile's name, as `cluster` in `farm.toml` would give it.
    #[serde(skip)]
    pub name: String,
    /// Whether this is the default, used since no profile was named and none has Slurm's name for
    /// the cluster.
    #[serde(skip)]
    pub is_fallback: bool,
    pub needs_account: bool,
    /// Whether every job must ask for a GPU, even the follow-up job.
    pub needs_gpu: bool,
    pub takes_memory_requests: bool,
    /// The time limit in a new `job_script.sh`, as Slurm writes it.
    pub starter_time: String,
    /// The memory for each core in a new `job_script.sh`.
    pub starter_memory: Option<String>,
    /// Keys of `farm.toml` that have another default on this cluster.
    pub settings: toml::Table,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: GENERIC.into(),
            is_fallback: true,
            needs_account: false,
            needs_gpu: false,
            takes_memory_requests: true,
            starter_time: "0:10:00".into(),
            starter_memory: None,
            settings: toml::Table::new(),
        }
    }
}

impl Profile {
    /// Returns the profile called `name`, which may also be the path of a TOML file, relative to
    /// `dir`.
    pub fn named(name: &str, dir: &Path) -> Result<Self> {
        if name.ends_with(".toml") {
            return Self::read(name, &dir.join(name));
        }
        let Some(profile) = Self::find(name)? else {
            let mut known = Vec::from_iter(BUILT_IN.map(|(name, _)| name.to_owned()));
            let files = folders().flat_map(|dir| names_in(&dir).unwrap_or_default());
            known.extend(files.filter_map(|file| Some(file.strip_suffix(".toml")?.to_owned())));
            let help =
                format!("choose one of: {}; generic suits any Slurm cluster", known.join(", "));
            bail!(Problem::new(format!("there is no profile for the cluster {name:?}"), help));
        };
        Ok(profile)
    }

    /// Returns the profile that has Slurm's name for the cluster, or else the default.
    pub fn detected(cluster: Option<&str>) -> Result<Self> {
        Ok(cluster.map_or(Ok(None), Self::find)?.unwrap_or_default())
    }

    /// Returns the cores of a node, if this cluster gives every job whole nodes.
    pub fn cores_of_every_job(&self) -> Option<u32> {
        let cores = self.settings.get("cores_per_node")?.as_integer()?.try_into().ok()?;
        self.settings.get("whole_node")?.as_bool()?.then_some(cores)
    }

    fn find(name: &str) -> Result<Option<Self>> {
        let name = name.to_lowercase();
        let mut paths = folders().map(|dir| dir.join(format!("{name}.toml")));
        if let Some(path) = paths.find(|path| path.exists()) {
            return Self::read(&name, &path).map(Some);
        }
        let built_in = BUILT_IN.iter().find(|(known, _)| *known == name);
        built_in.map(|(_, text)| Self::parse(&name, text, &name)).transpose()
    }

    fn read(name: &str, path: &Path) -> Result<Self> {
        Self::parse(name, &text::read(path, text::SMALL_FILE)?, &path.to_string_lossy())
    }

    fn parse(name: &str, text: &str, file: &str) -> Result<Self> {
        let profile = toml::from_str(text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().unwrap_or_default().start];
            let line = before.split(|byte| *byte == b'\n').count();
            Problem::new(
                format!("{file}:{line}: {}", error.message().trim()),
                "in a profile, the keys of farm.toml go below a line [settings]",
            )
        })?;
        Ok(Self { name: name.into(), is_fallback: false, ..profile })
    }
}

/// Returns the folders that may hold profiles, the user's first.
fn folders() -> impl Iterator<Item = PathBuf> {
    let config = env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let config = config.or_else(|| Some(env::home_dir()?.join(".config")));
    let mut folders = Vec::from_iter(config.map(|dir| dir.join("farm/clusters")));
    let listed = env::var_os("FARM_PROFILES").unwrap_or_default();
    folders.extend(env::split_paths(&listed).filter(|dir| dir.is_absolute()));
    folders.into_iter().chain(["/etc/farm/clusters".into()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_profile_makes_a_valid_farm_when_slurm_has_its_name() {
        let dir = tempfile::tempdir().unwrap();
        for (name, _) in BUILT_IN {
            let config =
                crate::workload::load_config(dir.path(), Some(&name.to_uppercase())).unwrap();
            assert_eq!(config.cluster, name);
        }
        assert_eq!(
            crate::workload::load_config(dir.path(), Some("summit")).unwrap().cluster,
            GENERIC
        );
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let problem: Problem =
            Profile::named("summit", Path::new("")).unwrap_err().downcast().unwrap();
        assert!(problem.help.contains("generic, trillium"), "{problem:?}");
    }
}
