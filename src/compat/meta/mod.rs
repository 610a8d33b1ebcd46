//! META-Farm's files: how to tell one of its farms, and what its users expect to find there.

pub mod config_h;
pub mod recorder;
mod single_case;
pub mod statuses;

use std::path::Path;

use crate::text;

pub const SINGLE_CASE: &str = "single_case.sh";
pub const RESUBMIT_SCRIPT: &str = "resubmit_script.sh";
/// What META's own runs leave besides status files and job output.
pub const LEFTOVERS: [&str; 2] = ["MISC", "table.dat_"];

/// Whether the farm is laid out as META's are.
pub fn is_layout_of(dir: &Path) -> bool {
    dir.join(RESUBMIT_SCRIPT).is_file()
        || dir.join(statuses::DIR).is_dir()
        || code_mentions(&dir.join("job_script.sh"), &["task.run"])
}

/// Whether META itself has had jobs there.
pub fn has_been_submitted(dir: &Path) -> bool {
    // Not `OUTPUT/`, which even a submit that Slurm refused leaves behind.
    let signs = [statuses::DIR, LEFTOVERS[0]];
    is_layout_of(dir)
        && (signs.iter().any(|name| dir.join(name).is_dir())
            || statuses::files(dir).is_ok_and(|files| !files.is_empty()))
}

/// Whether a script has one of the `words` outside its comment lines.
fn code_mentions(script: &Path, words: &[&str]) -> bool {
    let text = text::read_start(script).unwrap_or_default();
    let mut code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.any(|line| words.iter().any(|word| line.contains(word)))
}
