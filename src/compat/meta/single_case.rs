//! Calls `single_case.sh TABLE ROW`, and reads the status that it appends.
//!
//! The script finds its row with `sed`, so each call gets a table of one row.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::statuses::{self, Tail};
use super::{SINGLE_CASE, code_mentions};
use crate::case::{CaseId, Failure, Outcome};
use crate::store::files::cannot_write;
use crate::store::journal::Started;
use crate::worker::{Assignment, Command, Setup};

pub struct SingleCase {
    words: Vec<String>,
    farm_dir: PathBuf,
    /// Relative, since scripts leave it unquoted and the farm's path may have a space.
    table_stem: PathBuf,
    tables: BTreeSet<PathBuf>,
    writes_status: bool,
    /// The files in which the script may put a status, and for each slot which of them.
    tails: Vec<Tail>,
    tails_of_slot: Vec<Vec<usize>>,
    /// What has been appended for each running case.
    said: HashMap<CaseId, Said>,
}

#[derive(Default, Clone, Copy)]
struct Said {
    status: Option<i32>,
    in_statuses: bool,
}

impl SingleCase {
    pub fn new((words, table_stem): (Vec<String>, PathBuf), setup: &Setup) -> Self {
        let (mut tails, mut known) = (Vec::new(), HashMap::new());
        let mut follow = |path: PathBuf| {
            *known.entry(path).or_insert_with_key(|path| {
                tails.push(Tail::from_end_of(path.clone()));
                tails.len() - 1
            })
        };
        let tails_of_slot = (0..setup.slots.len())
            .map(|slot| status_files(setup, slot).into_iter().map(&mut follow).collect())
            .collect();
        let script = setup.dir.join(SINGLE_CASE);
        Self {
            words,
            farm_dir: setup.dir.clone(),
            table_stem,
            tables: BTreeSet::new(),
            writes_status: code_mentions(&script, &["status.$", "status.\"$", "STATUSES/"]),
            tails,
            tails_of_slot,
            said: HashMap::new(),
        }
    }

    pub fn call(&mut self, assignment: &mut Assignment, slot: u32) -> Result<()> {
        let Command::Line(line) = &assignment.command else { return Ok(()) };
        let table = format!("{}.{slot}", self.table_stem.display());
        let path = self.farm_dir.join(&table);
        fs::write(&path, format!("{} {line}\n", assignment.case))
            .with_context(|| cannot_write(&path))?;
        self.tables.insert(path);
        self.said.insert(assignment.case, Said::default());
        assignment.command = Command::Words([self.words.clone(), vec![table, "1".into()]].concat());
        Ok(())
    }

    pub fn judge(&mut self, start: &Started, exit: Outcome) -> Result<Outcome> {
        let candidates = &mut self.tails_of_slot[start.slot as usize];
        let status = |said: &HashMap<_, Said>| said.get(&start.case).and_then(|said| said.status);
        for place in 0..candidates.len() {
            if status(&self.said).is_some() {
                break;
            }
            let tail = &mut self.tails[candidates[place]];
            let in_statuses = tail.path.parent() != Some(&self.farm_dir);
            let new = tail.new_statuses();
            for (case, status) in
                new.with_context(|| format!("cannot read {}", tail.path.display()))?
            {
                if let Some(said) = self.said.get_mut(&case) {
                    *said = Said { status: Some(status), in_statuses };
                }
            }
            if status(&self.said).is_some() {
                // The next case then needs only one look.
                candidates.swap(0, place);
            }
        }
        Ok(match status(&self.said) {
            Some(status) => statuses::outcome_of(status),
            None if self.writes_status && exit == Outcome::Succeeded => {
                Outcome::Failed(Failure::NoStatus)
            }
            None => exit,
        })
    }

    /// Ends the attempt, and says whether the script has put its line into `STATUSES/`.
    pub fn finish(&mut self, case: CaseId) -> bool {
        self.said.remove(&case).is_some_and(|said| said.in_statuses)
    }
}

impl Drop for SingleCase {
    fn drop(&mut self) {
        self.tables.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// Every name that a script of any age gives its status file.
fn status_files(setup: &Setup, slot: usize) -> Vec<PathBuf> {
    let value = |name: &str| {
        let own = setup.slots[slot].iter().find(|(own, _)| own == name);
        let inherited = || setup.environment.get(name).unwrap_or_default().to_string_lossy().into();
        own.map_or_else(inherited, |(_, value)| value.clone())
    };
    let array_job = format!("{}_{}", value("SLURM_ARRAY_JOB_ID"), value("SLURM_ARRAY_TASK_ID"));
    let names = [array_job, value("SLURM_JOB_ID"), value("METAJOB_ID")]
        .map(|job| statuses::file_name(&job));
    let in_dir = |dir: &Path| names.clone().map(|name| dir.join(name));
    [in_dir(&setup.dir.join(statuses::DIR)), in_dir(&setup.dir)].concat()
}
