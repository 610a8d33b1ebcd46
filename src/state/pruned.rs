//! The lists of the jobs that farm has cancelled in the queue, so that this does not pass for the
//! user's cancel.
//!
//! Several processes may prune at once, so each list is a file of its own. The files are numbered
//! without gaps. That lets a reader find the newest by name, when a listing does not show it yet.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::RoundFiles;
use crate::store::{files, fresh};

/// Lists jobs that farm is about to cancel.
pub fn add(files: &RoundFiles, tasks: &[u32]) -> Result<()> {
    let (dir, text) = (files.pruned_jobs(), serde_json::to_vec(tasks)?);
    files::create_folder(&dir)?;
    let mut number = first_free(&dir, &files::names_in(&dir)?.into_iter().collect());
    while !files::write_new(&dir.join(number.to_string()), &text)? {
        number += 1;
    }
    Ok(())
}

/// The jobs that farm has cancelled, or is about to.
pub fn tasks(files: &RoundFiles) -> Result<BTreeSet<u32>> {
    let dir = files.pruned_jobs();
    // Older releases gave their lists random names.
    let mut names = BTreeSet::from_iter(files::names_in(&dir)?);
    names.extend((0..first_free(&dir, &names)).map(|number| number.to_string()));
    // No job is cancelled until its list is whole. A list that is lost later only makes its jobs look
    // cancelled, which stops the rounds with a message.
    let read = |name: &String| files::read_json::<Vec<u32>>(&dir.join(name)).ok().flatten();
    Ok(names.iter().filter_map(read).flatten().collect())
}

fn first_free(dir: &Path, listed: &BTreeSet<String>) -> usize {
    let is_taken = |name: &String| listed.contains(name) || fresh::exists(&dir.join(name));
    (0..usize::MAX).map(|number| number.to_string()).take_while(is_taken).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::case::RoundNumber;
    use crate::state::Farm;

    #[test]
    fn lists_add_up_beside_a_torn_one_and_those_of_an_older_release() {
        let dir = tempfile::tempdir().unwrap();
        let files = Farm { dir: dir.path().into() }.files_of(RoundNumber::FIRST);
        assert!(add(&files, &[1]).is_err(), "a deleted round stays deleted");
        std::fs::create_dir_all(files.workers()).unwrap();
        add(&files, &[1, 2]).unwrap();
        std::fs::write(files.pruned_jobs().join("1"), "[3, 4").unwrap();
        std::fs::write(files.pruned_jobs().join("0000000000000003"), "[5]").unwrap();
        add(&files, &[6]).unwrap();
        assert_eq!(tasks(&files).unwrap(), [1, 2, 5, 6].into());
        assert_eq!(std::fs::read(files.pruned_jobs().join("2")).unwrap(), b"[6]");
    }
}
