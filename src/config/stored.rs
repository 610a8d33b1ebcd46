//! Converts the settings to and from their form in `plan.json`.

use super::workload::Workload;
use super::{Config, Executor};
use crate::format::{plan, stored_as};
use crate::schedule::Rule;

stored_as!(enum Executor = plan::Executor { Mpi, Local });
stored_as!(enum Rule = plan::Rule { Auto, Off, Quantile(share) });

impl From<Config> for plan::Config {
    fn from(config: Config) -> Self {
        let (dag, _has_model) = match config.workload {
            Workload::Table => (None, false),
            Workload::Dag(file) => (Some(file), false),
            Workload::Model(file) => (Some(file), true),
        };
        Self {
            cluster: config.cluster,
            whole_node: config.whole_node,
            cores_per_node: config.cores_per_node,
            nodes_per_job: config.nodes_per_job,
            executor: config.executor.map(Into::into),
            launcher: config.launcher,
            cpus_per_case: config.cpus_per_case,
            case_dirs: config.case_dirs,
            tries: config.tries,
            time_reserve: config.time_reserve,
            max_jobs: config.max_jobs,
            cutoff: config.cutoff.into(),
            table_ids: config.table_ids,
            follow_up_args: config.follow_up_args,
            dag,
            _has_model,
            max_repeats: config.max_repeats,
            max_split_depth: config.max_split_depth,
            command: config.command,
            memory_per_case: config.memory_per_case,
            gpus_per_case: config.gpus_per_case,
            pin_cpus: config.pin_cpus,
            case_timeout: config.case_timeout,
            node_setup: config.node_setup,
            submit_host: config.submit_host,
            min_time: config.min_time,
            max_time: config.max_time,
            scratch: config.scratch,
            _layout: config.conventions.into(),
        }
    }
}

impl From<plan::Config> for Config {
    fn from(stored: plan::Config) -> Self {
        Self {
            cluster: stored.cluster,
            whole_node: stored.whole_node,
            cores_per_node: stored.cores_per_node,
            nodes_per_job: stored.nodes_per_job,
            executor: stored.executor.map(Into::into),
            launcher: stored.launcher,
            cpus_per_case: stored.cpus_per_case,
            case_dirs: stored.case_dirs,
            tries: stored.tries,
            time_reserve: stored.time_reserve,
            max_jobs: stored.max_jobs,
            cutoff: stored.cutoff.into(),
            table_ids: stored.table_ids,
            follow_up_args: stored.follow_up_args,
            workload: match (stored.dag, stored._has_model) {
                (None, _) => Workload::Table,
                (Some(file), false) => Workload::Dag(file),
                (Some(file), true) => Workload::Model(file),
            },
            max_repeats: stored.max_repeats,
            max_split_depth: stored.max_split_depth,
            command: stored.command,
            memory_per_case: stored.memory_per_case,
            gpus_per_case: stored.gpus_per_case,
            pin_cpus: stored.pin_cpus,
            case_timeout: stored.case_timeout,
            node_setup: stored.node_setup,
            submit_host: stored.submit_host,
            min_time: stored.min_time,
            max_time: stored.max_time,
            scratch: stored.scratch,
            conventions: stored._layout.into(),
        }
    }
}
