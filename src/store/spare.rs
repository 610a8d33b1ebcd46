//! Second copies of the files without which the journals would mean nothing.
//!
//! The spare of `table` is `table.spare`. It is a copy and not a link, so that it also outlasts an
//! emptying of the file.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{self, cannot_write};
use super::fresh::{self, Stamp};
use crate::problem::Problem;

pub const SUFFIX: &str = ".spare";

pub fn path_of(file: &Path) -> PathBuf {
    let mut path = file.as_os_str().to_owned();
    path.push(SUFFIX);
    path.into()
}

/// Whether the file is missing or empty. A file that this user may not look at is not lost.
pub fn is_lost(file: &Path) -> bool {
    shows_loss(fresh::stamp(file))
}

fn shows_loss(look: io::Result<Stamp>) -> bool {
    files::if_exists(look).is_ok_and(|file| file.is_none_or(|file| file.size == 0))
}

/// Returns `file`, or an error if it is lost. Call it just before reading a file that its spare
/// would have replaced by now.
pub fn require(file: &Path) -> Result<&Path, Problem> {
    if is_lost(file) { Err(files::lost(file)) } else { Ok(file) }
}

/// Makes or renews the spare of a file that is written whole.
pub fn keep(file: &Path) -> Result<()> {
    let spare = path_of(file);
    copy(file, &spare).with_context(|| cannot_write(&spare))
}

/// Replaces the lost files of `dir` from their spares, where this user may, and returns those
/// files.
pub fn restore_in(dir: &Path) -> Vec<PathBuf> {
    let names = files::names_in(dir).unwrap_or_default();
    let spared = names.iter().filter_map(|name| Some(dir.join(name.strip_suffix(SUFFIX)?)));
    let lost = spared.filter(|file| shows_loss(fresh::stamp_of_listed(file)));
    let mut restored = Vec::new();
    for file in lost.filter(|file| !is_lost(&path_of(file))) {
        // The spare is moved, not copied, so the file keeps its owner whoever has noticed the loss.
        if files::rename(&path_of(&file), &file).is_ok() {
            _ = keep(&file);
            restored.push(file);
        }
    }
    restored
}

/// Copies `from` over `to` in one step. The copy has the original's time, and is no more open to
/// other users.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let draft = files::draft_of(to);
    let attempt = || {
        let mut file = fresh::open(from)?;
        let metadata = file.metadata()?;
        // Some mounts, such as CIFS, refuse the chmod of `fs::copy`, and a change of time too.
        let mut copy =
            File::options().write(true).create_new(true).mode(metadata.mode()).open(&draft)?;
        io::copy(&mut file, &mut copy)?;
        _ = copy.set_modified(metadata.modified()?);
        copy.sync_data()?;
        files::rename_own(&draft, to)
    };
    attempt().inspect_err(|_| drop(fs::remove_file(&draft)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_secret_comes_back_as_often_as_it_is_lost_and_stays_secret() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("environment");
        fs::write(&file, "TOKEN=1").unwrap();
        fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
        keep(&file).unwrap();
        assert!(restore_in(dir.path()).is_empty());

        for lose in [|file| fs::remove_file(file), |file| fs::write(file, "")] {
            lose(file.clone()).unwrap();
            assert_eq!(restore_in(dir.path()), [file.as_path()]);
            for copy in [&file, &path_of(&file)] {
                assert_eq!(fs::read_to_string(copy).unwrap(), "TOKEN=1");
                assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
            }
        }
    }
}
