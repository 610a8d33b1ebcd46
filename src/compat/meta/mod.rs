//! The border with META-Farm. Its files are translated here into farm's own settings and records,
//! and its users find here the files and variables that their scripts expect.
//!
//! The rest of the code reads [`Conventions`](crate::config::Conventions), and never
//! asks whose farm this is. `tests/layers.rs` lists the few modules that may call in here.

mod config_h;
pub mod settings;
mod single_case;
pub mod statuses;
pub mod worker;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::workload::TABLE_FILE;
use crate::config::{OtherManager, Starter};
use crate::{shell, text};

const SINGLE_CASE: &str = "single_case.sh";
const RESUBMIT_SCRIPT: &str = "resubmit_script.sh";
/// What META's own runs leave besides status files and job output.
const LEFTOVERS: [&str; 2] = ["MISC", "table.dat_"];

const MANAGER: OtherManager =
    OtherManager { name: "META-Farm", scripts: ["job_script.sh", RESUBMIT_SCRIPT, "final.sh"] };

/// The files of `farm_init.run`.
pub const STARTER: Starter = Starter {
    files: &[
        ("config.h", include_str!("../../../templates/meta/config.h")),
        ("job_script.sh", include_str!("../../../templates/meta/job_script.sh")),
        (SINGLE_CASE, include_str!("../../../templates/meta/single_case.sh")),
        (RESUBMIT_SCRIPT, include_str!("../../../templates/meta/resubmit_script.sh")),
        (TABLE_FILE, include_str!("../../../templates/meta/table.dat")),
    ],
    program: Some(SINGLE_CASE),
    // Users' scripts replace this very text.
    time: Some("0-00:10"),
    needs_account: true,
};

/// Tells from the files alone whether META may have jobs in a farm that has had no round.
pub fn manager_of(dir: &Path) -> Option<OtherManager> {
    is_layout_of(dir).then_some(MANAGER)
}

/// The result of each case that META has ended in the farm.
pub fn results(dir: &Path) -> Result<Vec<statuses::Status>> {
    if is_layout_of(dir) { statuses::gather(dir) } else { Ok(Vec::new()) }
}

/// What `farm clean` deletes of META's: the status files, which would count again, and its records.
pub fn records(dir: &Path) -> Result<Vec<PathBuf>> {
    if !is_layout_of(dir) {
        return Ok(Vec::new());
    }
    let (folder, mut paths) = (dir.join(statuses::DIR), statuses::files(dir)?);
    if folder.is_symlink() {
        paths.retain(|path| !path.starts_with(&folder));
        paths.push(folder);
    }
    paths.extend(
        LEFTOVERS.map(|name| dir.join(name)).into_iter().filter(|it| it.symlink_metadata().is_ok()),
    );
    Ok(paths)
}

/// Removes the folder of status files, unless the user keeps something there.
pub fn remove_empty_folder(dir: &Path) {
    _ = fs::remove_dir(dir.join(statuses::DIR));
}

/// Whether the farm is laid out as META's are.
fn is_layout_of(dir: &Path) -> bool {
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
    shell::code_lines(&text).any(|line| words.iter().any(|word| line.contains(word)))
}
