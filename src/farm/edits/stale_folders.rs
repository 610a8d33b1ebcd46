//! Moves the `RUN<id>/` of a case that starts afresh out of its way, and keeps it.
//!
//! Otherwise a new line would resume the old line's checkpoint, or pass off its files as its own.
//! A round lists such folders until all have moved, so the next one finishes what a crash left.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::info;

use crate::case::CaseId;
use crate::farm::Farm;
use crate::farm::frozen::Frozen;
use crate::farm::round::{Round, RoundFiles};
use crate::store::{files, fresh};
use crate::words::{count, ranges};
use crate::worker::case_dir;

/// Has a folder for each round that has moved some. No `RUN*` matches it.
const SUPERSEDED_DIR: &str = "superseded";

#[derive(Default)]
pub struct StaleFolders(Vec<CaseId>);

impl StaleFolders {
    /// Those that exist, of `cases` and of the cases whose folders `latest` did not get to move.
    pub fn of(farm: &Farm, latest: Option<&Round>, mut cases: Vec<CaseId>) -> Result<Self> {
        if let Some(round) = latest {
            let left = files::read_json::<Vec<CaseId>>(&round.files.stale_folders())?;
            cases.extend(left.unwrap_or_default());
        }
        cases.sort_unstable();
        cases.dedup();
        cases.retain(|case| fresh::exists(&case_dir(&farm.dir, *case)));
        Ok(Self(cases))
    }

    pub fn store(&self, files: &RoundFiles) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { files::write_json(&files.stale_folders(), &self.0) }
    }

    /// Call it once `round` is on record, and before any of its cases can start.
    pub fn move_aside(&self, round: &Round) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (home, aside) = (&round.farm.dir, folder_of(round));
        files::create_folders(&home.join(&aside))?;
        self.move_all(home, &home.join(&aside))?;
        files::remove(&round.files.stale_folders())?;
        let message = format!(
            "Moved the old RUN<id>/ of {} ({}) to {}/.",
            count(self.0.len(), "case"),
            ranges(&self.0),
            aside.display()
        );
        tell(round, &message);
        Ok(())
    }

    /// Undoes the move if `round` has been taken back, since the old results then count again.
    pub fn put_back_if_discarded(&self, round: &Round) -> Result<()> {
        if self.0.is_empty() || round.farm.round_numbers()?.contains(&round.number) {
            return Ok(());
        }
        let (home, aside) = (&round.farm.dir, round.farm.dir.join(folder_of(round)));
        self.move_all(&aside, home)?;
        // The second fails, rightly, if other rounds have moved folders there.
        _ = std::fs::remove_dir(aside).and(std::fs::remove_dir(home.join(SUPERSEDED_DIR)));
        tell(round, "Moved them back, as the round did not start.");
        Ok(())
    }

    fn move_all(&self, from: &Path, to: &Path) -> Result<()> {
        self.0.iter().try_for_each(|case| {
            let (from, to) = (case_dir(from, *case), case_dir(to, *case));
            files::rename_own(&from, &to)
                .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
        })
    }
}

fn tell(round: &Round, message: &str) {
    info!("{message}");
    round.farm.log(&format!("round {}: {message}", round.number));
}

/// From the farm directory. It has the time, since `farm clean` starts the numbers again.
fn folder_of(round: &Round) -> PathBuf {
    let time = round.plan.created.local().format("%Y%m%d-%H%M%S");
    Path::new(SUPERSEDED_DIR).join(format!("{time}-round{}", round.number))
}

/// Those of the cases `added` to `table` whose ids an earlier round had for another line.
pub fn reused_ids(farm: &Farm, table: &Frozen, added: &[CaseId]) -> Result<Vec<CaseId>> {
    let has_folder = |case: &&CaseId| fresh::exists(&case_dir(&farm.dir, **case));
    let own = added.iter().filter(|_| table.has_own_ids());
    let (mut unknown, mut reused) = (Vec::from_iter(own.filter(has_folder).copied()), Vec::new());
    let line =
        |table: &Frozen, case| table.index_of(case).map(|at| table.get(at).command.to_owned());
    let mut rounds = farm.round_numbers()?;
    while !unknown.is_empty()
        && let Some(number) = rounds.pop()
    {
        // Automatic rounds have no table of their own.
        let Ok(old) = Frozen::read(&farm.files_of(number).table()) else { continue };
        let known = unknown.extract_if(.., |case| old.index_of(*case).is_some());
        reused.extend(known.filter(|case| line(&old, *case) != line(table, *case)));
    }
    Ok(reused)
}
