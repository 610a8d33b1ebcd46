//! Finds what a round's jobs printed, for when they have left no other trace.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::recipe::Recipe;
use crate::farm::round::{Role, Round};
use crate::slurm;
use crate::store::fresh;

const MOST_LINES: usize = 6;
const MOST_BYTES: u64 = 2000;

/// The file, from the farm directory, and the last lines in it. It is that of the array's last job,
/// whose id is the array's own.
pub fn last_lines(round: &Round) -> Option<(PathBuf, Vec<String>)> {
    let (dir, array) = (&round.farm.dir, *round.files.job_ids(Role::Cases).ok()?.first()?);
    let task = round.plan.submission.as_ref()?.jobs;
    let recipe = Recipe::frozen_in(round).ok()?;
    let start = dir.join(recipe.options.get("chdir").map_or("", |set| &set.value));
    recipe.output_names().into_iter().find_map(|name| {
        let path = slurm::find_output(&start, &name, array, task)?;
        let mut file = fresh::open(&path).ok()?;
        let (size, mut end) = (file.metadata().ok()?.len(), Vec::new());
        file.seek(SeekFrom::Start(size.saturating_sub(MOST_BYTES))).ok()?;
        file.take(MOST_BYTES).read_to_end(&mut end).ok()?;
        let text = String::from_utf8_lossy(&end);
        let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(MOST_LINES);
        let mut lines = Vec::from_iter(lines.map(String::from));
        lines.reverse();
        (!lines.is_empty()).then(|| (path.strip_prefix(dir).unwrap_or(&path).into(), lines))
    })
}
