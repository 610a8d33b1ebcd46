//! META's status files, which have a line `ID STATUS` for each attempt that ended.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::case::{CaseId, Failure, Outcome};
use crate::store::files::{if_exists, names_in};
use crate::store::fresh;
use crate::text;

pub const DIR: &str = "STATUSES";
const PREFIX: &str = "status.";
/// Room for a line on each case of the largest table.
const MAX_FILE_BYTES: u64 = 1_000_000_000;

pub type Status = (CaseId, i32);

pub fn outcome_of(status: i32) -> Outcome {
    if status == 0 { Outcome::Succeeded } else { Outcome::Failed(Failure::Exit(status)) }
}

/// As a shell would have it in `$?`. An interrupted attempt has none.
pub fn status_of(outcome: Outcome) -> Option<i32> {
    match outcome {
        Outcome::Succeeded => Some(0),
        Outcome::Failed(Failure::Signal(number)) => Some(128 + number),
        Outcome::Failed(Failure::OutOfMemory) => Some(128 + nix::libc::SIGKILL),
        // The code of timeout(1).
        Outcome::Failed(Failure::Timeout | Failure::OwnTime) => Some(124),
        Outcome::Failed(failure) => Some(failure.exit_code().unwrap_or(1)),
        Outcome::Interrupted | Outcome::Again(_) => None,
    }
}

/// Skips lines that are not statuses.
fn parse(bytes: &[u8]) -> impl Iterator<Item = Status> {
    bytes.split(|byte| *byte == b'\n').filter_map(|line| {
        let mut words = str::from_utf8(line).ok()?.split_ascii_whitespace();
        Some((CaseId(words.next()?.parse().ok()?), words.next()?.parse().ok()?))
    })
}

/// A missing file has none.
pub fn read(path: &Path) -> Result<Vec<Status>> {
    let size = fresh::stamp_of_listed(path).map_or(0, |file| file.size);
    text::check_size(path, size, MAX_FILE_BYTES)?;
    let bytes =
        if_exists(fresh::read(path)).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(parse(&bytes.unwrap_or_default()).collect())
}

/// The status files: those in `STATUSES/`, and those that older scripts put in the farm directory.
pub fn files(farm_dir: &Path) -> Result<Vec<PathBuf>> {
    let is_old_form = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let mut paths = Vec::new();
    for dir in [farm_dir.join(DIR), farm_dir.into()] {
        let is_status = |rest: &str| dir != farm_dir || is_old_form(rest);
        let names = names_in(&dir)?.into_iter();
        let names = names.filter(|name| name.strip_prefix(PREFIX).is_some_and(is_status));
        paths.extend(names.map(|name| dir.join(name)).filter(|path| fresh::is_file(path)));
    }
    Ok(paths)
}

/// One for each case that has ended, by id: 0 if any attempt succeeded, and otherwise the latest.
pub fn gather(farm_dir: &Path) -> Result<Vec<Status>> {
    let mut paths = files(farm_dir)?;
    paths.sort_by_cached_key(|path| fresh::stamp_of_listed(path).map(|file| file.modified).ok());
    let mut statuses = Vec::new();
    for path in paths {
        statuses.extend(read(&path)?);
    }
    statuses.reverse();
    statuses.sort_by_key(|(case, status)| (*case, *status != 0));
    statuses.dedup_by_key(|(case, _)| *case);
    Ok(statuses)
}

pub fn file_name(job: &str) -> String {
    format!("{PREFIX}{job}")
}

pub fn line((case, status): Status) -> String {
    format!("{case} {status}\n")
}

/// Follows a status file that scripts append to, reading each line once.
pub struct Tail {
    pub path: PathBuf,
    read_to: u64,
}

impl Tail {
    /// A requeued job finds its earlier lines there.
    pub fn from_end_of(path: PathBuf) -> Self {
        Self { read_to: fresh::stamp(&path).map_or(0, |file| file.size), path }
    }

    pub fn new_statuses(&mut self) -> io::Result<Vec<Status>> {
        // The scripts run on this node, so its caches are right.
        let Some(mut file) = if_exists(File::open(&self.path))? else { return Ok(Vec::new()) };
        if file.metadata()?.len() < self.read_to {
            self.read_to = 0;
        }
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.read_to))?;
        file.read_to_end(&mut bytes)?;
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
        self.read_to += bytes.len() as u64;
        Ok(parse(&bytes).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn any_success_counts_in_files_of_either_form() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join(DIR)).unwrap();
        for (name, text) in [
            ("STATUSES/status.5_1", "3 0\r\n1 9\n1 7\n\n2\nnoise\n"),
            ("status.17", "3 1\n4 0"),
            ("status.txt", "5 0\n"),
        ] {
            fs::write(dir.path().join(name), text).unwrap();
        }
        assert_eq!(gather(dir.path()).unwrap(), [(CaseId(1), 7), (CaseId(3), 0), (CaseId(4), 0)]);
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error() {
        crate::mangle::bytes(b"1 0\n2 139\r\n", |bytes| parse(bytes).count() == 2);
    }
}
