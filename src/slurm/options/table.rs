//! sbatch's options: enough about each to tell a value from the next option.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// Attached, or as the next word.
    Value,
    /// Attached only.
    OptionalValue,
}

#[rustfmt::skip]
const LONG: &[(Takes, &[&str])] = &[
    (Takes::Nothing, &[
        "contiguous", "help", "hold", "ignore-pbs", "no-requeue", "overcommit", "oversubscribe",
        "parsable", "quiet", "reboot", "spread-job", "stepmgr", "test-only", "usage",
        "use-min-nodes", "verbose", "version", "wait",
    ]),
    (Takes::OptionalValue, &[
        "exclusive", "get-user-env", "nice", "no-kill", "oom-kill-step", "propagate", "requeue",
        "resv-ports",
    ]),
    (Takes::Value, &[
        "account", "acctg-freq", "array", "batch", "bb", "bbf", "begin", "chdir",
        "cluster-constraint", "clusters", "comment", "constraint", "container", "container-id",
        "core-spec", "cores-per-socket", "cpu-freq", "cpus-per-gpu", "cpus-per-task", "deadline",
        "delay-boot", "dependency", "distribution", "error", "exclude", "export", "export-file",
        "extra", "extra-node-info", "gid", "gpu-bind", "gpu-freq", "gpus", "gpus-per-node",
        "gpus-per-socket", "gpus-per-task", "gres", "gres-flags", "hint", "input", "job-name",
        "kill-on-invalid-dep", "licenses", "mail-type", "mail-user", "mcs-label", "mem",
        "mem-bind", "mem-per-cpu", "mem-per-gpu", "mincpus", "network", "nodefile", "nodelist",
        "nodes", "ntasks", "ntasks-per-core", "ntasks-per-gpu", "ntasks-per-node",
        "ntasks-per-socket", "open-mode", "output", "partition", "power", "prefer", "priority",
        "profile", "qos", "reservation", "segment", "signal", "sockets-per-node", "switches",
        "thread-spec", "threads-per-core", "time", "time-min", "tmp", "tres-bind",
        "tres-per-task", "uid", "wait-all-nodes", "wckey", "wrap",
    ]),
];

const ALIASES: &[(&str, &str)] = &[("cluster", "clusters"), ("tasks-per-node", "ntasks-per-node")];

#[rustfmt::skip]
const SHORT: &[(char, &str)] = &[
    ('A', "account"), ('a', "array"), ('B', "extra-node-info"), ('b', "begin"),
    ('C', "constraint"), ('c', "cpus-per-task"), ('D', "chdir"), ('d', "dependency"),
    ('e', "error"), ('F', "nodefile"), ('G', "gpus"), ('H', "hold"), ('h', "help"),
    ('i', "input"), ('J', "job-name"), ('k', "no-kill"), ('L', "licenses"), ('M', "clusters"),
    ('m', "distribution"), ('N', "nodes"), ('n', "ntasks"), ('O', "overcommit"), ('o', "output"),
    ('p', "partition"), ('Q', "quiet"), ('q', "qos"), ('S', "core-spec"), ('s', "oversubscribe"),
    ('t', "time"), ('V', "version"), ('v', "verbose"), ('W', "wait"), ('w', "nodelist"),
    ('x', "exclude"),
];

/// The variables that stand for an option which farm looks at.
pub const VARIABLES: &[(&str, &str)] = &[
    ("SBATCH_ACCOUNT", "account"),
    ("SBATCH_CLUSTERS", "clusters"),
    ("SBATCH_CONSTRAINT", "constraint"),
    ("SBATCH_ERROR", "error"),
    ("SBATCH_EXPORT", "export"),
    ("SBATCH_GPUS", "gpus"),
    ("SBATCH_GPUS_PER_NODE", "gpus-per-node"),
    ("SBATCH_GPUS_PER_TASK", "gpus-per-task"),
    ("SBATCH_GRES", "gres"),
    ("SBATCH_JOB_NAME", "job-name"),
    ("SBATCH_MEM_PER_CPU", "mem-per-cpu"),
    ("SBATCH_MEM_PER_GPU", "mem-per-gpu"),
    ("SBATCH_MEM_PER_NODE", "mem"),
    ("SBATCH_OPEN_MODE", "open-mode"),
    ("SBATCH_OUTPUT", "output"),
    ("SBATCH_PARTITION", "partition"),
    ("SBATCH_QOS", "qos"),
    ("SBATCH_RESERVATION", "reservation"),
    ("SBATCH_SIGNAL", "signal"),
    ("SBATCH_TIMELIMIT", "time"),
    ("SBATCH_TRES_PER_TASK", "tres-per-task"),
];

/// Every option that `--name` could mean: the one so called, else those that start so.
pub fn long(name: &str) -> Vec<(&'static str, Takes)> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, full)| full);
    let all = LONG.iter().flat_map(|(takes, names)| names.iter().map(|name| (*name, *takes)));
    match all.clone().find(|(full, _)| *full == name) {
        Some(exact) => vec![exact],
        None => all.filter(|(full, _)| full.starts_with(name)).collect(),
    }
}

pub fn short(letter: char) -> Option<(&'static str, Takes)> {
    let (_, name) = SHORT.iter().find(|(short, _)| *short == letter)?;
    long(name).pop()
}
