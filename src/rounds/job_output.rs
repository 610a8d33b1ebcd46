//! Finds what a round's jobs printed, for when they have left no other trace.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use glob::Pattern;

use crate::slurm::{self, JobId};
use crate::state::{Departure, JobRecords, Role, Round, Submission};
use crate::store::fresh;
use crate::submit::SbatchBuilder;
use crate::submit::checks::job_files;

const MOST_LINES: usize = 6;
const MOST_BYTES: u64 = 2000;

/// Says where to look for what the round's jobs printed, or why they could print nothing.
pub fn whereabouts(round: &Round) -> String {
    let Ok(SbatchBuilder { options, .. }) = SbatchBuilder::frozen_in(round) else {
        return "see OUTPUT/".into();
    };
    // A Slurm that makes missing folders has done so by now.
    let mut obstacles = job_files::obstacles(&round.farm, &options, true).into_iter();
    if let Some(obstacle) = obstacles.find(|obstacle| obstacle.is_sure) {
        return format!("{}; {}", obstacle.problem.message, obstacle.problem.help);
    }
    format!("see {}", options.value("error").or(options.value("output")).unwrap_or("OUTPUT/"))
}

/// The output file of a job that ran no worker, as a path from the farm directory, and the last
/// lines in it.
pub fn last_lines(round: &Round) -> Option<(PathBuf, Vec<String>)> {
    let (dir, array) = (&round.farm.dir, *round.files.job_ids(Role::Cases).ok()?.first()?);
    let submission @ Submission { tag, .. } = round.plan.submission.as_ref()?;
    let on_record = JobRecords::read(&round.files).ok()?.departures().find_map(|it| match it {
        (task, Departure::NoWorker(id)) => Some((task, JobId(id))),
        _ => None,
    });
    // The id of an array's last job is the array's own.
    let (task, job) = on_record.unwrap_or((submission.array_size(), array));
    let submitted = fresh::stamp(&round.files.script(Role::Cases, tag)).ok()?.modified;
    let builder = SbatchBuilder::frozen_in(round).ok()?;
    let start = dir.join(builder.options.get("chdir").map_or("", |set| &set.value));
    builder.output_names().into_iter().find_map(|name| {
        let path = newest(&start, &slurm::output_glob(&name, array, task, job), submitted)?;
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

/// The latest file that matches. One from before `since` is not a job's, as `a.out` for `%x.out`.
fn newest(dir: &Path, glob: &str, since: SystemTime) -> Option<PathBuf> {
    fresh::refresh_way_to(&dir.join(glob));
    let pattern = Path::new(&Pattern::escape(dir.to_str()?)).join(glob);
    let files = glob::glob(pattern.to_str()?).ok()?.flatten().filter(|path| fresh::is_file(path));
    let dated = files.filter_map(|path| Some((fresh::stamp_of_listed(&path).ok()?.modified, path)));
    dated.filter(|(modified, _)| *modified >= since).max().map(|(_, path)| path)
}
