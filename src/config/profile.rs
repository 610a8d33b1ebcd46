//! What farm knows about particular clusters: from the user, the site, or `config/clusters/`.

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
    /// As `farm.toml` would give it.
    #[serde(skip)]
    pub name: String,
    /// Whether it stands in for one that nobody named, and that Slurm's name did not find.
    #[serde(skip)]
    pub is_fallback: bool,
    pub needs_account: bool,
    /// Whether every job must ask for one, even the follow-up job.
    pub needs_gpu: bool,
    pub takes_memory_requests: bool,
    /// The time limit in a new `job_script.sh`, as Slurm writes it.
    pub starter_time: String,
    /// Likewise the memory for each core.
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
    /// `name` may be the path of a TOML file, from `dir`.
    pub fn named(name: &str, dir: &Path) -> Result<Self> {
        if name.ends_with(".toml") {
            return Self::read(name, &dir.join(name));
        }
        let Some(profile) = Self::find(name)? else {
            let added = folders().flat_map(|dir| names_in(&dir).unwrap_or_default());
            let added = added.filter_map(|file| Some(file.strip_suffix(".toml")?.to_owned()));
            let known: Vec<_> =
                BUILT_IN.iter().map(|(name, _)| (*name).into()).chain(added).collect();
            bail!(Problem::new(
                format!("there is no profile for the cluster {name:?}"),
                format!("choose one of: {}; generic suits any Slurm cluster", known.join(", ")),
            ));
        };
        Ok(profile)
    }

    /// The profile for the cluster of that name in Slurm, if there is one.
    pub fn detected(cluster: Option<&str>) -> Result<Self> {
        Ok(cluster.map(Self::find).transpose()?.flatten().unwrap_or_default())
    }

    /// A node's cores, where no job gets less than a node.
    pub fn cores_of_every_job(&self) -> Option<u32> {
        let cores = self.settings.get("cores_per_node")?.as_integer()?.try_into().ok()?;
        self.settings.get("whole_node")?.as_bool()?.then_some(cores)
    }

    fn find(name: &str) -> Result<Option<Self>> {
        let name = name.to_lowercase();
        match folders().map(|dir| dir.join(format!("{name}.toml"))).find(|path| path.exists()) {
            Some(path) => Self::read(&name, &path).map(Some),
            None => (BUILT_IN.iter().find(|(known, _)| *known == name))
                .map(|(_, text)| Self::parse(&name, text, &name))
                .transpose(),
        }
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

/// Where profiles are looked for, the user's first.
fn folders() -> impl Iterator<Item = PathBuf> {
    let config = env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let config = config.or_else(|| Some(env::home_dir()?.join(".config")));
    let listed =
        Vec::from_iter(env::split_paths(&env::var_os("FARM_PROFILES").unwrap_or_default()));
    (config.map(|dir| dir.join("farm/clusters")).into_iter())
        .chain(listed.into_iter().filter(|dir| dir.is_absolute()))
        .chain(["/etc/farm/clusters".into()])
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
