//! The farm's settings: `farm.toml`, over the cluster's profile, over `config/defaults.toml`.
//!
//! A new key needs a field, a line in [`Config::load`] and an entry in `templates/farm.toml`.

mod settings;
#[cfg(test)]
mod tests;
mod values;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use self::settings::Settings;
use super::profile::Profile;
use super::table::TABLE_FILE;
use super::workflow;
use crate::problem::Problem;
use crate::text;

pub const CONFIG_FILE: &str = "farm.toml";
pub(super) const DEFAULTS: &str = include_str!("../../config/defaults.toml");

/// What runs inside a whole-node job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Executor {
    Mpi,
    Local,
}

/// When a job stops starting cases.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cutoff {
    /// Not before its end.
    Off,
    /// Once this quantile of the runtimes no longer fits. Strictly between 0 and 1.
    Quantile(f64),
}

/// `templates/farm.toml` explains each key. No count is zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub cluster: String,
    pub whole_node: bool,
    pub cores_per_node: Option<u32>,
    pub nodes_per_job: u32,
    pub executor: Option<Executor>,
    /// A program and its arguments; never empty.
    pub launcher: Option<Vec<String>>,
    pub cpus_per_case: Option<u32>,
    pub case_dirs: bool,
    pub tries: u32,
    pub time_reserve: Duration,
    pub max_jobs: u32,
    pub cutoff: Cutoff,
    /// Whether the table's first column holds ids. `None` leaves that to the table.
    pub table_ids: Option<bool>,
    pub follow_up_args: Vec<String>,
    /// Set if the cases are the tasks of this file, and not the lines of a table.
    pub dag: Option<PathBuf>,
}

impl Config {
    /// A farm without a `farm.toml` has the defaults.
    pub fn load(farm_dir: &Path) -> Result<Self> {
        let mut settings = Settings::default();
        settings.add_file("config/defaults.toml", DEFAULTS)?;
        let path = farm_dir.join(CONFIG_FILE);
        // A broken link is reported, not taken for a missing file.
        if path.symlink_metadata().is_ok() {
            settings.add_file(CONFIG_FILE, &text::read(&path, text::SMALL_FILE)?)?;
        }
        let cluster = settings.get("cluster", values::name)?;
        let profile = Profile::named(&cluster).map_err(|error| match error.downcast() {
            Ok(Problem { message, help }) => settings.problem("cluster", &message, help).into(),
            Err(other) => other,
        })?;
        settings.add_profile(&profile);

        let dag = match settings.optional("dag", values::path)? {
            None => workflow::find(farm_dir)?,
            named => named,
        };
        let config = Self {
            cluster: profile.name,
            whole_node: settings.get("whole_node", values::switch)?,
            cores_per_node: settings.optional("cores_per_node", values::count)?,
            nodes_per_job: settings.get("nodes_per_job", values::count)?,
            executor: settings.optional("executor", values::executor)?,
            launcher: settings.optional("launcher", values::command)?,
            cpus_per_case: settings.optional("cpus_per_case", values::count)?,
            case_dirs: settings.get("case_dirs", values::switch)? && dag.is_none(),
            tries: settings.get("tries", values::count)?,
            time_reserve: settings.get("time_reserve", values::duration)?,
            max_jobs: settings.get("max_jobs", values::job_count)?,
            cutoff: settings.get("cutoff", values::cutoff)?,
            table_ids: settings.optional("table_ids", values::switch)?,
            follow_up_args: settings.get("follow_up_args", values::arguments)?,
            dag,
        };
        settings.refuse_unknown_keys()?;
        config.refuse_contradictions(&settings)?;
        Ok(config)
    }

    /// The file that lists the cases, from the farm directory.
    pub fn listing_path(&self) -> &Path {
        self.dag.as_deref().unwrap_or(Path::new(TABLE_FILE))
    }

    /// Whether a job's cases run on all of its nodes, rather than each having the job.
    pub fn spreads_over_nodes(&self) -> bool {
        self.whole_node || self.dag.is_some()
    }

    /// How many cases fit in `cores` at once.
    pub fn slots_in(&self, cores: u32) -> u32 {
        // Tasks say for themselves how many they need.
        (cores / self.cpus_per_case.filter(|_| self.dag.is_none()).unwrap_or(1)).max(1)
    }

    fn refuse_contradictions(&self, settings: &Settings) -> Result<()> {
        if let (Some(cpus), Some(cores)) = (self.cpus_per_case, self.cores_per_node)
            && cpus > cores
        {
            bail!(settings.problem(
                "cpus_per_case",
                &format!("cpus_per_case is {cpus}, but cores_per_node is only {cores}"),
                "a case must fit on one node: lower cpus_per_case, or correct cores_per_node",
            ));
        }
        if self.nodes_per_job > 1 && !self.whole_node {
            bail!(settings.problem(
                "nodes_per_job",
                "nodes_per_job is above 1, but whole_node is false",
                "set whole_node = true; if one case spans nodes, use --nodes in job_script.sh",
            ));
        }
        if self.nodes_per_job > 1 && self.executor == Some(Executor::Local) {
            bail!(settings.problem(
                "nodes_per_job",
                "nodes_per_job is above 1, but the local executor runs on one node",
                "set executor = \"mpi\", or nodes_per_job = 1",
            ));
        }
        Ok(())
    }
}
