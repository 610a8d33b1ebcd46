//! What the cluster says about itself.

use std::cell::OnceCell;

use super::partition::{self, Partitions};
use super::{Memory, NodeSize, Options, Partition, command, sbatch};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub name: Option<String>,
    /// The most jobs in an array that counts from 1.
    pub largest_array: Option<u32>,
    /// Whether one process that runs out of memory ends its whole step, unless the job opts out.
    pub kills_step_on_oom: bool,
    /// Whether the limits of accounts and QOSs hold jobs back.
    pub enforces_limits: bool,
    /// Whether there is an accounting database, and so a QOS for each job.
    pub has_qoses: bool,
    /// Whether a plugin, or a script around sbatch, may change a job as it is submitted.
    pub rewrites_jobs: bool,
    /// srun's `--mpi`, where none is given.
    pub default_mpi: Option<String>,
    /// Whether a job dies, without a word, if the folder for its output is missing.
    pub needs_output_folders: bool,
    /// Whether sbatch accepts a job that exceeds its partition's limits, and so will never start.
    pub queues_misfits: bool,
    /// Whether a job gets just the cores that it asks for, rather than whole sockets or nodes.
    pub shares_by_core: bool,
    /// The memory of a job that asks for none, in a partition that has no default of its own.
    pub default_memory: Option<Memory>,
    partitions: OnceCell<Partitions>,
    nodes: OnceCell<String>,
}

impl Site {
    /// Reads `scontrol show config`. If Slurm does not answer, every field keeps its default, and
    /// the next command that needs Slurm reports the failure.
    pub fn ask() -> Self {
        let site = Self::parse(&command::text("scontrol", &["show", "config"]).unwrap_or_default());
        Self { rewrites_jobs: site.rewrites_jobs || sbatch::is_wrapped(), ..site }
    }

    /// The partitions in which a job may run; empty if that is uncertain. The first call asks
    /// Slurm.
    pub fn partitions_of(&self, options: &Options) -> Vec<Partition<'_>> {
        // Where Slurm has not answered once, asking again would only add to the wait.
        if self.name.is_none() {
            return Vec::new();
        }
        let partitions = self.partitions.get_or_init(Partitions::ask);
        // A reservation brings its own partition.
        let may_be_any = self.rewrites_jobs || options.value("reservation").is_some();
        match options.value("partition") {
            None if may_be_any => partitions.all().collect(),
            _ => partitions.of_job(options),
        }
    }

    /// The most CPUs, memory and threads of any node where a job may run. `None` if unknown.
    pub fn largest_node_of(&self, options: &Options) -> Option<NodeSize> {
        let partitions = Some(self.partitions_of(options)).filter(|all| !all.is_empty())?;
        let nodes = self.nodes.get_or_init(|| partition::ask_for_nodes().unwrap_or_default());
        partition::largest_node(nodes, &partitions)
    }

    fn parse(printed: &str) -> Self {
        let value = |key: &str| {
            let mut settings = printed.lines().filter_map(|line| line.split_once('='));
            settings.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
        };
        let highest_index =
            value("MaxArraySize").and_then(|size| size.parse::<u32>().ok()?.checked_sub(1));
        let mut parameters = value("SchedulerParameters").unwrap_or_default().split(',');
        let most_tasks = parameters.find_map(|p| p.strip_prefix("max_array_tasks=")?.parse().ok());
        let set = |key| value(key).filter(|value| !["", "(null)"].contains(value));
        let lists = |key, item: &str| {
            set(key).is_some_and(|list| list.split(',').any(|it| it.eq_ignore_ascii_case(item)))
        };
        let by_socket = value("SelectTypeParameters").is_some_and(|it| it.contains("SOCKET"));
        Self {
            // Versions start with the year.
            needs_output_folders: value("SLURM_VERSION").is_some_and(|version| version < "23"),
            queues_misfits: value("EnforcePartLimits") == Some("NO"),
            shares_by_core: value("SelectType").is_some_and(|it| it.contains("cons_"))
                && !by_socket,
            default_memory: partition::default_memory(value),
            kills_step_on_oom: lists("TaskPluginParam", "OOMKillStep"),
            enforces_limits: lists("AccountingStorageEnforce", "limits"),
            has_qoses: value("AccountingStorageType").is_some_and(|it| it.ends_with("slurmdbd")),
            rewrites_jobs: set("JobSubmitPlugins").or(set("CliFilterPlugins")).is_some(),
            default_mpi: set("MpiDefault").map(Into::into),
            name: value("ClusterName").map(Into::into),
            largest_array: highest_index.into_iter().chain(most_tasks).filter(|n| *n > 0).min(),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smaller_limit_on_arrays_counts() {
        let printed = "Welcome!\nClusterName  = fir\nMaxArraySize = 1001\n";
        assert_eq!(
            Site::parse(printed),
            Site { name: Some("fir".into()), largest_array: Some(1000), ..Site::default() }
        );
        let printed = format!("{printed}SchedulerParameters = bf_continue,max_array_tasks=50\n");
        assert_eq!(Site::parse(&printed).largest_array, Some(50));
        assert_eq!(Site::parse(""), Site::default());
    }

    #[test]
    fn a_filter_in_sbatch_may_change_jobs_too() {
        assert!(Site::parse("CliFilterPlugins = lua\nJobSubmitPlugins = (null)\n").rewrites_jobs);
    }

    #[test]
    fn a_controller_that_did_not_answer_is_asked_no_more() {
        let site = Site::parse("");
        assert_eq!(site.largest_node_of(&Options::default()), None);
        assert_eq!(site, Site::default());
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        let sample = "MaxArraySize = 9\nSchedulerParameters = a,max_array_tasks=5\n";
        crate::mangle::text(sample, |text| Site::parse(text).largest_array.is_some());
    }
}
