//! What a farm's own scripts expect of the program that runs them, beyond what `farm.toml` can say.

use std::collections::BTreeMap;

/// A native farm has the defaults. `compat::meta` fills these in for a farm that was written for
/// META-Farm, and converts them to and from their stored form.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Conventions {
    /// A script of the user's that is run for each case, in place of the case's line.
    pub case_script: Option<&'static str>,
    /// A script whose `#SBATCH` lines are for the follow-up job.
    pub follow_up_script: Option<&'static str>,
    /// These are set for the job script and the cases.
    pub variables: BTreeMap<String, String>,
    /// Whether workers repeat each result in a status file, and the cases' output in the job's.
    pub repeats_results: bool,
    /// Whether a job of whole nodes must ask for `--cpus-per-task`, by which its script counts cores.
    pub needs_cpus_per_task: bool,
    /// Says where else the bounds on a job's time limit may have been set.
    pub time_bounds_help: &'static str,
    pub other_manager: Option<OtherManager>,
}

/// Another program that may have jobs of its own in the farm's directory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OtherManager {
    pub name: &'static str,
    /// The scripts that it submits: for the cases, to follow them up, and at the end.
    pub scripts: [&'static str; 3],
}
