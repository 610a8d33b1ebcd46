//! The files that a new farm starts with.

use super::CONFIG_FILE;
use super::workload::TABLE_FILE;

pub struct Starter {
    /// Each file's name and template.
    pub files: &'static [(&'static str, &'static str)],
    /// The file that must be executable, if any.
    pub program: Option<&'static str>,
    /// The job script's time limit, unless the cluster's profile is to give it.
    pub time: Option<&'static str>,
    /// Whether the job script has an account on every cluster.
    pub needs_account: bool,
}

impl Starter {
    pub const NATIVE: Self = Self {
        files: &[
            (CONFIG_FILE, include_str!("../../templates/farm.toml")),
            ("job_script.sh", include_str!("../../templates/job_script.sh")),
            (TABLE_FILE, include_str!("../../templates/table.dat")),
        ],
        program: None,
        time: None,
        needs_account: false,
    };
}
