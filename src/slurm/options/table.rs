//! sbatch's options: enough about each to tell a value from the next option.

/// Whether an option takes a value, and how.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// Attached, or as the next word.
    Value,
    /// Attached only.
    OptionalValue,
}

/// The long options of Slurm 22.05, the oldest version that farm is tested on.
#[rustfmt::skip]
const LONG: &[(Takes, &[&str])] = &[
    (Takes::Nothing, &[
        "contiguous", "help", "hold", "ignore-pbs", "no-requeue", "overcommit", "oversubscribe",
        "parsable", "quiet", "reboot", "spread-job", "test-only", "usage", "use-min-nodes",
        "verbose", "version", "wait",
    ]),
    (Takes::OptionalValue, &["exclusive", "get-user-env", "nice", "no-kill", "propagate", "requeue"]),
    (Takes::Value, &[
        "account", "acctg-freq", "array", "batch", "bb", "bbf", "begin", "chdir", "cluster",
        "cluster-constraint", "clusters", "comment", "constraint", "container", "context",
        "core-spec", "cores-per-socket", "cpu-freq", "cpus-per-gpu", "cpus-per-task", "deadline",
        "delay-boot", "dependency", "distribution", "error", "exclude", "export", "export-file",
        "extra-node-info", "gid", "gpu-bind", "gpu-freq", "gpus", "gpus-per-node",
        "gpus-per-socket", "gpus-per-task", "gres", "gres-flags", "hint", "input", "job-name",
        "kill-on-invalid-dep", "licenses", "mail-type", "mail-user", "mcs-label", "mem",
        "mem-bind", "mem-per-cpu", "mem-per-gpu", "mincpus", "network", "nodefile", "nodelist",
        "nodes", "ntasks", "ntasks-per-core", "ntasks-per-gpu", "ntasks-per-node",
        "ntasks-per-socket", "ntasks-per-tres", "open-mode", "output", "partition", "power",
        "prefer", "priority", "profile", "qos", "reservation", "signal", "sockets-per-node",
        "switches", "tasks-per-node", "thread-spec", "threads-per-core", "time", "time-min", "tmp",
        "uid", "wait-all-nodes", "wckey", "wrap",
    ]),
];

/// The long options of later versions. They make no abbreviation ambiguous here, since the sbatch
/// in use may lack them. An sbatch that has them reports the ambiguity itself.
#[rustfmt::skip]
const NEWER: &[(&str, Takes)] = &[
    ("consolidate-segments", Takes::Nothing), ("container-id", Takes::Value),
    ("container-type", Takes::Value), ("extra", Takes::Value), ("mem-update", Takes::Value),
    ("oom-kill-step", Takes::OptionalValue), ("resources", Takes::Value),
    ("resv-ports", Takes::OptionalValue), ("segment", Takes::Value),
    ("spread-segments", Takes::Nothing), ("stepmgr", Takes::Nothing),
    ("tres-per-task", Takes::Value), ("tres-bind", Takes::Value),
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
    ("SBATCH_CPUS_PER_GPU", "cpus-per-gpu"),
    ("SBATCH_ERROR", "error"),
    ("SBATCH_EXCLUSIVE", "exclusive"),
    ("SBATCH_EXPORT", "export"),
    ("SBATCH_GPUS", "gpus"),
    ("SBATCH_GPUS_PER_NODE", "gpus-per-node"),
    ("SBATCH_GPUS_PER_SOCKET", "gpus-per-socket"),
    ("SBATCH_GPUS_PER_TASK", "gpus-per-task"),
    ("SBATCH_GRES", "gres"),
    ("SBATCH_IGNORE_PBS", "ignore-pbs"),
    ("SBATCH_INPUT", "input"),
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

/// Every option that `--name` could mean: the exact match, or else all that begin with `name`.
pub fn long(name: &str) -> Vec<(&'static str, Takes)> {
    let old = LONG.iter().flat_map(|(takes, names)| names.iter().map(|name| (*name, *takes)));
    let mut all = old.clone().chain(NEWER.iter().copied());
    let is_abbreviated = |(full, _): &(&str, Takes)| full.starts_with(name);
    let mut found = match all.clone().find(|(full, _)| *full == name) {
        Some(exact) => vec![exact],
        None => Vec::from_iter(old.filter(is_abbreviated)),
    };
    if found.is_empty() {
        found.extend(all.find(is_abbreviated));
    }
    if let [(only, _)] = &mut found[..] {
        *only = ALIASES.iter().find(|(alias, _)| alias == only).map_or(*only, |(_, full)| full);
    }
    found
}

pub fn short(letter: char) -> Option<(&'static str, Takes)> {
    let (_, name) = SHORT.iter().find(|(short, _)| *short == letter)?;
    long(name).pop()
}
