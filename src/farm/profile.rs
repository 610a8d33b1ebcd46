//! What farm knows about particular clusters, from `config/clusters/`.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Deserializer, de};

use crate::problem::Problem;

/// Stands in `job_script.sh` until the user fills in their own account.
pub const PLACEHOLDER_ACCOUNT: &str = "Your_account_name";

const PROFILES: [(&str, &str); 2] = [
    ("generic", include_str!("../../config/clusters/generic.toml")),
    ("trillium", include_str!("../../config/clusters/trillium.toml")),
];

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    /// The shortest time limit that the cluster accepts.
    #[serde(default, deserialize_with = "time_limit")]
    pub min_time: Option<Duration>,
    /// The longest time limit that the cluster accepts.
    #[serde(default, deserialize_with = "time_limit")]
    pub max_time: Option<Duration>,
    pub needs_account: bool,
    pub takes_memory_requests: bool,
    /// The time limit in a new `job_script.sh`, as Slurm writes it.
    pub starter_time: String,
    /// Keys of `farm.toml` that have another default on this cluster.
    pub settings: toml::Table,
}

impl Profile {
    pub fn named(name: &str) -> Result<Self> {
        let (name, text) = PROFILES
            .into_iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .ok_or_else(|| unknown(name))?;
        let profile = toml::from_str(text).with_context(|| format!("in the {name} profile"))?;
        Ok(Self { name: name.to_owned(), ..profile })
    }
}

fn unknown(name: &str) -> Problem {
    let known = PROFILES.map(|(known, _)| known).join(", ");
    Problem::new(
        format!("there is no profile for the cluster {name:?}"),
        format!("choose one of: {known}; generic suits any Slurm cluster"),
    )
}

fn time_limit<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    humantime::parse_duration(&String::deserialize(from)?).map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_profile_loads() {
        for (name, _) in PROFILES {
            assert_eq!(Profile::named(name).unwrap().name, name);
        }
    }

    #[test]
    fn trillium_has_its_time_limits() {
        let trillium = Profile::named("Trillium").unwrap();
        assert_eq!(trillium.min_time, Some(Duration::from_secs(15 * 60)));
        assert_eq!(trillium.max_time, Some(Duration::from_secs(24 * 3600)));
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let problem: Problem = Profile::named("summit").unwrap_err().downcast().unwrap();
        assert!(problem.help.contains("generic, trillium"), "{problem:?}");
    }
}
