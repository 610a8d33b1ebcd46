//! The farm's settings: `farm.toml`, over the cluster's profile, over `config/defaults.toml`.
//!
//! A new key needs a field, a line in [`Config::load`] and an entry in `templates/farm.toml`.
//! Jobs read it from `plan.json`, so it also needs a field in `format/plan.rs`.

pub mod job_script;
mod layers;
pub mod profile;
mod resources;
mod stored;
#[cfg(test)]
mod tests;
pub mod user_script;
mod values;
pub mod workload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use self::layers::Settings;
use self::profile::Profile;
pub use self::resources::Resources;
pub use self::values::parse_duration;
use self::workload::{DAG_FILE, TABLE_FILE};
use crate::compat::meta;
use crate::compat::meta::config_h::{self, ConfigH};
use crate::problem::Problem;
use crate::schedule::Rule;
use crate::text;

pub const CONFIG_FILE: &str = "farm.toml";
pub(super) const DEFAULTS: &str = include_str!("../../config/defaults.toml");

/// What runs inside a whole-node job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Executor {
    Mpi,
    Local,
}

/// `templates/farm.toml` explains each key. No count is zero.
#[derive(Debug, Clone, PartialEq)]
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
    pub cutoff: Rule,
    /// Whether the table's first column holds ids. `None` leaves that to the table.
    pub table_ids: Option<bool>,
    pub follow_up_args: Vec<String>,
    /// Set if the cases come from this DAG or model, and are not the lines of a table.
    pub workflow: Option<PathBuf>,
    pub has_model: bool,
    pub max_repeats: u32,
    pub max_split_depth: u32,
    /// What to run for each line, which is then only arguments.
    pub command: Option<String>,
    /// In megabytes.
    pub memory_per_case: Option<u32>,
    pub gpus_per_case: Option<u32>,
    pub pin_cpus: bool,
    pub case_timeout: Option<Duration>,
    pub node_setup: Option<PathBuf>,
    /// The arguments of `ssh` that reach a login node; never empty.
    pub submit_host: Option<Vec<String>>,
    pub min_time: Option<Duration>,
    pub max_time: Option<Duration>,
    /// The folders that jobs can write to, if only some. One may start with `$VARIABLE`.
    pub scratch: Vec<String>,
    pub layout: Layout,
}

/// What the farm's other files say about it.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Layout {
    pub has_single_case: bool,
    /// Set in a farm laid out as META's: the variables that its scripts expect.
    pub meta_variables: Option<BTreeMap<String, String>>,
}

impl Layout {
    pub fn is_metas(&self) -> bool {
        self.meta_variables.is_some()
    }
}

impl Config {
    /// `cluster`, Slurm's name for this one, chooses the profile unless `farm.toml` does.
    /// `find` gives the DAG or model, if `farm.toml` names none.
    pub fn load(
        farm_dir: &Path,
        cluster: Option<&str>,
        find: fn(&Path) -> Result<Option<&'static str>>,
    ) -> Result<Self> {
        let mut settings = Settings::default();
        settings.add_file("config/defaults.toml", DEFAULTS)?;
        let path = farm_dir.join(CONFIG_FILE);
        // A broken link is reported, not taken for a missing file.
        if path.symlink_metadata().is_ok() {
            settings.add_file(CONFIG_FILE, &text::read(&path, text::SMALL_FILE)?)?;
        }
        let profile = match settings.get("cluster", values::name)? {
            name if settings.is_users("cluster") => Profile::named(&name, farm_dir),
            _ => Profile::detected(cluster),
        };
        let profile = profile.map_err(|error| match error.downcast() {
            Ok(Problem { message, help }) => settings.problem("cluster", &message, help).into(),
            Err(other) => other,
        })?;
        settings.add_profile(&profile);

        let (workflow, has_model) = match (
            settings.optional("dag", values::path)?,
            settings.optional("model", values::path)?,
        ) {
            (None, None) => {
                find(farm_dir)?.map_or((None, false), |file| (Some(file.into()), file != DAG_FILE))
            }
            (Some(_), Some(_)) => {
                bail!(settings.problem("model", "both dag and model are set", "keep one"))
            }
            (dag, None) => (dag, false),
            (None, model) => (model, true),
        };
        let command = settings.optional("command", values::line)?;
        let has_single_case =
            workflow.is_none() && command.is_none() && farm_dir.join(meta::SINGLE_CASE).exists();
        let mut config = Self {
            cluster: profile.name,
            whole_node: settings.get("whole_node", values::switch)?,
            cores_per_node: settings.optional("cores_per_node", values::count)?,
            nodes_per_job: settings.get("nodes_per_job", values::count)?,
            executor: settings.optional("executor", values::executor)?,
            launcher: settings.optional("launcher", values::command)?,
            cpus_per_case: settings.optional("cpus_per_case", values::count)?,
            case_dirs: settings.get("case_dirs", values::switch)?
                && workflow.is_none()
                && !has_single_case,
            tries: settings.get("tries", values::count)?,
            time_reserve: settings.get("time_reserve", values::duration)?,
            max_jobs: settings.get("max_jobs", values::job_count)?,
            cutoff: settings.get("cutoff", values::cutoff)?,
            table_ids: settings.optional("table_ids", values::switch)?,
            follow_up_args: settings.get("follow_up_args", values::arguments)?,
            workflow,
            has_model,
            max_repeats: settings.get("max_repeats", values::job_count)?,
            max_split_depth: settings.get("max_split_depth", values::count)?,
            command,
            memory_per_case: settings.optional("memory_per_case", values::memory)?,
            gpus_per_case: settings.optional("gpus_per_case", values::count)?,
            pin_cpus: settings.get("pin_cpus", values::switch)?,
            case_timeout: settings.optional("case_timeout", values::limit)?.flatten(),
            node_setup: settings.optional("node_setup", values::path)?,
            submit_host: settings
                .optional("submit_host", values::arguments)?
                .filter(|w| !w.is_empty()),
            min_time: settings.optional("min_time", values::limit)?.flatten(),
            max_time: settings.optional("max_time", values::limit)?.flatten(),
            scratch: settings.get("scratch", values::arguments)?,
            layout: Layout { has_single_case, meta_variables: None },
        };
        settings.refuse_unknown_keys()?;
        if meta::is_layout_of(farm_dir) {
            config.adopt(&ConfigH::read(farm_dir)?, &settings);
        }
        config.refuse_contradictions(&settings)?;
        if let Some(command) = config.command.as_mut().filter(|_| config.case_dirs) {
            // Like any path in farm.toml, the program's starts at the farm.
            let program = command.split_whitespace().next().unwrap_or_default();
            if program.starts_with("./") && farm_dir.join(program).is_file() {
                command.insert(0, '.');
            }
        }
        Ok(config)
    }

    /// The file that lists the cases, from the farm directory.
    pub fn listing_path(&self) -> &Path {
        self.workflow.as_deref().unwrap_or(Path::new(TABLE_FILE))
    }

    /// The words that start MPI ranks: those of `launcher`, or else `mpirun`.
    pub fn launcher_words(&self) -> Vec<String> {
        self.launcher.clone().unwrap_or_else(|| vec!["mpirun".into()])
    }

    pub fn noun(&self) -> &'static str {
        if self.workflow.is_some() { "task" } else { "case" }
    }

    /// Whether a job's cases run on all of its nodes, rather than each having the job.
    pub fn spreads_over_nodes(&self) -> bool {
        self.whole_node || self.workflow.is_some()
    }

    /// Takes from `config.h` what `farm.toml` does not say. It cannot lift a cluster's limits.
    fn adopt(&mut self, file: &ConfigH, settings: &Settings) {
        let is_open = |key| !settings.is_users(key);
        if is_open("whole_node") {
            self.whole_node = file.whole_node().unwrap_or(self.whole_node);
        }
        if is_open("cores_per_node") && is_open("whole_node") && self.whole_node {
            let cores = file.cores().or(self.cores_per_node);
            self.cores_per_node = cores.or(file.whole_node().map(|_| config_h::DEFAULT_CORES));
        }
        if is_open("max_jobs")
            && let Some(most) = file.max_jobs()
        {
            let has_limit = settings.is_profiles("max_jobs");
            self.max_jobs = if has_limit { most.min(self.max_jobs) } else { most };
        }
        let [shortest, longest] = file.time_bounds();
        self.min_time = self.min_time.max(shortest.filter(|_| is_open("min_time")));
        let longest = longest.filter(|_| is_open("max_time"));
        self.max_time = self.max_time.into_iter().chain(longest).min();

        let mut variables = file.exports();
        let cores = self.cores_per_node.unwrap_or(config_h::DEFAULT_CORES);
        variables.insert("WHOLE_NODE".into(), u8::from(self.whole_node).to_string());
        variables.insert("NWHOLE".into(), cores.to_string());
        self.layout.meta_variables = Some(variables);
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
        if self.nodes_per_job > 1 && self.layout.has_single_case {
            bail!(settings.problem(
                "nodes_per_job",
                "nodes_per_job is above 1, but single_case.sh has one status file for a job",
                "several nodes cannot append to it safely: set nodes_per_job = 1, or use `command`",
            ));
        }
        if self.command.is_some() && self.workflow.is_some() {
            let help = "each task of a DAG or model has its own command, so remove this key";
            bail!(settings.problem("command", "command is for a table, not a DAG", help));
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
