//! Picks a farm's jobs out of a user's, by the paths of their scripts.
//!
//! The path says where the farm was when it submitted the job, and the name ends in the tag that
//! the user's round and its automatic sequels share. A copy of the farm has the same tags and job
//! ids on record, so those alone prove nothing.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::case::RoundNumber;
use crate::queue::FarmJob;
use crate::slurm::{Job, JobId};
use crate::state::{Farm, Role, Round, ScriptName};
use crate::store::files::if_exists;
use crate::store::fresh;

/// The jobs of the rounds that have `tag`, of which `latest` is the last.
pub fn with_tag(latest: &Round, tag: &str, jobs: &[Job]) -> Result<Vec<FarmJob>> {
    let (farm, on_record) = (&latest.farm, ids_on_record(latest)?);
    let mut places = HashMap::new();
    let ours = jobs.iter().filter_map(|job| {
        let name = ScriptName::of(&job.script).filter(|name| name.tag == tag);
        let by_script = name.filter(|_| {
            let is_ours = || is_or_was_at(farm, &job.script);
            *places.entry(&job.script).or_insert_with(is_ours)
        });
        // A site's wrapper may submit a copy of the script. Slurm also reuses ids.
        let is_wrapped = job.work_dir == farm.dir && !job.script.starts_with(&farm.dir);
        let by_id = on_record.get(&job.id).copied().filter(|_| is_wrapped);
        let (round, role) = by_script.map(|name| (name.round, name.role)).or(by_id)?;
        Some(FarmJob { round, role, job: job.clone() })
    });
    Ok(ours.collect())
}

/// The live jobs that were submitted from the farm's folder with another tag than `known`. Their
/// records have been deleted, but their cases may still be running.
pub fn strays(farm: &Farm, known: Option<&str>, jobs: &[Job]) -> Vec<FarmJob> {
    let rounds_dir = farm.rounds_dir();
    let from_here = jobs.iter().filter(|job| job.is_live() && job.script.starts_with(&rounds_dir));
    let strays = from_here.filter_map(|job| {
        let name = ScriptName::of(&job.script).filter(|name| Some(name.tag) != known)?;
        Some(FarmJob { round: RoundNumber::IMPORTED, role: name.role, job: job.clone() })
    });
    strays.collect()
}

fn ids_on_record(latest: &Round) -> Result<HashMap<JobId, (RoundNumber, Role)>> {
    // One beyond the latest, which another node may have made since we looked.
    let made = (latest.plan.origin.0..=latest.number.next().0).map(RoundNumber);
    let ahead = latest.plan.rounds_ahead().map(|round| (round, latest.origin().ahead(round)));
    let mut ids = HashMap::new();
    for (round, files) in made.map(|round| (round, latest.farm.files_of(round))).chain(ahead) {
        for role in Role::ALL {
            ids.extend(files.job_ids(role)?.into_iter().map(|id| (id, (round, role))));
        }
    }
    Ok(ids)
}

/// Whether the script's folder is this farm's under any name, or has been moved away. In a copy of
/// the farm it is neither: the original is still there, even if this user may not enter it.
fn is_or_was_at(farm: &Farm, script: &Path) -> bool {
    let Some((rounds_dir, folder)) = script.parent().and_then(|folder| {
        Some((folder.ancestors().find(|dir| dir.ends_with(Farm::ROUNDS))?, folder))
    }) else {
        return false;
    };
    let is_same = |inode| fresh::inode(&farm.rounds_dir()).is_ok_and(|ours| ours == inode);
    rounds_dir == farm.rounds_dir()
        || fresh::inode(rounds_dir).is_ok_and(is_same)
        || matches!(if_exists(fresh::stamp(folder)), Ok(None))
}
